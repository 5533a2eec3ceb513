"""Runs a program under `python` and under the agent, and collects all that it shows of itself."""

import difflib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from support.running import PATIENCE, QUIET_TORCH, RUN, write
from torchwise import runtime

OTHER_PYTHONS = {
    tuple(map(int, each.parent.parent.name.split(".")[:2])): str(each)
    for each in Path.home().glob(".pyenv/versions/[23].*/bin/python")
}
SUPPORTED = {".".join(map(str, x)): OTHER_PYTHONS[x] for x in sorted(OTHER_PYTHONS) if x >= (3, 9)}
PYTHONS = SUPPORTED or {"this": sys.executable}


class Outcome(NamedTuple):
    status: int
    stdout: bytes
    stderr: bytes
    files: dict


def environment(**more):
    inherited = {name: each for name, each in os.environ.items() if name != "PYTHONUNBUFFERED"}
    return inherited | QUIET_TORCH | {"PYTHONHASHSEED": "0"} | more


def outcome(folder, files, command, env):
    """In `folder` made afresh, so that each run has the same paths."""
    shutil.rmtree(folder, ignore_errors=True)
    for name, source in files.items():
        write((folder / name).parent, source, Path(name).name)
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        streams = {"stdin": subprocess.PIPE, "stdout": stdout, "stderr": stderr}
        with subprocess.Popen(command, cwd=folder, env=env, **streams) as process:
            try:
                process.communicate(b"typed", PATIENCE)
            finally:
                process.kill()
        stdout.seek(0), stderr.seek(0)
        printed = stdout.read(), re.sub(rb"0x[0-9a-f]{6,}|pid=\d+", b"", stderr.read())
    left = (each for each in folder.rglob("*") if each.is_file() and each.suffix != ".pyc")
    return Outcome(process.returncode, *printed, {each: each.read_bytes() for each in left})


def same(folder, files, *words, python=sys.executable, editor=False, **variables):
    """Asserts that the agent changes nothing, and returns the outcome.

    The watchdog looks twenty times a second. With `editor`, the agent is loaded as F5 loads it.
    """
    files = {"main.py": files} if isinstance(files, str) else files
    words, folder, env = words or ["main.py"], folder / "project", environment(**variables)
    plain = outcome(folder, files, [python, *words], env)
    if editor:
        env |= runtime.launch_environment(env, hang_after=0.2)
    launcher = [python] if editor else [*RUN, "--python", python, "--hang-after", "0.2", "--"]
    if "torch" in files.get("main.py", "") and not editor:
        launcher[-2] = "60"  # a loaded machine must not make a hang of a short wait
    watched = outcome(folder, files, [*launcher, *words], env)
    lines = ((x.stdout + x.stderr).decode(errors="replace").splitlines() for x in (plain, watched))
    assert watched == plain, "\n".join([f"status {watched.status}", *difflib.unified_diff(*lines)])
    return plain
