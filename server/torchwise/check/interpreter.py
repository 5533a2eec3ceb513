"""Chooses the Python that has the user's torch, and learns its version without loading torch."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from torchwise import isolation
from torchwise.catalog import system_error
from torchwise.check import environments, trust
from torchwise.check.project import is_within
from torchwise.model import Phrase

PROBE_SECONDS = 60


@dataclass(frozen=True)
class Interpreter:
    python: str
    torch: str | None = None  # its version
    version: str | None = None  # Python's own
    stamp: str = ""  # changes when a package is installed or removed
    problem: Phrase | None = None  # why it cannot host a dry run
    # Why the project's own interpreter was not started, where the user should hear of it.
    passed_over: Phrase | None = field(default=None, compare=False, repr=False)

    @property
    def starts(self) -> bool:
        return bool(self.stamp)


def choose(
    named: str | None,
    allowed: Callable[[str], bool] = lambda python: True,
    *,
    folder: str | None = None,
    named_in: str | None = None,
    trusted: bool = False,
    preferred: Iterable[str] = (),
) -> Interpreter:
    """`named`, else the first that has torch, with `preferred` and the environments of `folder`.

    `named_in` is the folder whose settings gave `named`, and None where the user did. What came
    with the project is started only if it is `trusted`.
    """
    refused: list[str] = []
    if named:
        suspect = None if trusted else named_in
        python = named if suspect and trust.is_remote(named, suspect) else executable(named)
        if not allowed(python):
            return Interpreter(python, problem=Phrase("check.untrusted", {"python": python}))
        if not os.path.dirname(python):  # Windows would go on to look in the working folder
            return _unstartable(python, Phrase("check.not-installed"))
        if not suspect or _may_start_setting(python, suspect):
            return probe(python)
        refused.append(python)
    is_setting_refused = bool(refused)

    def own() -> Iterator[str]:
        for python, is_safe in _own(folder, trusted) if folder else ():
            if is_safe:
                yield python
            else:
                refused.append(python)

    found = first_with_torch(filter(allowed, _candidates(preferred, own())))
    found = found or choose(sys.executable, allowed)
    if refused and refused[0] != found.python and (found.problem or is_setting_refused):
        return replace(found, passed_over=Phrase("check.came-with-project", {"path": refused[0]}))
    return found


def own_pythons(folder: str, trusted: bool = False) -> list[str]:
    """Those of the environments of the project around `folder` that may be started."""
    return [python for python, is_safe in _own(folder, trusted) if is_safe]


def first_with_torch(pythons: Iterable[str]) -> Interpreter | None:
    """Failing that, the first."""
    tried: dict[str, Interpreter] = {}
    for python in pythons:
        if python not in tried:
            tried[python] = probe(python)
            if not tried[python].problem:
                return tried[python]
    return next(iter(tried.values()), None)


def probe(python: str) -> Interpreter:
    try:
        done = subprocess.run(
            isolation.command(python, isolation.BOOT_FOLDER / "describe.py"),
            cwd=isolation.BOOT_FOLDER,
            env=isolation.variables(),
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=PROBE_SECONDS,
            check=True,
        )
        torch, version, stamp = json.loads(done.stdout.splitlines()[-1])
    except (OSError, subprocess.SubprocessError, ValueError, IndexError, TypeError) as error:
        reason = system_error(error) if isinstance(error, OSError) else Phrase("check.not-python")
        if isinstance(error, subprocess.TimeoutExpired):
            reason = Phrase("check.timed-out", {"seconds": PROBE_SECONDS})
        return _unstartable(python, reason)
    if torch is None:
        absent = Phrase("check.not-installed")
        problem = Phrase("worker.no-torch", {"python": python, "reason": absent})
        return Interpreter(python, None, version, str(stamp), problem)
    return Interpreter(python, torch or None, version, str(stamp))


def executable(named: str) -> str:
    """`named` is a program, its environment's folder, or a name on PATH."""
    if os.path.dirname(named):
        return environments.python_in(named) if os.path.isdir(named) else named
    return trust.on_path(named) or named


def _unstartable(python: str, reason: str | Phrase) -> Interpreter:
    problem = Phrase("worker.no-interpreter", {"python": python, "reason": reason})
    return Interpreter(python, problem=problem)


def _may_start_setting(python: str, folder: str) -> bool:
    if not trust.is_remote(python, folder) and not os.path.lexists(python):
        return True  # nothing starts, and the probe says why
    return python == sys.executable or trust.may_start(python, folder)


def _own(folder: str, trusted: bool) -> Iterator[tuple[str, bool]]:
    """Each interpreter, and whether it may be started."""
    for environment in environments.of_folder(folder):
        python, parent = environments.python_in(environment), os.path.dirname(environment)
        if os.path.isfile(python):
            outermost = parent if is_within(folder, parent) else folder
            yield python, trusted or trust.may_start(python, outermost)


def _candidates(preferred: Iterable[str], own: Iterable[str]) -> Iterator[str]:
    yield from preferred
    yield sys.executable
    venv, conda = map(os.environ.get, ("VIRTUAL_ENV", "CONDA_PREFIX"))
    is_base = os.environ.get("CONDA_DEFAULT_ENV") == "base"  # active without anyone choosing it
    yield from map(environments.python_in, filter(None, (venv, None if is_base else conda)))
    yield from own
    yield from map(environments.python_in, filter(None, (conda,)))
    # pre-commit puts the hook's own environment in front of the user's.
    others = (each for each in os.get_exec_path() if each != os.path.dirname(sys.executable))
    search = os.pathsep.join(others)
    yield from filter(None, (trust.on_path(name, search) for name in ("python3", "python")))
