"""Each folder and notebook gets its own Python. An empty package serves as torch."""

import sys
import venv

import pytest

from support.editor_session import Editor
from support.projects import write
from torchwise.lsp import pythons

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="lays out POSIX environments")
SCRIPT = "import torch\nprint(torch.zeros(1))\n"


def environment(folder, torch=None):
    venv.create(folder, symlinks=True)
    if torch:
        (packages,) = folder.glob("lib/*/site-packages")
        files = {"torch/__init__.py": "", "torch/version.py": f"__version__ = '{torch}'"}
        write(packages, files)
    return str(folder / "bin" / "python")


def global_python(folder, torch=None):
    """Like conda's base, which the Python extension may select by itself."""
    python = environment(folder, torch)
    (folder / "condabin").mkdir()
    return python


@pytest.fixture
async def editor(tmp_path):
    editor = Editor(write(tmp_path / "work", {"train.py": SCRIPT}), "utf-16")
    yield editor
    await editor.stop()


def selected(python, folder=None):
    return [{"folder": folder.as_uri() if folder else "", "interpreter": python}]


async def status_of(editor, python):
    await editor.until(lambda: editor.statuses and editor.statuses[-1].interpreter == python)
    return editor.statuses[-1]


def focus(editor, uri):
    editor.client.protocol.notify("torchwise/didFocus", {"uri": uri})


async def test_each_project_has_its_own_and_the_status_follows_the_tab(editor):
    uris, own = [], []
    await editor.start(trusted=True)
    for name, torch in (("甲", "2.5.0"), ("乙", "2.6.0")):
        folder = write(editor.root / name, {"src/train.py": SCRIPT})
        own.append(environment(folder / ".venv", torch))
        uris.append(editor.open(folder / "src/train.py"))
        assert (await status_of(editor, own[-1])).torch == torch
    for at in (0, 1, 0):
        focus(editor, uris[at])
        await status_of(editor, own[at])


async def test_a_notebook_has_its_kernels(editor, tmp_path):
    of_folder, of_kernel = (environment(tmp_path / name, "2.5.0") for name in "ab")
    notebook = editor.root / "study.ipynb"
    await editor.start(interpreter=of_folder)
    script = editor.open(editor.root / "train.py")
    (cell,) = editor.open_notebook(notebook, SCRIPT)
    focus(editor, cell)
    await status_of(editor, of_folder)
    editor.configure(kernels=[{"notebook": notebook.as_uri(), "interpreter": of_kernel}])
    await status_of(editor, of_kernel)
    focus(editor, script)
    await status_of(editor, of_folder)


async def test_an_automatic_choice_without_torch_gives_way(editor, tmp_path):
    automatic = global_python(tmp_path / "base")
    own = environment(editor.root / ".venv", "2.5.0")
    await editor.start(trusted=True, selectedInterpreters=selected(automatic))
    editor.open(editor.root / "train.py")
    assert f"{automatic} has no torch" in (await status_of(editor, own)).message
    # Doctor is for the Python that would run the file.
    assert automatic in " ".join((await editor.command("examineInterpreter"))["notes"])


async def test_the_users_choice_then_the_setting_then_an_automatic_choice(editor, tmp_path):
    automatic = global_python(tmp_path / "base", "2.4.0")
    setting, chosen = environment(tmp_path / "team", "2.5.0"), environment(tmp_path / "bare")
    environment(editor.root / ".venv", "2.6.0")
    settings = write(editor.root, {"pyproject.toml": f"[tool.torchwise]\npython = '{setting}'"})
    await editor.start(trusted=True, selectedInterpreters=selected(automatic))
    editor.open(editor.root / "train.py")
    await status_of(editor, setting)

    editor.configure(selectedInterpreters=selected(automatic) + selected(chosen, editor.root))
    assert (await status_of(editor, chosen)).state == "limited"

    write(settings, {"pyproject.toml": "[tool.torchwise]\npython = '/on/another/machine'"})
    editor.configure()
    await status_of(editor, automatic)


async def test_a_clones_environment_starts_only_when_the_user_trusts_the_folder(editor, tmp_path):
    environment(tmp_path / "elsewhere", "2.5.0")
    cloned = str((tmp_path / "elsewhere").rename(editor.root / ".venv") / "bin/python")
    outside = write(tmp_path / "download", {"train.py": SCRIPT})
    environment(tmp_path / "elsewhere", "2.5.0")
    (tmp_path / "elsewhere").rename(outside / ".venv")
    other = global_python(tmp_path / "base", "2.4.0")
    write(editor.root, {"pyproject.toml": "[tool.torchwise]\npython = '.venv'"})
    write(outside, {"pyproject.toml": "[tool.torchwise]\npython = '.venv'"})

    await editor.start(selectedInterpreters=selected(other))
    editor.open(editor.root / "train.py")
    assert f"`{cloned}` was not started" in (await status_of(editor, other)).message
    editor.configure(trusted=True)
    await status_of(editor, cloned)
    editor.open(outside / "train.py")
    await status_of(editor, other)


def test_a_known_environment_with_torch_is_the_last_resort(tmp_path, monkeypatch):
    bare, with_torch = environment(tmp_path / "a"), environment(tmp_path / "b", "2.5.0")
    monkeypatch.setattr(sys, "executable", bare)
    monkeypatch.setattr("os.environ", {"PATH": "", "HOME": str(tmp_path)})
    clues = pythons.Clues(str(tmp_path / "work"), suggested=bare, known=(bare, with_torch))
    choice = pythons.choose(clues, lambda python: True)
    assert (choice.interpreter.python, choice.in_place_of) == (with_torch, bare)

    write(tmp_path, {".conda/environments.txt": f"{tmp_path / 'gone'}\n{tmp_path / 'b'}\n"})
    clues = pythons.Clues(str(tmp_path / "work"))
    assert pythons.choose(clues, lambda python: True).interpreter.python == with_torch
    assert pythons.choose(clues, lambda python: python == bare).interpreter.problem


@pytest.mark.parametrize(
    ("name", "value"), [("gpuMemory", "lots"), ("scriptArguments", "a.py"), ("select", ["shpae"])]
)
async def test_a_bad_option_is_called_by_its_name_in_the_editor(editor, name, value):
    await editor.start(**{name: value})
    status = await editor.until(lambda: editor.statuses and editor.statuses[-1])
    assert status.state == "error" and f"`{name}`" in status.message
