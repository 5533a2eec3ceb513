"""Which Python checks a file: the user's choice, else the project's, else one that has torch."""

from __future__ import annotations

import glob
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from torchwise.check import environments, interpreter
from torchwise.check.interpreter import Interpreter
from torchwise.check.project import is_within


@dataclass(frozen=True)
class Clues:
    """All that the choice depends on. Files with the same clues share it."""

    folder: str  # where the search for the project's environments starts
    named: str | None = None  # by the user, so it counts even without torch
    setting: str | None = None  # the project's `python`
    setting_in: str | None = None
    suggested: str | None = None  # the editor may have selected it by itself
    known: tuple[str, ...] = ()
    trusted: bool = False


@dataclass(frozen=True)
class Choice:
    interpreter: Interpreter
    in_place_of: str | None = None  # the one that would run the file, but has no torch


def choose(clues: Clues, allowed: Callable[[str], bool]) -> Choice:
    """Starts processes."""
    if clues.named:
        return Choice(interpreter.choose(clues.named, allowed))
    suggested = [clues.suggested] if clues.suggested else []
    own = interpreter.own_pythons(clues.folder, clues.trusted)
    preferred = list(filter(allowed, [*suggested, *own]))
    found = interpreter.choose(
        clues.setting,
        allowed,
        folder=clues.folder,
        named_in=clues.setting_in,
        trusted=clues.trusted,
        preferred=preferred,
    )
    is_setting = clues.setting and not found.passed_over
    first = found.python if is_setting else next(iter(preferred), found.python)
    if found.problem:
        # A team's setting may name what this machine lacks, and the user has selected another.
        others = suggested if is_setting else _with_torch(clues.known)
        other = interpreter.first_with_torch(filter(allowed, others))
        found = other if other and not other.problem else found
    return Choice(found, None if found.problem or found.python == first else first)


def is_users_choice(python: str, roots: Iterable[str]) -> bool:
    """Microsoft's extensions do not say who selected it.

    By themselves they select a global Python, or an environment inside the workspace. Conda's
    base is active without anyone choosing it.
    """
    environment = next(filter(environments.is_environment, _prefixes(python)), None)
    if not environment or os.path.isdir(os.path.join(environment, "condabin")):
        return False
    return not any(is_within(environment, root) for root in roots)


def _with_torch(known: Iterable[str]) -> Iterator[str]:
    """There may be dozens, so they are told by their files."""
    for python in chain(known, map(environments.python_in, environments.conda_registry())):
        places = (
            os.path.join(glob.escape(prefix), library, "site-packages", "torch")
            for prefix in _prefixes(python)
            for library in ("Lib", os.path.join("lib", "python*"))
        )
        if os.path.isabs(python) and any(map(glob.glob, places)):
            yield python


def _prefixes(python: str) -> tuple[str, str]:
    """On Windows, conda has no `bin`."""
    beside = os.path.dirname(python)
    return beside, os.path.dirname(beside)
