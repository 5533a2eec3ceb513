"""A traceback's frames, as each tool prints them, and which of them are the user's."""

from __future__ import annotations

import re
import sys
from functools import lru_cache
from typing import Literal, NamedTuple

from torchwise.explain.lines import remembered
from torchwise.model import Location

_LINE = r"(?P<line>\d{1,9})"
_CELL = r"<i?python-input-[\w-]{1,40}>|(?:Cell|Input) In ?\[\d*\]"
# CPython and faulthandler. Forums swallow `<module>`, and TorchScript names no function.
_CPYTHON = re.compile(
    r"""File\s*["'](?P<path>[^"]{1,400}?)["']\s*,\s*line\s*"""
    + _LINE
    + r"(?:\s*,?\s*in\b\s*(?P<function>[\w<>.]*))?"
)
# The arrow in the listing below these gives the source line, and often the line number.
_LISTED = (
    re.compile(rf"(?P<path>{_CELL})(?:, line {_LINE})?(?:,? in\b ?(?P<function>[\w<>.]*)|$)"),
    re.compile(
        r"(?P<path>[^\"'|]{1,400}?\.ipynb (?:Cell|单元格) \d+)'? (?:in\b|line )(?P<function>)"
    ),
    re.compile(rf"File (?P<path>(?!')[^\"]{{1,400}}?):{_LINE}(?:, in ?(?P<function>[\w<>.]*)|$)"),
    re.compile(r"(?P<path>(?:[~/.]|\w:)[^\"'|]{1,400}?\.pyx?) in\b ?(?P<function>[\w<>.]*)"),
    re.compile(rf"(?P<path>[^\"'|]{{1,400}}?\.py):{_LINE} ?in\b ?(?P<function>[\w<>.]*)"),  # rich
)
_PYTEST = re.compile(
    rf"(?P<path>[^\"'|]{{1,400}}?\.py):{_LINE}:(?: in (?P<function>[\w<>.]+)| [A-Z]\w+)?$"
)
_PY_SPY = re.compile(rf"(?P<function>[\w<>]{{1,80}}) \((?P<path>[^()]{{1,400}}\.py):{_LINE}\)$")
ARROW = re.compile(rf"(?:[-\u2013\u2014]+>|>(?= \d{5})|[❱→])\s*{_LINE}(?:\s|$)[\s│]*(?P<source>.*)")

_LIBRARY = re.compile(
    r"(?:site|dist)[-_]packages/|/lib(?:64)?/python\d|"
    r"^<(?!stdin|i?python-input|console|pyshell|timed e|magic-timeit)"
    r"|(?:^|/)torch/(?:_|(?:nn|autograd|utils|cuda|distributed|optim|jit|amp|onnx|fx"
    r"|multiprocessing)/|(?:tensor|serialization|functional|hub)\.py)"
    r"|/(?:bin|scripts)/(?:torchrun|accelerate|deepspeed|pytest|pip3?)(?:-script\.py)?$|\.exe/"
    r"|/\.vscode[\w-]*/extensions/|pydev|/debugpy/|/torchinductor_|/\.cache/(?:torch|huggingface)/"
    r"|/pip-(?:install|build|req-build)-|[./]egg/|\.(?:pyx|pxi|c|cc|cpp|cu|h)$|^sys$"
    r"|/torchwise/(?:agent/|cli/|__main__)"
)
# On Windows the standard library is `...\Lib\`, but many projects have a `lib` folder too.
_WINDOWS_LIBRARY = re.compile(r"(?:conda|forge|python|/envs/[^/]+)[^/]*/lib/(\w+)")


class FrameLine(NamedTuple):
    location: Location
    start: int  # where the frame's own text starts, after any prefix
    # The source follows a `plain` frame, has an arrow in a `listed` one, and a `dump` has none.
    style: Literal["plain", "listed", "pytest", "dump"]


@remembered
def read_frame(line: str) -> FrameLine | None:
    if "File" in line and (found := _CPYTHON.search(line)):
        return FrameLine(_location(found), found.start(), "plain")
    if not (".py" in line or "In" in line or "<" in line or ".ipynb" in line):
        return None
    text = line.strip(" \t│")
    for pattern in _LISTED:
        if found := pattern.match(text):
            return FrameLine(_location(found), 0, "listed")
    if found := _PYTEST.match(text):
        return FrameLine(_location(found), 0, "plain" if found["function"] else "pytest")
    if found := _PY_SPY.match(text):
        return FrameLine(_location(found), 0, "dump")
    return None


def _location(found: re.Match[str]) -> Location:
    parts = found.groupdict()
    return Location(parts["path"].strip(), int(parts.get("line") or 0), parts["function"] or "")


@lru_cache(maxsize=4096)
def is_user_path(path: str) -> bool:
    plain = re.sub(r"[\\/]+", "/", path).lower()
    if not path or _LIBRARY.search(plain):
        return False
    module = _WINDOWS_LIBRARY.search(plain)
    return not (module and module[1] in sys.stdlib_module_names)


def described(frame: Location) -> str:
    """What the catalog's frame patterns are searched in."""
    path = re.sub(r"\\+", "/", frame.path)
    return f"{path}:{frame.function}:{frame.source}"
