"""A mark is a claim about one launch: real programs, in a real shell."""

import asyncio
import os
import signal
import time

import pytest

from support.editor_session import Editor
from support.marking import (
    CODE,
    TORCHWISE_RUN,
    Terminal,
    marked,
    settled,
    until_marked,
    write_project,
)

pytestmark = pytest.mark.asyncio(loop_scope="session")

FILES = {
    "model.py": """
        import layers

        def forward():
            size = 1
            layers.linear()
    """,
    "a.py": """
        import sys
        import layers, model

        if "--wait" in sys.argv:
            input("started\\n")
        if "--eval-only" in sys.argv or "eval_only" in sys.argv:
            sys.exit()
        for step in range(2):
            model.forward()
            layers.view()
        layers.lookup()
    """,
    "b.py": "import model\nmodel.forward()\n",
    "run.sh": "#!/bin/sh\nset -e\npython a.py\necho done\n",
    "test_a.py": """
        import unittest, model

        class Test(unittest.TestCase):
            def test_forward(self):
                model.forward()
    """,
}
MARK = (CODE, 5)


@pytest.fixture
def terminal(torchless):
    write_project(torchless.folder, FILES)
    (torchless.folder / "linear").touch()
    return Terminal(torchless, torchless.folder)


@pytest.fixture
def model(torchless):
    return (torchless.folder / "model.py").as_uri()


async def test_each_program_keeps_its_own_claim_on_a_shared_line(torchless, terminal, model):
    for line in ("python a.py", "python b.py", "python b.py"):
        await terminal(line)
    await torchless.until(lambda: len(torchless.failures) == 2)
    await terminal("rm linear; python a.py")
    assert marked(torchless, model) == [MARK] and len(torchless.failures) == 2
    await terminal("python b.py")
    await until_marked(torchless, model)


async def test_a_status_that_is_not_the_programs_clears_nothing(torchless, terminal, model):
    await terminal("python a.py")
    for line in ("nohup python a.py > log 2>&1 &", "python a.py 2> log; echo done"):
        assert await terminal(line) == 0
    assert await terminal("python a.py --eval-only") == 0
    await until_marked(torchless, model, MARK)


@pytest.mark.parametrize(
    ("failing", "passing"),
    [
        ("bash run.sh", "sh ./run.sh"),
        ("python a.py", "bash run.sh"),
        ("bash run.sh", "python a.py --batch-size 8"),
        ("python -m unittest test_a", "python -m unittest -v"),
    ],
)
async def test_a_wrapper_that_passes_clears_the_mark(torchless, terminal, model, failing, passing):
    await terminal(failing)
    await until_marked(torchless, model, MARK)
    (torchless.folder / "linear").unlink()
    await terminal(passing)
    await until_marked(torchless, model)


async def test_a_later_failure_clears_an_earlier_one_but_not_the_reverse(
    torchless, terminal, model
):
    script = (torchless.folder / "a.py").as_uri()
    await terminal("python a.py")
    await terminal("mv linear view; python a.py")
    await until_marked(torchless, model)
    await terminal("touch linear; python a.py")
    await until_marked(torchless, model, MARK)
    assert marked(torchless, script) == [("reshape-size", 10)]
    await terminal("rm linear view; touch lookup; python a.py")
    for uri in (model, script):
        await until_marked(torchless, uri)


@pytest.mark.parametrize("is_open", [True, False])
@pytest.mark.parametrize("added", ["\n\n", "a = 1\nb = 2\n", "import os\n"])
async def test_the_mark_is_on_the_statement_that_ran(torchless, terminal, model, added, is_open):
    file = torchless.folder / "model.py"
    await terminal.start("python a.py --wait")
    await terminal.process.stdout.readline()
    if is_open:
        torchless.open(file)
        torchless.type(model, "def ", f"{added}def ")
    await settled(torchless)
    file.write_text(file.read_text().replace("def ", f"{added}def "))
    await terminal.finish()
    await until_marked(torchless, model, (CODE, 5 + added.count("\n")))


async def test_a_statement_that_was_rewritten_during_the_run_gets_no_mark(
    torchless, terminal, model
):
    file = torchless.folder / "model.py"
    await terminal.start("python a.py --wait")
    await terminal.process.stdout.readline()
    await settled(torchless)
    file.write_text(file.read_text().replace("layers.linear()", "print(size)"))
    await terminal.finish()
    await torchless.until(lambda: torchless.captures)
    assert not marked(torchless, model) + marked(torchless, (file.parent / "a.py").as_uri())


