"""`[tool.torchwise]` of `pyproject.toml`. Flags and editor options pass the same checks."""

from __future__ import annotations

import difflib
import os
import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from torchwise import catalog, charsets, toml
from torchwise.model import Phrase

FILE_NAME = "pyproject.toml"
_SIZE = re.compile(r"(\d+(?:\.\d+)?)\s*(?:([MGT])I?B?)?")
_UNITS = {"M": 2**20, "G": 2**30, "T": 2**40}  # a "24 GB" card has 24 GiB


class SettingsError(Exception):
    """A bad setting or call; `reason` says which, in one line."""

    def __init__(self, reason: Phrase) -> None:
        super().__init__(reason.key)
        self.reason = reason


@dataclass(frozen=True)
class Settings:
    select: tuple[str, ...] = ("default",)
    ignore: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    python: str | None = None
    # The folder whose own files named `python`; None where the user did.
    python_named_in: str | None = field(default=None, compare=False)
    target_torch: str | None = None
    dry_run: bool = True
    dry_run_seconds: float = 20.0
    gpu_memory: int | None = None  # bytes
    script_arguments: Mapping[str, tuple[str, ...]] = field(default_factory=dict, hash=False)
    use_launch_json: bool = True

    def enabled(self, code: str) -> bool:
        """The more exact word wins: a code over its family. Between equals `ignore` wins."""
        if code in self.ignore or code in self.select:
            return code not in self.ignore
        problem = catalog.problem(code)
        if problem.family in self.ignore:
            return False
        if "all" in self.select:
            return True
        return problem.default and ("default" in self.select or problem.family in self.select)

    def changed(self, table: Mapping[str, Any], folder: str, origin: str) -> Settings:
        """With the values of `table`, whose paths start at `folder`. Errors name `origin`."""
        values = {}
        for name, value in table.items():
            if (key := name.replace("_", "-")) not in _READERS:
                raise _error("unknown-setting", origin, name=name, hint=_nearest(key, _READERS))
            try:
                values[key.replace("-", "_")] = _READERS[key](value, folder)
            except _UnknownCode as error:
                word = str(error)
                hint = _nearest(word, [*catalog.FAMILIES, *catalog.codes()])
                raise _error("unknown-code", origin, name=name, word=word, hint=hint) from None
            except ValueError:
                needed = Phrase(f"settings.needs-{key}")
                raise _error(
                    "bad-value", origin, name=name, value=repr(value)[:80], needed=needed
                ) from None
        if "python" in values:
            values["python_named_in"] = None
        if "script_arguments" in values:
            values["script_arguments"] = {**self.script_arguments, **values["script_arguments"]}
        return replace(self, **values)


def load(folder: str) -> Settings | None:
    """The settings that `folder` itself holds, if any. Raises `SettingsError`."""
    path = os.path.join(folder, FILE_NAME)
    if not os.path.isfile(path):
        return None
    try:
        text = read_loosely(path)
    except OSError as error:
        raise _error("unreadable", path, reason=catalog.system_error(error)) from None
    if "torchwise" not in text.lower():  # another tool's broken settings are not our business
        return None
    try:
        tools = toml.loads(text).get("tool")
    except (toml.TOMLDecodeError, RecursionError) as error:
        raise _error("not-toml", path, reason=str(error)) from None
    if not isinstance(tools, dict) or "torchwise" not in tools:
        if misspelt := re.search(r"(?im)^\s*\[\s*(?:tools?\.)?torchwise\s*\]", text):
            raise _error("misnamed-table", path, name=misspelt.group().strip())
        return None
    if not isinstance(tools["torchwise"], dict):
        raise _error("misnamed-table", path, name="tool.torchwise")
    found = Settings().changed(tools["torchwise"], folder, path)
    if not found.python:
        return found
    # What a relative path reaches may have been unpacked together with this file.
    written = os.path.normpath(tools["torchwise"]["python"].strip().replace("\\", os.sep))
    steps_up = written.split(os.sep).count(os.pardir)
    reach = os.path.normpath(os.path.join(folder, *[os.pardir] * steps_up))
    return replace(found, python_named_in=reach)


