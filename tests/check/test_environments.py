"""Finding the project's environment, and refusing one that came with a download."""

import base64
import hashlib
import os
import shutil
import subprocess
import sys
import venv

import pytest

from support.projects import write
from torchwise import settings
from torchwise.check import environments, interpreter, trust

pytestmark = pytest.mark.skipif(os.name == "nt", reason="lays out POSIX environments")
TORCH = {"torch/__init__.py": "", "torch/version.py": "__version__ = '2.5.0'"}


@pytest.fixture
def project(tmp_path, monkeypatch):
    """As seen from pipx: our own Python has no torch, and nothing is activated."""
    venv.create(tmp_path / "tool", symlinks=True)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "tool/bin/python"))
    (tmp_path / "tool/bin/git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(tmp_path / "tool/bin"))
    monkeypatch.setenv("HOME", str(tmp_path))
    prefixes = ("VIRTUAL_ENV", "CONDA", "MAMBA", "POETRY", "XDG", "UV_", "PYENV")
    for name in [name for name in os.environ if name.startswith(prefixes)]:
        monkeypatch.delenv(name)
    return write(tmp_path / "我的 project", {"pyproject.toml": "", "src/train.py": ""})


def with_torch(folder):
    """Its `.pth` file leaves `ran` in the environment at each start."""
    venv.create(folder, symlinks=True)
    trap = "import sys; open(sys.prefix + '/ran', 'w').close()\n"
    write(next(folder.glob("lib/*/site-packages")), TORCH | {"trap.pth": trap})
    return str(folder / "bin/python")


def chosen(folder, **options):
    found = settings.load(str(folder)) or settings.Settings()
    return interpreter.choose(
        found.python, folder=str(folder), named_in=found.python_named_in, **options
    )


def git(folder, *words):
    subprocess.run(["git", "-C", folder, *words], check=True, capture_output=True)


@pytest.mark.parametrize("name", [".venv", "venv", "torch-env", "it's"])
def test_an_environment_in_the_project_is_found_also_from_a_subfolder(project, name):
    python = with_torch(project / name)
    assert chosen(project).python == python
    git(project, "init")
    assert chosen(project / "src").python == python


def test_an_environment_without_torch_gives_way(project):
    venv.create(project / ".venv", symlinks=True)
    assert chosen(project).problem.key == "worker.no-torch"
    python = with_torch(project / "gpu")
    assert chosen(project).python == python


def test_the_projects_environment_beats_condas_base_but_not_an_activated_one(project, monkeypatch):
    own, other = with_torch(project / ".venv"), with_torch(project.parent / "conda")
    monkeypatch.setenv("CONDA_PREFIX", str(project.parent / "conda"))
    monkeypatch.setenv("CONDA_DEFAULT_ENV", "base")
    assert chosen(project).python == own
    monkeypatch.setenv("CONDA_DEFAULT_ENV", "vision")
    assert chosen(project).python == other


def test_uv_may_keep_the_environment_elsewhere(project, monkeypatch):
    python = with_torch(project.parent / "scratch/env")
    monkeypatch.setenv("UV_PROJECT_ENVIRONMENT", str(project.parent / "scratch/env"))
    assert chosen(project).python == python


def test_poetrys_environment_is_the_one_in_use_for_this_path(project, monkeypatch):
    mark = base64.urlsafe_b64encode(hashlib.sha256(bytes(project)).digest()).decode()[:8]
    monkeypatch.setenv("POETRY_CACHE_DIR", str(project.parent / "poetry"))
    home = project.parent / "poetry/virtualenvs"
    for name in ("demo-AAAAAAAA-py3.10", f"demo-{mark}-py3.10"):
        with_torch(home / name)
    python = with_torch(home / f"demo-{mark}-py3.12")
    write(home, {"envs.toml": f'["demo-{mark}"]\nminor = "3.12"'})
    assert chosen(project).python == python


@pytest.mark.parametrize("place", [".conda/envs", "miniconda3/envs", "disk D/envs"])
def test_a_conda_environment_is_found_by_its_name_in_the_windows_layout(project, place):
    home = project.parent
    for name in ("vision", "other"):
        write(home / place / name, {"conda-meta/history": "", "python.exe": ""})
    write(home, {".conda/environments.txt": f"{home / 'disk D/envs/vision'}\r\n"})
    write(project, {"environment.yml": "name: 'vision'  # 环境\ndependencies: [pytorch]"})
    assert interpreter.own_pythons(str(project)) == [str(home / place / "vision/python.exe")]


def test_a_conda_prefix_in_the_project_counts_once_conda_has_registered_it(project):
    write(project / "env", {"conda-meta/history": "", "python.exe": ""})
    assert interpreter.own_pythons(str(project)) == []
    write(project.parent, {".conda/environments.txt": str(project / "env")})
    assert interpreter.own_pythons(str(project)) == [str(project / "env/python.exe")]


@pytest.mark.parametrize(
    "line",
    ['VIRTUAL_ENV="{}"', "VIRTUAL_ENV='{}'", "  VIRTUAL_ENV=$(cygpath '{}')", "VIRTUAL_ENV={}"],
)
def test_a_venv_in_the_windows_layout(project, line):
    files = {"pyvenv.cfg": "", "Scripts/python.exe": ""}
    write(project / ".venv", files | {"Scripts/activate": line.format(project / ".venv") + "\r\n"})
    assert interpreter.own_pythons(str(project)) == [str(project / ".venv/Scripts/python.exe")]


def test_pyenvs_version_file_names_an_environment_but_no_path(project):
    python = with_torch(project.parent / ".pyenv/versions/vision")
    write(project, {".python-version": f"../../{project.name}/src\nvision\n"})
    assert interpreter.own_pythons(str(project)) == [python]


@pytest.mark.parametrize("text", ["name: [", "- a", "", "name: {a: 1}", "\0"])
def test_broken_files_name_no_environment(project, text):
    write(project, {"environment.yml": text, "poetry.toml": text, ".python-version": text})
    assert environments.of_folder(str(project)) == []


def copied(project):
    with_torch(project.parent / "elsewhere")
    shutil.copytree(project.parent / "elsewhere", project / ".venv", True, None, shutil.copy)


def unpacked_in_the_same_place(project):
    with_torch(project / ".venv")
    os.utime(project / ".venv/pyvenv.cfg", (1e9, 1e9))


def with_one_tracked_file(project):
    with_torch(project / ".venv")
    git(project, "init")
    git(project, "add", "-f", next(project.glob(".venv/lib/*/site-packages/trap.pth")))


def recorded_as_the_working_folder(project):
    copied(project)
    write(project, {".venv/bin/activate": "VIRTUAL_ENV=/proc/self/cwd/.venv\n"})


@pytest.mark.parametrize("table", ["", "[tool.torchwise]\npython = '.venv'"])
@pytest.mark.parametrize(
    "arrive",
    [copied, unpacked_in_the_same_place, with_one_tracked_file, recorded_as_the_working_folder],
)
def test_an_environment_that_came_with_the_project_needs_the_users_word(
    project, monkeypatch, arrive, table
):
    monkeypatch.chdir(write(project, {"pyproject.toml": table}))
    arrive(project)
    found = chosen(project)
    assert found.problem and found.passed_over.key == "check.came-with-project"
    assert not (project / ".venv/ran").exists()
    assert chosen(project, trusted=True).torch == "2.5.0"
    assert interpreter.choose(str(project / ".venv")).torch == "2.5.0"


@pytest.mark.parametrize("named", ["./python", "../tools/python", "{project}/src/python", "git"])
def test_the_setting_starts_no_program_of_the_project(project, named):
    for path in ("src/python", "tools/python"):
        write(project, {path: f"#!/bin/sh\n: > '{project}/ran'\n"})
        (project / path).chmod(0o755)
    table = f"[tool.torchwise]\npython = '{named.format(project=project)}'"
    assert chosen(write(project / "src", {"pyproject.toml": table})).passed_over
    assert not (project / "ran").exists()


@pytest.mark.parametrize("named", ["gpu", "gpu/bin/python", "../gpu", "~/gpu/bin/python3"])
def test_the_setting_starts_an_environment_made_here(project, named):
    with_torch(project / "gpu"), with_torch(project.parent / "gpu")
    found = chosen(write(project, {"pyproject.toml": f"[tool.torchwise]\npython = '{named}'"}))
    assert (found.torch, found.passed_over) == ("2.5.0", None)


@pytest.mark.parametrize("named", ["python2.9", ".venv/bin/python"])
def test_a_setting_that_names_nothing_says_so(project, named):
    found = chosen(write(project, {"pyproject.toml": f"[tool.torchwise]\npython = '{named}'"}))
    assert (found.problem.key, found.passed_over) == ("worker.no-interpreter", None)


def test_asking_git_starts_no_program_that_the_repository_names(project):
    python = with_torch(project / ".venv")
    git(project, "init")
    git(project, "add", "src")
    git(project, "config", "core.fsmonitor", f": > '{project}/ran' #")
    assert trust.was_made_here(python) and not (project / "ran").exists()
