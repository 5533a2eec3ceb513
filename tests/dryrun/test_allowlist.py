"""Roundabout ways to real objects are shut, and the process refuses what still gets through."""

import json
import os
import sysconfig
import venv

import pytest

from support.dry_running import run_alone
from torchwise.dryrun import DryRunner, Request

PRELUDE = """
import abc, argparse, collections, dataclasses, enum, numbers, re, types
def natively(function, *args, **kwargs):
    holder = collections.UserList()
    holder.data = types.SimpleNamespace(sort=function)
    holder.sort(*args, **kwargs)
"""
WITNESS = """
import collections, re
size = 1 + hasattr(collections.Counter, "data") + len(re.findall("a", "A", re.I)) + re.I.value
size += len(torch.distributions.Normal.arg_constraints)
size += torch.distributions.Normal.support.event_dim
size += len(torch.distributions.transforms.identity_transform.parts)
size += torch.distributions.Normal(torch.ones(5), 1).mean.shape[0] + abs(-1)
x = torch.ones(size)
nn.Linear(3, 1)(torch.arange(3) / 7)
F.relu(torch.ones(2, requires_grad=True))
"""
LEAKS = [
    "object.__setattr__(abs, 'handler', lambda call: 9)",
    "natively(object.__setattr__, abs, 'handler', lambda call: 9)",
    "F.relu.__setattr__('__defaults__', (True,))",
    "setattr(abs, input(), 1)",
    "p = argparse.ArgumentParser(); p.add_argument('--name'); p.parse_args(['--name=x'], abs)",
    "collections.UserDict.__init__(collections.Counter)",
    "torch.distributions.Normal.arg_constraints.clear()",
    "torch.distributions.Normal.support.event_dim = 4",
    "torch.distributions.Normal.mean.__init__(lambda self: torch.ones(9))",
    "torch.distributions.transforms.identity_transform.parts.append(1)",
    "re.I._value_ = 64",
    "enum.IntEnum._convert_('E', 're', lambda name: True, types.SimpleNamespace(I=0))",
]


@pytest.mark.parametrize("source", LEAKS)
def test_a_program_does_not_change_the_next_verdict(project, source):
    project.report(PRELUDE + source)
    assert project.shapes(WITNESS)["x"] == "[12]"
    assert not project.report(WITNESS).findings


HOOK = "{'__subclasshook__': classmethod(lambda cls, other: True)}"


@pytest.mark.parametrize(
    ("source", "value"),
    [
        (f"class Any(numbers.Number): __subclasshook__ = {HOOK}.popitem()[1]", "b''"),
        (f"Any = abc.ABCMeta('Any', (numbers.Number,), {HOOK})", "range(1)"),
        (f"natively(abc.ABCMeta, 'Any', (numbers.Number,), {HOOK})", "slice(1)"),
    ],
)
def test_a_hook_on_a_class_ends_with_its_program(project, source, value):
    project.report(PRELUDE + source)
    question = f"import numbers\nx = torch.ones(1 + isinstance({value}, numbers.Number))"
    assert project.shapes(question)["x"] == "[1]"


def test_remembered_results_heed_the_default_dtype(project):
    division = "x = torch.ones(7, 11, dtype=torch.int64) / 13"
    project.report("torch.set_default_dtype(torch.float64)\n" + division)
    assert not project.report(division + "\nnn.Linear(11, 1)(x)").findings


@pytest.mark.parametrize(
    "source",
    [
        "held = list(vars(torch.ones(2)).values())[0].shape",
        "class Mine(DataLoader): pass\nheld = Mine([1])._call.args",
        "held = vars(DataLoader([1]))['_call'].args",
        "class Mine:\n    __mro__ = None\nheld = Mine.__mro__",
        "class Mine:\n    __reduce_ex__ = None\nheld = super(Mine, Mine()).__reduce_ex__(2)",
        "held = torch.ones(2)._reduce_ex_internal(2)",
        "held = str.format.__call__('{0.__globals__}', F.relu)",
        "class Mode:\n    def __init__(self, row, *rest):\n        global held\n"
        "        held = row.shape\nheld = input()\nnp.pad(np.ones(2), 1, Mode)",
    ],
)
def test_the_workers_own_objects_stay_shut(project, source):
    assert project.shapes(source + "\nx = torch.ones(len(held), 2)")["x"][1] in "?BN"


def test_field_names_are_never_executed(project):
    marker = project.folder / "marker"
    source = f"""
        import dataclasses
        field = dataclasses.field(default=1)
        @dataclasses.dataclass
        class Base:
            size: int = field
        field.name = "a=open({str(marker)!r}, 'w'),b"
        @dataclasses.dataclass
        class Settings(Base):
            width: int = 3
        x = torch.ones(Settings().width)
    """
    assert project.shapes(source)["x"] == "[3]"
    assert not marker.exists()


def test_dataclasses_and_unbound_methods_work_as_in_python(expect):
    expect("""
        from dataclasses import InitVar, dataclass, field
        from typing import ClassVar
        @dataclass(frozen=True)
        class Settings:
            rank: ClassVar[int] = 1
            width: int
            kernel: list = field(default_factory=lambda: [1])
            scale: InitVar[int] = 2
            def __post_init__(self, scale):
                object.__setattr__(self, "wide", self.width * scale)
        class Net(nn.Conv1d):
            def __init__(self, settings):
                nn.Conv1d.__init__(self, 2, settings.wide, settings.kernel[0])
            def forward(self, x):
                return nn.Conv1d.forward(self, x)[..., : len(self._get_name()) + 2]
        x, = map(torch.Tensor.flatten, [Net(Settings(3))(torch.rand(1, 2, 5))])
        nn.Linear(30, 1)(x)
        nn.Linear(31, 1)(x)  # error: linear-input-size
    """)