async def test_undoing_an_edit_brings_the_mark_back(torchless, terminal, model):
    torchless.open(torchless.folder / "model.py")
    await terminal("python b.py")
    await until_marked(torchless, model, MARK)
    torchless.type(model, "linear()", "linear(2)")
    await until_marked(torchless, model)
    torchless.type(model, "linear(2)", "linear()")
    await until_marked(torchless, model, MARK)


async def test_text_that_passes_through_is_no_run(torchless, terminal, model):
    await terminal("python a.py 2> err.log")
    for line in ("cat err.log missing.log", "grep -rh . err.log", "rev err.log | rev"):
        await terminal(line)
    assert not marked(torchless, model) + torchless.failures
    assert await torchless.command("lastFailure") is None
    await terminal('train() { "$@"; }; train "$(which python)" b.py')
    await until_marked(torchless, model, MARK)


async def test_an_unknown_command_counts_once_it_fails(torchless, terminal, model):
    await terminal("python a.py 2> err.log")
    log = (torchless.folder / "err.log").read_text()
    torchless.run(log, commandLine="fit-cli --config x.yaml", cwd=str(torchless.folder))
    await until_marked(torchless, model, MARK)


async def test_ctrl_c_is_neither_a_success_nor_a_hang(torchless, terminal, model):
    await terminal("python a.py")
    await terminal.start("python a.py --wait || true")
    await terminal.process.stdout.readline()
    os.killpg(terminal.process.pid, signal.SIGINT)
    await terminal.finish()
    waiting = (
        "^CTraceback (most recent call last):\n"
        '  File "b.py", line 2, in <module>\n    model.forward()\n'
        '  File "/env/site-packages/torch/utils/data/dataloader.py", line 1, in _try_get_data\n'
        "    data = self._data_queue.get(timeout=timeout)\nKeyboardInterrupt\n"
        "RuntimeError: DataLoader worker (pid(s) 7) exited unexpectedly\n"
    )
    for status in (130, 0):
        torchless.run(
            waiting, commandLine="python a.py", cwd=str(terminal.folder), exit_code=status
        )
    torchless.run(source="debugger", program=str(terminal.folder / "a.py"), exit_code=None)
    await settled(torchless)
    assert marked(torchless, model) == [MARK] and len(torchless.failures) == 1
    assert not marked(torchless, (terminal.folder / "b.py").as_uri())


async def test_a_crash_under_torchwise_run_is_seen_once(torchless, terminal, model):
    await terminal(f"{TORCHWISE_RUN} a.py")
    await until_marked(torchless, model, MARK)
    (told,) = (await torchless.command("lastFailure"))["explanations"]
    assert told["count"] == 1 and "\n" not in told["message"] and len(torchless.failures) == 1


async def test_a_run_from_before_a_reload_comes_late_and_without_line_ends(
    torchless, terminal, model
):
    await terminal("python b.py 2> log")
    glued = "epoch 1" + (terminal.folder / "log").read_text().replace("\n", "")
    about = {"commandLine": "python b.py", "cwd": str(terminal.folder)}
    torchless.run(glued, started=time.time() - 3600, **about)  # the files are newer than that
    await torchless.until(lambda: torchless.failures)
    assert not marked(torchless, model)
    torchless.run(glued, started=time.time(), **about)
    await until_marked(torchless, model, MARK)


async def test_marks_outlive_a_reload_and_a_crash_during_it_is_found(tmp_path):
    write_project(tmp_path, FILES)
    (tmp_path / "view").touch()
    script, model = ((tmp_path / name).as_uri() for name in ("a.py", "model.py"))
    first = await Editor(tmp_path, "utf-16").start(dryRun=False)
    await Terminal(first, tmp_path)("python a.py")
    await until_marked(first, script, ("reshape-size", 10))
    watched = Terminal(first, tmp_path)
    await watched.start(f"read; touch linear; {TORCHWISE_RUN} b.py")
    await first.stop()
    await watched.process.communicate(b"\n")
    (tmp_path / "a.py").write_text("# moved\n" + (tmp_path / "a.py").read_text())

    second = await Editor(tmp_path, "utf-16").start(dryRun=False)
    await until_marked(second, script, ("reshape-size", 11))
    await until_marked(second, model, MARK)
    await second.command("clearFailures")
    await second.stop()

    third = await Editor(tmp_path, "utf-16").start(dryRun=False)
    await asyncio.sleep(1)
    assert await third.command("lastFailure") is None
    await third.stop()
