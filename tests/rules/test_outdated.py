"""Removed, deprecated and private names follow the version, and respect the author's guards."""

import pytest

from support.ruling import IMPORTS, expect, findings, fixed, fixed_line
from torchwise.catalog import say


@pytest.mark.parametrize(
    ("torch", "expected"),
    [
        ("1.8.1", []),
        ("1.9.0", [("hint", "deprecated-api")]),
        ("2.0.0+cu118", [("error", "removed-api")]),
        ("2.10.0a0+git1234", [("error", "removed-api")]),
        (None, [("hint", "deprecated-api")]),
        ("nightly", [("hint", "deprecated-api")]),
    ],
)
def test_verdict_follows_the_version(torch, expected):
    found = findings("import torch\ntorch.symeig(a)\n", torch=torch)
    assert [(each.severity, each.code) for each in found] == expected


def test_message_names_both_versions_and_the_successor():
    [finding] = findings("import torch\ntorch.symeig(a)\n")
    assert say(finding.message) == (
        "`torch.symeig` was removed in torch 2.0, and this program runs on 2.13; "
        "use `torch.linalg.eigh`"
    )


def test_any_import_style():
    expect("""
        import torch as th
        from torch import symeig as decompose
        from torch.optim import lr_scheduler as schedules
        from torch.optim.lr_scheduler import *
        from torch._six import inf, queue  # error: removed-api
        import torch._six  # error: removed-api
        th.symeig(a)  # error: removed-api
        decompose(a)  # error: removed-api
        schedules.StepLR(o, 1, verbose=True)  # error: removed-api
        StepLR(o, 1, 0.1, -1, True)  # error: removed-api
        norm = inf
        torch._six.inf
    """)


def test_near_misses():
    expect("""
        from . import torch as local
        from scipy.linalg import eig
        eig(a), local.eig(a), thing.eig(a), torch.linalg.eig(a), torch.fft.rfft(a)
        "torch.eig"  # torch.eig
        torch.optim.lr_scheduler.StepLR(o, 1, **options)
        Scheduler(o, verbose=True)
        isinstance(s, torch.cuda.amp.GradScaler)
        def f(torch):
            torch.eig(a)
        [torch.eig(a) for torch in backends]
    """)


def test_a_star_import_may_bring_the_successor():
    expect("from torch import *\neig(a)  # error: removed-api")
    expect("from torch import *\nfrom torch.linalg import *\neig(a), range(3)")


def test_an_import_is_flagged_only_where_it_fails():
    expect("""
        from torch import eig
        from torch import rfft  # error: removed-api
        rfft(a, 1)
    """)


def test_guarded_uses_are_silent():
    expect("""
        import contextlib
        OLD = torch.__version__ < "1.9"
        try:
            from torch._six import inf
        except ImportError:
            from math import inf
        try:
            torch.linalg.eigh(a)
        except AttributeError:
            torch.symeig(a)
        if OLD:
            torch.eig(a)
        elif hasattr(torch, "lstsq"):
            torch.lstsq(a, b)
        value = torch.solve(b, a) if TORCH_1_8 else None
        value = None if _TORCH_GREATER_EQUAL_2_0 else torch.symeig(a)
        hasattr(torch, "rfft") and torch.rfft(a, 1)
        with contextlib.suppress(AttributeError):
            torch.ifft(a, 1)
        def decompose(a):
            if version.parse(torch.__version__) >= version.parse("1.8"):
                return torch.linalg.eigh(a)
            return torch.symeig(a)
        torch.gesv = my_solve
        torch.gesv(b, a)
    """)


def test_other_conditions_are_no_guard():
    expect("""
        if torch.cuda.is_available():
            torch.eig(a)  # error: removed-api
        try:
            torch.eig(a)  # error: removed-api
        except KeyboardInterrupt:
            pass
    """)


def test_python_and_torchvision_have_their_own_versions():
    source = """
        import importlib
        from torchvision import transforms
        importlib.find_loader("apex")  # {}
        transforms.Scale(32)  # {}
    """
    expect(source.format("error: removed-api", "error: removed-api"), python="3.12.1")
    expect(source.format(*["hint: deprecated-api"] * 2), python="3.11", torch="1.10")


