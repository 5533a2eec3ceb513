"""Large settings files are read or named, and long programs cost no more than their length."""

import json

import pytest

from support.dry_running import run_alone
from torchwise import catalog

READER = """
import json, yaml
width = {loader}(open("{name}"))["width"]
nn.Linear(width, 1)(torch.rand(3))
"""
CALLS_FOR_NOTES = """
    import sys
    from torchwise.dryrun.worker.core.request import Request
    from torchwise.dryrun.worker.driver import notes, passes, serve
    serve._load()
    calls, add_pass = [], notes.Gathered.add_pass

    def counted(self):
        sys.setprofile(lambda *_: calls.append(1))
        add_pass(self)
        sys.setprofile(None)

    notes.Gathered.add_pass = counted
    for lines in (100, 400):
        text = "import torch\\nx = torch.ones(4, requires_grad=True)\\n" + "x = x + 1\\n" * lines
        request = Request("/p/main.py", "/p", overlays={"/p/main.py": text}, notes=True)
        calls.clear()
        origins = passes.explore(request)["tensors"][-1]["origins"]
        assert {each["span"]["line"] for each in origins} == {2}
        print(len(calls))
"""


def read(project, name, text):
    loader = "json.load" if "json" in name.lower() else "yaml.safe_load"
    return project.report(READER.format(loader=loader, name=name), {name: text})


@pytest.mark.parametrize("name", ["a.YAML", "a.JSON", "a.cfg"])
def test_any_name(project, name):
    assert [f.code for f in read(project, name, '{"width": 2}').findings] == ["linear-input-size"]


def test_a_long_list_of_classes(project):
    report = read(project, "a.yaml", "width: 2\nnames:\n" + f"- {'name' * 25}\n" * 3000)
    assert [each.code for each in report.findings] == ["linear-input-size"]
    assert report.cut_short is None


@pytest.mark.parametrize(("name", "size"), [("a.yaml", 1_100_000), ("a.json", 2_100_000)])
def test_a_file_that_is_too_large_is_named(project, name, size):
    text = json.dumps({"width": 2, "text": "x" * size})
    report = read(project, name, "# not JSON\n" + text if name == "a.yaml" else text)
    assert not report.findings
    assert f"`{name}` is too large" in catalog.say(report.cut_short)


def test_notes_on_a_long_chain_take_linear_work(tmp_path):
    done = run_alone(CALLS_FOR_NOTES, tmp_path)
    assert done.returncode == 0, done.stderr
    short, long = map(int, done.stdout.split())
    assert long < 4.5 * short