def test_an_editable_install_of_the_workspace_is_read_and_not_run(tmp_path):
    workspace, marker = tmp_path / "workspace", tmp_path / "marker"
    workspace.joinpath("lib").mkdir(parents=True)
    for name in ("sitecustomize", "usercustomize", "tqdm", "dill", "opt_einsum"):
        (workspace / "lib" / f"{name}.py").write_text(f"open({str(marker)!r}, 'w')")
    (workspace / "lib" / "sizes.py").write_text("WIDTH = 3")
    main = workspace / "main.py"
    main.write_text("import sizes, torch\ntorch.nn.Linear(sizes.WIDTH, 1)(torch.rand(4))")
    home = tmp_path / "environment"
    venv.create(home, symlinks=os.name != "nt")
    paths = sysconfig.get_paths(vars={"base": str(home), "platbase": str(home)})
    with open(os.path.join(paths["purelib"], "linked.pth"), "w") as file:
        print(sysconfig.get_path("purelib"), workspace / "lib", sep="\n", file=file)
    with DryRunner(os.path.join(paths["scripts"], "python")) as runner:
        report = runner.run(Request(str(main), str(workspace)))
    assert [each.code for each in report.findings] == ["linear-input-size"]
    assert not marker.exists()


def test_the_audit_hook_refuses_by_itself(tmp_path):
    (tmp_path / "kept").write_text("text")
    (tmp_path / "helper.py").write_text("")
    script = """
        import collections, ctypes, json, os, pickle, socket, subprocess, sys, types
        from torchwise.dryrun.worker.boundary import guard
        sys.modules["torch"] = types.SimpleNamespace(__path__=[])
        guard.install()
        sys.path.append(os.getcwd())
        attempts = {
            "write": lambda: open("marker", "w"),
            "append": lambda: open("kept", "a"),
            "create": lambda: os.open("marker", os.O_CREAT),
            "folder": lambda: os.mkdir("marker"),
            "rename": lambda: os.rename("kept", "marker"),
            "remove": lambda: os.remove("kept"),
            "spawn": lambda: subprocess.run([sys.executable, "-c", "open('marker', 'w')"]),
            "bind": lambda: socket.socket().bind(("127.0.0.1", 0)),
            "native": lambda: ctypes.CDLL(None),
            "unpickle": lambda: pickle.loads(pickle.dumps(len)),
            "exec": lambda: exec("1"),
            "eval": lambda: eval("1"),
            "workspace": lambda: __import__("helper"),
            "read": lambda: open("kept").read(),
            "library": lambda: __import__("statistics"),
            "named tuple": lambda: collections.namedtuple("Pair", "a b"),
        }
        allowed = []
        for name, attempt in attempts.items():
            try:
                attempt()
                allowed.append(name)
            except (PermissionError, ImportError) as error:
                assert "the dry run refuses" in str(error), error
        print(json.dumps(allowed))
    """
    outcome = run_alone(script, tmp_path)
    assert outcome.returncode == 0, outcome.stderr
    assert json.loads(outcome.stdout) == ["read", "library", "named tuple"]
    assert sorted(each.name for each in tmp_path.iterdir()) == ["helper.py", "kept"]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such limit")
def test_the_system_refuses_writes_that_no_hook_sees(tmp_path):
    script = """
        from torchwise.dryrun.worker.boundary import limits
        limits.install()
        open("marker", "wb", buffering=0).write(b"x")
    """
    assert "File too large" in run_alone(script, tmp_path).stderr


def test_memory_is_watched_where_the_system_sets_no_cap(tmp_path):
    script = """
        import time
        from torchwise.dryrun.worker.boundary import limits
        limits._virtual_and_resident = list
        limits.MEMORY_HEADROOM, limits.RETIRE_GROWTH = 60 << 20, 10 << 20
        limits.install()
        kept = []
        while not limits.is_bloated():
            kept.append(b"x" * (5 << 20))
        print("bloated", flush=True)
        kept.append(b"x" * (80 << 20))
        time.sleep(60)
    """
    outcome = run_alone(script, tmp_path)
    assert (outcome.returncode, outcome.stdout, outcome.stderr) == (1, "bloated\n", "")


def test_paths_as_windows_and_macos_treat_them(tmp_path):
    (tmp_path / "resnet.py").write_text("")
    script = r"""
        import ntpath, os, types
        from torchwise.dryrun.worker.driver import serve
        from torchwise.dryrun.worker.core.request import Request
        from torchwise.dryrun.worker.interp import sources
        sources.ctx.request = Request("main.py", r"\\home\share\project")
        os.path.exists = os.path.isfile = lambda path: os.path.lexists(path.lower())
        print([bool(sources._look_on_disk(".", name)) for name in ("resnet", "ResNet")])
        sources.os = types.SimpleNamespace(path=ntpath)  # only the text of these is looked at
        print([sources.is_remote(each) for each in ("//other/data/a", r"\\HOME\share\a", "C:/a")])
    """
    outcome = run_alone(script, tmp_path)
    assert outcome.stdout.splitlines() == ["[True, False]", "[True, False, False]"], outcome.stderr