def test_base_class_arguments():
    expect("""
        class Warmup(torch.optim.lr_scheduler.LRScheduler):
            def __init__(self, optimizer, last_epoch=-1, verbose=False):
                super().__init__(optimizer, last_epoch, verbose)  # error: removed-api
        class Groups(torch.utils.data.Sampler[int]):
            def __init__(self, data):
                super(Groups, self).__init__(data)  # error: removed-api
        class Other(Base):
            def __init__(self, data):
                super().__init__(data, 1, 2)
    """)


def test_next_of_a_loader():
    expect("""
        batches = iter(train_loader)
        batches.next()  # error: removed-api
        iter(torch.utils.data.DataLoader(d)).next()  # error: removed-api
        prefetcher.next()
        iter(rows).next()
    """)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "from torch._six import container_abcs, string_classes, int_classes as ints, inf\n",
            "from collections import abc as container_abcs\nfrom math import inf\n"
            "string_classes = (str, bytes)\nints = int\n",
        ),
        ("isinstance(x, torch._six.string_classes)", "isinstance(x, (str, bytes))"),
        (
            "with torch.cuda.amp.autocast(enabled=on): pass",
            'with torch.amp.autocast("cuda", enabled=on): pass',
        ),
        (
            "from torch.cuda.amp import GradScaler\ns = GradScaler()",
            'from torch.cuda.amp import GradScaler\ns = torch.amp.GradScaler("cuda")',
        ),
        ("torch.cuda.amp.autocast(False)", 'torch.amp.autocast("cuda", enabled=False)'),
        (
            "@torch.cuda.amp.custom_bwd\ndef backward(): pass",
            '@torch.amp.custom_bwd(device_type="cuda")\ndef backward(): pass',
        ),
        (
            "from torchvision.models.utils import load_state_dict_from_url",
            "from torch.hub import load_state_dict_from_url",
        ),
        (
            "from torchvision.utils import save_image\nsave_image(x, p, range=(0, 1))",
            "from torchvision.utils import save_image\nsave_image(x, p, value_range=(0, 1))",
        ),
        (
            "from torchvision.transforms import v2\nv2.ToTensor()",
            "from torchvision.transforms import v2\n"
            "v2.Compose([v2.ToImage(), v2.ToDtype(torch.float32, scale=True)])",
        ),
        (
            "from torchvision import models as m\nm.vgg16(pretrained=True)\n"
            "m.resnet18(pretrained=a or b)\nm.segmentation.fcn_resnet50(pretrained=False)",
            'from torchvision import models as m\nm.vgg16(weights="IMAGENET1K_V1")\n'
            'm.resnet18(weights="IMAGENET1K_V1" if a or b else None)\n'
            "m.segmentation.fcn_resnet50(weights=None)",
        ),
        ("import numpy as np\nx.astype(np.float)", "import numpy as np\nx.astype(float)"),
        ("torch.eig(a)", "torch.eig(a)"),
        ("torch.cuda.amp.autocast(*options)", "torch.cuda.amp.autocast(*options)"),
    ],
)
def test_migrations(before, after):
    assert fixed_line(before) == after


def test_find_loader_gets_its_import():
    assert fixed("import importlib\nimportlib.find_loader('a')\n", python="3.12") == (
        "import importlib\nimport importlib.util\nimportlib.util.find_spec('a')\n"
    )


def test_a_migration_to_a_recent_api_is_safe_only_on_a_known_version():
    text = IMPORTS + "torch.get_autocast_gpu_dtype()\n"
    assert fixed(text, torch=None, unsafe=False) == text
    assert fixed(text, torch="2.3", unsafe=True) == text
    assert fixed(text, torch="2.4", unsafe=False) != text


def test_torch_load_follows_the_version():
    source = "torch.load(p){}\ntorch.load(p, weights_only=True)\ntorch.load(p, **options)"
    expect(source.format("  # hint: unsafe-load"), torch="2.5.1")
    for torch in ("1.12", "2.6", None):
        expect(source.format(""), torch=torch)
    assert fixed_line("model = torch.load(p)", torch="2.5") == "model = torch.load(p)"
