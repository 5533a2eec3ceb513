"""What a watcher's events mean. One event stands for a folder and for all that is in it."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable

from torchwise.check.discovery import SKIPPED_FOLDERS, SUFFIXES
from torchwise.check.project import ancestors


def changed_code(paths: set[str], known: Iterable[str]) -> set[str]:
    """The source files among `paths` or under them, and the new folders that may hold more."""
    files = {path for path in paths if path.lower().endswith((*SUFFIXES, ".gitignore"))}
    others = paths - files
    return files | _under(others, known) | set(filter(_may_hold_code, others))


def affects(paths: set[str], read: set[str]) -> bool:
    """Whether one of `paths` is among the files and folders `read`, above one, or right in one."""
    is_read = any(path in read or os.path.dirname(path) in read for path in paths)
    return is_read or bool(_under(paths, read))


def _under(folders: set[str], paths: Iterable[str]) -> set[str]:
    by_folder = defaultdict(list)
    for path in paths if folders else ():
        by_folder[os.path.dirname(path)].append(path)
    inside = (each for each in by_folder if not folders.isdisjoint(ancestors(each)))
    return {path for folder in inside for path in by_folder[folder]}


def _may_hold_code(path: str) -> bool:
    parts = path.split(os.sep)
    is_skipped = parts[-1].startswith(".") or not {".git", *SKIPPED_FOLDERS}.isdisjoint(parts)
    return not is_skipped and os.path.isdir(path)
