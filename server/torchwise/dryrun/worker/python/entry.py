"""Starts the program as `python FILE` would, with the folders that editors add to its path."""

from __future__ import annotations

import os

from ..sites import Source
from ..state import run
from . import imports, sources
from .frames import Frame, Scope


def execute(path: str) -> None:
    state, folder = run.state(imports.Imports), os.path.dirname(path)
    state.path = _search_path(folder, run.request["root"])
    run.is_script = not _is_package(folder) or "__main__" in (sources.read_text(path) or "")
    placeholder = Source(path, "pass", False)
    run.frame = Frame(placeholder, Scope(), None)
    run.frame.node = placeholder.tree.body[0]
    package = folder if path.endswith("__init__.py") else None
    state.entry = imports.module_at("__main__", path, package, False).execute()


def _search_path(folder: str, root: str) -> list[str]:
    folders = [folder]
    while (len(folder) > len(root) or _is_package(folder)) and os.path.dirname(folder) != folder:
        folder = os.path.dirname(folder)
        folders.append(folder)
    return [*folders, os.path.join(root, "src")]


def _is_package(folder: str) -> bool:
    marker = os.path.join(folder, "__init__.py")
    sources.note_absent(marker)
    return sources.is_file(marker)
