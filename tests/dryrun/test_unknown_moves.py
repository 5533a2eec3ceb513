"""`x.to(value)` with an unknown value: only the trace says whether it is a device or a dtype."""

import pytest

NAMES = ["device", "dtype", "where"]
START = """
import argparse, json, os, yaml
import elsewhere
parser = argparse.ArgumentParser()
parser.add_argument("--first")
parser.add_argument("--second", type=int)
parser.add_argument("--third", type=elsewhere.parse)
args = parser.parse_args()
adrift = torch.rand(3).to(elsewhere.pick())
"""
DEVICES = [
    "NAME = torch.device(elsewhere.pick())",
    "NAME = adrift.device",
    "NAME = elsewhere.batch().device",
    "NAME = int(os.environ['SLOT'])",
    "NAME = os.environ['TARGET']",
    "NAME = f'cuda:{elsewhere.pick()}'",
    "NAME = args.first",
    "NAME = args.second",
    "NAME = json.load(open('absent.json'))['run']['target']",
    "NAME = yaml.safe_load(open('absent.yaml'))['target']",
    "NAME = elsewhere.pick(); torch.zeros(1, device=NAME)",
    "NAME = elsewhere.pick(); torch.cuda.set_device(NAME)",
    "NAME = elsewhere.pick(); torch.zeros(1).to(NAME, torch.half)",
]
DTYPES = [
    "NAME = adrift.dtype",
    "NAME = elsewhere.batch().dtype",
    "NAME = elsewhere.pick(); torch.zeros(1, dtype=NAME)",
]
EITHER = [
    "NAME = elsewhere.pick()",
    "NAME = args.third",
    "NAME = yaml.unsafe_load(open('absent.yaml'))['target']",
    "NAME = getattr(torch, args.first)",
    "NAME = elsewhere.TYPES[args.first]",
    "found = json.load(open('absent.json')); found['a'] = elsewhere.pick(); NAME = found['a']",
]


def program(sources, use):
    """Each source under each name, in a function of its own."""
    cases = [
        f"    {source}\n    {use}\n".replace("NAME", name) for source in sources for name in NAMES
    ]
    return START + "".join(f"def f{n}():\n{case}f{n}()\n" for n, case in enumerate(cases))


WRONG_DTYPE = "nn.Linear(3, 1)(torch.rand(2, 3).double().to(NAME))"
WRONG_DEVICE = "torch.rand(3).cuda() + torch.rand(3).to(NAME)"


@pytest.mark.parametrize("source", DEVICES)
def test_a_device_keeps_the_dtype(project, source):
    report = project.report(program([source], WRONG_DTYPE))
    assert [each.code for each in report.findings].count("input-dtype") == len(NAMES)


def test_a_dtype_keeps_the_device(expect):
    expect(program(DTYPES, WRONG_DEVICE + "  # error: device-mismatch"), real=False)


def test_what_may_be_a_dtype_changes_the_dtype(expect):
    expect(program(DTYPES + EITHER, WRONG_DTYPE), real=False)


def test_what_may_be_a_device_changes_the_device(expect):
    unplaced = [each for each in DEVICES if "cuda:" not in each]
    expect(program(unplaced + EITHER, WRONG_DEVICE), real=False)


@pytest.mark.parametrize("use", [WRONG_DTYPE, WRONG_DEVICE])
@pytest.mark.parametrize("method", ["type", "type_as"])
def test_a_legacy_type_or_a_tensor_may_change_both(expect, method, use):
    sources = ["NAME = elsewhere.pick()", "NAME = args.first"]
    expect(program(sources, use.replace(".to(", f".{method}(")), real=False)
