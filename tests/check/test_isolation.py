"""No way of making a project importable lets its code run in the user's interpreter."""

import os
import subprocess
import venv

import pytest

from support.projects import write
from torchwise import isolation
from torchwise.check import interpreter
from torchwise.doctor import installation
from torchwise.dryrun import DryRunner, Unavailable

pytestmark = pytest.mark.skipif(os.name == "nt", reason="lays out POSIX environments")

# Like torch, it loads an optional package wherever that can be found.
TORCH = """
import importlib.util
if importlib.util.find_spec("dill"):
    import dill
__version__ = "1.0.0"
"""
FINDER = """
import importlib.machinery, sys

class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        return importlib.machinery.PathFinder.find_spec(name, [{project!r}])

sys.meta_path.insert(0, Finder)
"""
WAYS = {
    "path": {"demo.pth": "{project}"},
    "path, then import": {"demo.pth": "{project}\nimport dill"},
    "path from code": {"demo.pth": "import sys; sys.path.insert(0, {project!r})"},
    "site folder": {"demo.pth": "import site; site.addsitedir({project!r})"},
    "finder": {"demo.pth": "import demo_finder", "demo_finder.py": FINDER},
    "finder, then import": {"demo.pth": "import demo_finder, dill", "demo_finder.py": FINDER},
    "link": {},
}


@pytest.fixture
def packages(tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    return next(tmp_path.glob("env/lib/*/site-packages"))


@pytest.mark.parametrize("way", WAYS)
def test_an_editable_project_runs_in_no_probe_worker_or_doctor(tmp_path, packages, way):
    trap = f"open({str(tmp_path / 'ran')!r}, 'w')"
    names = ("sitecustomize.py", "usercustomize.py", "dill/__init__.py", "torch/version.py")
    project = write(tmp_path / "my-site-packages-demo", dict.fromkeys(names, trap))
    files = {name: text.format(project=str(project)) for name, text in WAYS[way].items()}
    write(packages, files | {"torch/__init__.py": TORCH})
    if way == "link":
        (packages / "dill").symlink_to(project / "dill")
    python = str(tmp_path / "env/bin/python")

    assert not interpreter.probe(python).problem
    assert installation.inspect(python).packages == {"torch": "1.0.0"}
    with DryRunner(python) as runner, pytest.raises(Unavailable, match="too-old"):
        runner.info()
    assert not (tmp_path / "ran").exists()
    subprocess.run([python, "-c", "import torch"], check=False, capture_output=True)
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize("way", ["path", "finder"])
def test_a_torch_built_from_source_loads_but_not_one_that_a_project_merely_holds(
    tmp_path, packages, way
):
    files = {"torch/__init__.py": "", "torch/version.py": "__version__ = '2.9.0a0'"}
    source = write(tmp_path / "pytorch", files)
    write(packages, {name: text.format(project=str(source)) for name, text in WAYS[way].items()})
    python = str(tmp_path / "env/bin/python")
    assert interpreter.probe(python).torch is None
    write(packages, {"torch-2.9.0a0.dist-info/METADATA": ""})
    assert interpreter.probe(python).torch == "2.9.0a0"


def test_an_environment_layered_on_another_keeps_its_packages(tmp_path, packages):
    below = write(tmp_path / "target", {"six.py": "print('six')", "six-1.dist-info/RECORD": ""})
    write(packages, {"layer.pth": f"import site; site.addsitedir({str(below)!r})"})
    write(tmp_path, {"script.py": "import six"})
    command = isolation.command(str(tmp_path / "env/bin/python"), tmp_path / "script.py")
    assert subprocess.run(command, capture_output=True, check=True).stdout == b"six\n"
