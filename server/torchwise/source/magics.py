"""IPython's magics, shell lines and help requests, rewritten as Python on the same lines."""

from __future__ import annotations

import re

from torchwise.source import standins, tokens
from torchwise.source.text import LINE_END

_CELL_MAGIC = re.compile(r"\A(\s*)%%(\w*)")
_RUNS_THE_CELL = {"time", "timeit", "capture", "prun", "debug", "memit"}
_LINE = re.compile(r"([ \t\f]*)((?:\\(?:\r\n|\r|\n)|[^\r\n])*)")
_FIRST_CODE = re.compile(r"(?:\A|(?<=[\r\n]))([ \t]*)(?!%%)[^\s#]")
_TIMED = re.compile(r"%time +(?=\w)")
_CAPTURED = re.compile(r"([\w.]+(?: *, *[\w.]+)*) *= *[!%]")
_MAY_DO_ANYTHING = re.compile(r"%(?:run|load|store|pylab|timeit|time|prun|memit|reset|xdel)\b")
_HARMLESS = re.compile(
    r"[!%?]|[\w.*\[\]]+\?\??\s*$"
    r"|(?:pip|conda|cd|ls|cat|mkdir|matplotlib|load_ext|autoreload) +[\w./~-]"  # without their `%`
)


def margin(cell: str) -> str:
    """The indent of a cell as a whole, which IPython strips."""
    first = _FIRST_CODE.search(cell)
    return first[1] if first else ""


def neutralise(cell: str) -> str:
    indent = margin(cell)
    if magic := _CELL_MAGIC.match(cell):
        if magic[2] not in _RUNS_THE_CELL:
            return re.sub(r"[^\r\n]+", "#", cell)
        cell = f"{magic[1]}#{cell[magic.end(1) + 1 :]}"
    pieces, at = [], 0
    while at < len(cell) and (line := _LINE.match(cell, at)):
        python = _as_python(line[2])
        end = _end_of_statement(cell, at if python is None else line.end())
        statement = cell[at:end] if python is None else line[1] + python + cell[line.end() : end]
        if statement.startswith(indent):  # a form feed takes up a column and indents nothing
            statement = "\f" * len(indent) + statement[len(indent) :]
        pieces.append(statement)
        at = end
    return "".join(pieces)


def _as_python(line: str) -> str | None:
    """None for a line that needs no change."""
    if timed := _TIMED.match(line):
        python = "0;".ljust(timed.end()) + line[timed.end() :]
        if standins.complaint(python) is None:
            return python
    breaks = "".join(LINE_END.findall(line))
    if captured := _CAPTURED.match(line):
        return f"{captured[1]} = {standins.unknown()}{breaks}"
    if _MAY_DO_ANYTHING.match(line):
        return standins.unknown(tokens.mask(line).partition(" ")[2]) + breaks
    if _HARMLESS.match(line) and standins.complaint(line) is not None:
        return "pass" + breaks
    return None


def _end_of_statement(cell: str, start: int) -> int:
    depth = 0
    for token in tokens.TOKEN.finditer(cell, start):
        depth += (token.lastgroup == "open") - (token.lastgroup == "close")
        if token.lastgroup == "newline" and depth <= 0:
            return token.end()
    return len(cell)
