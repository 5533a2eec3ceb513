"""Runs and their marks in code-server. The programs only imitate torch, so they start at once."""

import pytest

from support import marking, tools
from support.code_server import open_workbench
from support.marking import CODE, OUT_OF_MEMORY

SCRIPT = """
    import os, sys
    sys.path.insert(0, "site-packages")
    import layers, losses, torch

    criterion = losses.MSELoss()
    criterion(1, 2)
    open("started", "w").close()
    while os.path.exists("wait"):
        torch.sleep(0.1)
    layers.linear()
    criterion(3, 4) if False else None
"""
FAILING_LINE = 10
# On Windows, `kill` in debugpy's launcher/debuggee.py ends the program's job with status 0.
WINDOWS_LAUNCHER = """
import subprocess
from debugpy.launcher.__main__ import main

wait = subprocess.Popen.wait
subprocess.Popen.wait = lambda *arguments, **options: max(wait(*arguments, **options), 0)
main()
"""


@pytest.fixture(scope="module")
def workbench(tmp_path_factory):
    """No Python file lies in the folder itself, and none is open."""
    folder = tmp_path_factory.mktemp("it's $HOME 项目")
    files = {"src/train.py": SCRIPT, "site-packages/torch.py": "from time import sleep"}
    marking.write_project(folder, files | {"notes.txt": ""})
    settings = {"torchwise.dryRun": False}
    home, path = tmp_path_factory.mktemp("home"), marking.environment(folder)["PATH"]
    with open_workbench(home, folder / "notes.txt", path=path, settings=settings) as editor:
        editor.trust()
        yield editor


@pytest.fixture
def editor(workbench, tmp_path):
    workbench.script = workbench.folder / "src/train.py"
    yield workbench
    workbench.page.screenshot(path=tmp_path / "last.png")
    print(f"The last screen is in {tmp_path}. The extension's log:\n{workbench.log()[-4000:]}")
    workbench.reset()
    workbench.execute("torchwise.clearRunProblems")
    switch(workbench)


def switch(editor, *on):
    for name in ("linear", "broadcast", "wait", "started"):
        (editor.folder / name).unlink(missing_ok=True)
    for name in on:
        (editor.folder / name).touch()


def until_marked(editor, *marks):
    def found():
        return [(each["code"], each["line"]) for each in editor.diagnostics(editor.script)]

    tools.wait_for(lambda: found() == list(marks), f"the marks {marks}")


def until_active(editor):
    probe = "return vscode.extensions.getExtension('torchwise.torchwise').isActive"
    tools.wait_for(lambda: editor.api(probe), "the extension")


def toast_button(editor, name):
    return editor.page.locator(".notification-toast").get_by_role("button", name=name)


def test_explain_says_what_it_took_and_offers_the_other(editor):
    until_active(editor)
    switch(editor, "linear")
    editor.run_in_terminal("python src/train.py; sleep 1")
    toast_button(editor, "Explain").wait_for()
    editor.api("await vscode.env.clipboard.writeText(args[0])", OUT_OF_MEMORY)
    editor.palette("Explain PyTorch error")
    panel = editor.webview("From the clipboard")
    assert "memory" in panel.locator("h1").inner_text()
    panel.get_by_role("link", name="train.py").click()
    editor.webview("400 features")

    editor.api("vscode.window.terminals[0].show()")
    editor.page.locator(".terminal-wrapper.active .xterm-rows", has_text="RuntimeError").wait_for()
    editor.execute("workbench.action.terminal.selectAll")
    editor.palette("Explain PyTorch error")
    editor.webview("From the selected text")
    assert editor.api("return vscode.env.clipboard.readText()") == OUT_OF_MEMORY


def test_a_warning_without_its_line_is_found_by_a_rerun_in_one_click(editor):
    switch(editor, "broadcast")
    editor.run_in_terminal("python src/train.py && sleep 1")
    toast_button(editor, "Rerun it watched").click()
    until_marked(editor, ("loss-broadcast", 6))


def test_stop_is_no_success_even_with_status_0(editor, tmp_path):
    switch(editor, "linear")
    editor.launch(editor.script, debug=False, console="internalConsole")
    editor.wait_for_launch_to_end()
    until_marked(editor, (CODE, FAILING_LINE))

    switch(editor, "wait")
    (launcher := tmp_path / "launcher.py").write_text(WINDOWS_LAUNCHER)
    options = {"console": "internalConsole", "debugLauncherPath": str(launcher)}
    editor.launch(editor.script, debug=False, **options)
    tools.wait_for((editor.folder / "started").exists, "the program")
    editor.api("await vscode.debug.stopDebugging(); await standIn.ended")
    editor.execute("torchwise.explainError")
    editor.webview("400 features")
    until_marked(editor, (CODE, FAILING_LINE))


def test_run_with_torchwise_marks_its_line_through_an_edit_and_a_reload(editor):
    switch(editor, "linear", "wait")
    editor.open(editor.script)
    editor.page.locator(".editor-actions .dropdown-action-container").click()
    editor.page.get_by_role("menuitem", name="Run with Torchwise", exact=True).click(delay=300)
    tools.wait_for((editor.folder / "started").exists, "the program")
    editor.script.write_text("# added\n# lines\n" + editor.script.read_text())
    (editor.folder / "wait").unlink()
    until_marked(editor, (CODE, FAILING_LINE + 2))

    editor.reset()
    (editor.home / "socket").unlink()
    editor.page.reload()
    tools.wait_for((editor.home / "socket").exists, "the stand-in extension")
    until_marked(editor, (CODE, FAILING_LINE + 2))
    editor.script.write_text(editor.script.read_text().split("\n", 2)[2])