def read_loosely(path: str) -> str:
    """A settings file as Notepad or PowerShell may have saved it."""
    with open(path, "rb") as file:
        data = file.read()
    text = data.decode(charsets.detect(data), "replace").removeprefix("\ufeff")
    # TOML and JSON allow no form feed, which some editors put between sections.
    return re.sub(r"\r+\n?", "\n", text).replace("\f", "")


def split_arguments(line: str) -> tuple[str, ...]:
    """Splits like a shell, but keeps the backslashes of Windows paths. Raises `ValueError`."""
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
    return tuple(lexer)


class _UnknownCode(Exception):
    pass


def _text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError
    return value.strip()


def _texts(value: Any) -> tuple[str, ...]:
    return tuple(map(_text, value if isinstance(value, list | tuple) else [value]))


def _codes(value: Any, _: str) -> tuple[str, ...]:
    words = tuple(word for text in _texts(value) for word in re.findall(r"[^,，\s]+", text))
    for word in words:
        if word not in ("default", "all", *catalog.FAMILIES) and word not in catalog.codes():
            raise _UnknownCode(word)
    return words


def _ignored_codes(value: Any, folder: str) -> tuple[str, ...]:
    words = _codes(value, folder)
    if {"default", "all"} & set(words):
        raise ValueError
    return words


def _patterns(value: Any, _: str) -> tuple[str, ...]:
    return tuple(text.replace("\\", "/").removeprefix("./") for text in _texts(value))


def _python(value: Any, folder: str) -> str:
    text = os.path.expanduser(_text(value))
    path = _path(text, folder)
    if re.search(r"[/\\]", text):
        return path
    parts = ("bin", "Scripts", "conda-meta")
    return path if any(os.path.isdir(os.path.join(path, name)) for name in parts) else text


def _path(text: str, folder: str) -> str:
    return os.path.normpath(os.path.join(folder, text.replace("\\", os.sep)))


def _version(value: Any, _: str) -> str:
    # As a TOML number, 2.10 would read as 2.1.
    if not re.fullmatch(r"\d+\.\d+(\.\d+)?(\+\w+)?", text := _text(value), re.ASCII):
        raise ValueError
    return text


def _switch(value: Any, _: str) -> bool:
    if not isinstance(value, bool):
        raise ValueError
    return value


def _seconds(value: Any, _: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value <= 3600:
        raise ValueError
    return float(value)


def _size(value: Any, _: str) -> int:
    size = _SIZE.fullmatch(str(value).strip().upper())
    # A bare 24 means gigabytes; a bare 24576 is more likely megabytes, so we ask.
    if not size or not 0 < float(size[1]) < (2**30 if size[2] else 1000):
        raise ValueError
    return int(float(size[1]) * _UNITS[size[2] or "G"])


def _script_arguments(value: Any, folder: str) -> dict[str, tuple[str, ...]]:
    if not isinstance(value, Mapping):
        raise ValueError
    return {_path(script, folder): _arguments(given) for script, given in value.items()}


def _arguments(value: Any) -> tuple[str, ...]:
    if isinstance(value, str):
        return split_arguments(value)
    if isinstance(value, list | tuple) and all(type(each) in (str, int, float) for each in value):
        return tuple(map(str, value))
    raise ValueError


_READERS: dict[str, Callable[[Any, str], Any]] = {
    "select": _codes,
    "ignore": _ignored_codes,
    "exclude": _patterns,
    "python": _python,
    "target-torch": _version,
    "dry-run": _switch,
    "dry-run-seconds": _seconds,
    "gpu-memory": _size,
    "script-arguments": _script_arguments,
    "use-launch-json": _switch,
}


def _nearest(word: str, known: Iterable[str]) -> Phrase | str:
    close = difflib.get_close_matches(word.lower(), list(known), n=1)
    return Phrase("settings.did-you-mean", {"word": close[0]}) if close else ""


def _error(key: str, origin: str, /, **values: str | Phrase) -> SettingsError:
    return SettingsError(Phrase(f"settings.{key}", {"origin": origin, **values}))
