"""The arguments that `.vscode/launch.json` gives to scripts."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

from torchwise.settings import read_loosely, split_arguments

Configuration = dict[str, Any]
_VARIABLE = re.compile(r"\$\{([^}]*)\}")
_OPTION = re.compile(r"--?[A-Za-z][\w.-]*")
_SYSTEM = {"win32": "windows", "darwin": "osx"}.get(sys.platform, "linux")


def arguments(script: str) -> tuple[str, ...]:
    """Of the first configuration that names `script`, else the first for "the current file".

    Any folder above the script may be the one that the user opens; the nearest comes first.
    """
    for_current_file = []
    for folder in map(str, Path(script).parents if script.endswith(".py") else ()):
        for configuration in _configurations(folder):
            named, words = _launched(configuration, folder, script)
            if words and not re.search(r"\$\{(file|relativeFile|fileBasename\w*)\}", named):
                return words
            if words and folder != os.path.expanduser("~"):
                for_current_file.append(words)
    return next((words for words in for_current_file if _may_take(script, words)), ())


def _configurations(folder: str) -> list[Configuration]:
    try:
        return _parsed(read_loosely(os.path.join(folder, ".vscode", "launch.json")))
    except OSError:
        return []


@lru_cache(maxsize=16)
def _parsed(text: str) -> list[Configuration]:
    """VS Code itself reports a broken file."""
    import json5  # here, since most checks meet no such file

    try:
        listed = json5.loads(text, strict=False)["configurations"]
        return [each | each.get(_SYSTEM, {}) for each in listed if isinstance(each, dict)]
    except (ValueError, LookupError, TypeError, RecursionError):
        return []


def _launched(
    configuration: Configuration, folder: str, script: str
) -> tuple[str, tuple[str, ...]]:
    """The word that stands for `script`, and the arguments after it. Empty for another script."""

    def expand(text: str) -> str:
        return _VARIABLE.sub(lambda found: _value(found[1], folder, script) or found[0], text)

    given = configuration.get("args") or []
    try:
        words = list(map(str, split_arguments(given) if isinstance(given, str) else given))
    except (ValueError, TypeError):
        return "", ()
    cwd = os.path.join(folder, expand(str(configuration.get("cwd") or "")))
    module = os.path.join(*str(configuration.get("module") or "").split("."))
    is_package = script.endswith(os.path.join(module, "__main__.py"))
    program = configuration.get("program") or module + ("/__main__.py" if is_package else ".py")
    # A launcher, such as torchrun or accelerate, has the script among its own arguments.
    for at, word in enumerate([str(program), *words]):
        path = os.path.normpath(os.path.join(cwd, expand(word).replace("\\", os.sep)))
        if os.path.normcase(path) == os.path.normcase(script):
            return word, tuple(_resolved(map(expand, words[at:])))
        is_own = Path(path).is_relative_to(folder) and "-packages" not in path
        is_script = is_own and path.endswith(".py") and os.path.isfile(path)
        if is_script or (at == 0 and _VARIABLE.fullmatch(expand(word))):
            break
    return "", ()


def _value(variable: str, folder: str, script: str) -> str | None:
    """None for what only the editor or its user can tell."""
    name, _, argument = variable.partition(":")
    if name == "env":
        return os.environ.get(argument)
    if name in ("workspaceFolder", "workspaceRoot") and argument:
        # A workspace file may give a folder any name, so one that is no neighbour's means this.
        beside = os.path.join(os.path.dirname(folder), os.path.basename(argument))
        return beside if os.path.isdir(beside) else folder
    file = Path(script)
    return {
        **dict.fromkeys(("workspaceFolder", "workspaceRoot", "fileWorkspaceFolder", "cwd"), folder),
        **dict.fromkeys(("pathSeparator", "/"), os.sep),
        "workspaceFolderBasename": os.path.basename(folder),
        "userHome": os.path.expanduser("~"),
        "file": script,
        "relativeFile": os.path.relpath(script, folder),
        "fileDirname": str(file.parent),
        "fileBasename": file.name,
        "fileBasenameNoExtension": file.stem,
    }.get(variable)


def _resolved(words: Iterable[str]) -> Iterator[str]:
    """Without each option that has a variable left in one of its values."""
    groups: list[list[str]] = [[]]
    for word in words:
        if _OPTION.match(word) or re.match(r"[\w.+]+=", word):
            groups.append([])
        groups[-1].append(word)
    return chain.from_iterable(each for each in groups if not _VARIABLE.search(" ".join(each)))


def _may_take(script: str, words: tuple[str, ...]) -> bool:
    """False where the script's own parser lacks an option: the words are meant for another."""
    try:
        text = read_loosely(script)
    except OSError:
        return False
    options = [found[0] for word in words if (found := _OPTION.match(word))]
    if "add_argument" in text:
        return all(re.search(f"['\"]{re.escape(each)}", text) for each in options)
    return bool(options) or "argv" in text  # its parser may be in another file
