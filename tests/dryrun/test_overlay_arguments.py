"""The overlays take any value of the program. An internal error fails the test that meets it."""

import pytest

START = """
import argparse, collections, copy, functools, itertools, json, math, operator, os, pathlib
from torch.utils.data import Subset, default_collate, random_split
import elsewhere
unknown = elsewhere.make()
net = nn.Linear(2, 2)
parser = argparse.ArgumentParser()
"""
FAULT = "\nnn.Linear(2, 1)(torch.rand(3))  # error: linear-input-size\n"


@pytest.mark.parametrize(
    "statement",
    [
        "collections.namedtuple('Batch', unknown)",
        "collections.namedtuple('Batch', ['x', 'class'], rename=True)",
        "argparse.ArgumentParser(parents=[unknown]).parse_args().width",
        "argparse.ArgumentParser(parents=unknown).parse_args().width",
        "parser.add_argument('--n', dest=unknown); parser.parse_args()",
        "parser.add_argument('--n'); parser.parse_args(['--n', pathlib.Path('a')])",
        "torch.autograd.grad(net.weight.sum(), [net.weight, None])",
        "torch.utils.checkpoint.checkpoint(*unknown)",
        "list(filter(*unknown)), list(itertools.islice(*unknown))",
        "operator.add(*unknown), id(*unknown)",
        "pathlib.Path('model.pt').with_suffix(f'.{unknown}')",
        "int(math.sqrt(len(unknown)) * math.inf)",
        "both = nn.DataParallel(net); both.module = None; both(torch.rand(2, 2))",
        "both = nn.DataParallel(net); both.device_ids = unknown; both(torch.rand(2, 2))",
    ],
)
def test_an_odd_argument_is_passed_over(expect, statement):
    expect(START + statement + FAULT, real=False)


@pytest.mark.parametrize(
    ("expression", "error"),
    [
        ("functools.reduce(operator.mul, [])", "TypeError"),
        ("itertools.islice([1], -1)", "ValueError"),
        ("collections.deque([1], -1)", "ValueError"),
        ("collections.defaultdict(3)", "TypeError"),
        ("collections.namedtuple('Batch', 'x class')", "ValueError"),
        ("copy.copy({}.keys())", "TypeError"),
        ("os.path.basename('a', 'b')", "TypeError"),
        ("pathlib.Path('a').with_suffix('pt')", "ValueError"),
        ("default_collate([])", "IndexError"),
    ],
)
def test_the_program_catches_what_python_raises(expect, expression, error):
    start = START.replace("import elsewhere\nunknown = elsewhere.make()\n", "")
    expect(f"{start}try:\n    {expression}\nexcept {error}:\n    {FAULT.strip()}")


@pytest.mark.parametrize("fields", ["{'x': 0, 'y': 1}.keys()", "(name for name in 'xy')"])
def test_a_named_tuple_takes_its_fields_from_any_iterable(project, fields):
    made = f"collections.namedtuple('Batch', {fields}, defaults=[4])"
    assert "[4]" in project.shapes(f"{START}x = torch.rand({made}(3).y)")["x"]


def test_map_over_hidden_iterables_is_not_empty(expect):
    source = "sums = list(map(lambda a, b: a + b, *unknown))\nnet(torch.rand(len(sums)))"
    expect(START + source, real=False)


@pytest.mark.parametrize(
    "change",
    [
        "optimizer.param_groups = unknown",
        "optimizer.param_groups.append(unknown)",
        "optimizer.param_groups[0]['params'] = unknown",
        "optimizer.param_groups[0]['params'].append(unknown)",
        "optimizer.param_groups[0]['params'].extend(unknown)",
    ],
)
def test_unknown_parameter_groups_may_hold_any_weight(expect, change):
    source = f"""
head = nn.Linear(2, 1)
optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
{change}
for _ in range(9):
    head(net(torch.rand(4, 2))).sum().backward()
    optimizer.step()
    net.zero_grad(), head.zero_grad(), optimizer.zero_grad()
"""
    expect(START + source, real=False)


@pytest.mark.parametrize("part", ["Subset(data, list(range(8)))", "random_split(data, [8, 2])[0]"])
def test_a_subset_is_as_long_as_its_present_indices(expect, part):
    expect(f"""
        from torch.utils.data import Subset, random_split
        data = TensorDataset(torch.rand(10, 2))
        part = {part}
        part.indices = [0, 1, 2]
        for (x,) in DataLoader(part, batch_size=8):
            x.view(3, 2)
    """)


def test_a_subset_with_its_own_constructor(project):
    shapes = project.shapes("""
        class First(torch.utils.data.Subset):
            def __init__(self, dataset):
                self.dataset, self.indices = dataset, [0, 1, 2]

        x = torch.rand(len(First(range(9))))
    """)
    assert "[3]" in shapes["x"]


def test_an_attribute_named_kind_does_not_make_a_text(project):
    report = project.report("""
        class Token:
            kind = "str"

        batch = torch.utils.data.default_collate([Token(), Token()])
        batch.float()
    """)
    assert "not-a-tensor" not in [each.code for each in report.findings]


def test_a_class_named_callable_is_not_the_abstract_one(expect):
    expect("""
        class Callable:
            pass

        width = 3 if isinstance(lambda: 0, Callable) else 2
        nn.Linear(2, 1)(torch.rand(width))
    """)


def test_the_parser_decides_between_json_and_yaml(project):
    shapes = project.shapes("""
        from json import loads
        import yaml as json

        x = torch.rand(json.safe_load("width: 3")["width"])
        y = torch.rand(loads('{"$pairs": 5}')["$pairs"])
        try:
            z = torch.rand(loads("width: 7")["width"])
        except ValueError:
            pass
    """)
    assert "[3]" in shapes["x"] and "[5]" in shapes["y"] and "7" not in shapes.get("z", "")
