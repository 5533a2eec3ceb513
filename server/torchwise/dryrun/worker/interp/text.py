"""Strings with unknown parts. The known start is kept, since it may name a package."""

from __future__ import annotations

import ast
import enum
import pathlib
import re
from collections.abc import Sequence

from ..core.context import ctx
from ..core.frames import Frame
from ..core.values import TracedInt, Unknown, is_unknown
from . import expressions
from .handlers import handler_of

PRINTABLE = (str, int, TracedInt, float, type(None), bytes, enum.Enum, pathlib.PurePath)
HUGE_WIDTH = re.compile(r"\d{5}")


def is_printable(value: object) -> bool:
    """Whether its text is the one that the real program would get."""
    if isinstance(value, (list, tuple)):
        return not ctx.is_incomplete(value) and all(map(is_printable, value))
    return isinstance(value, PRINTABLE) or handler_of(value).is_printable


def joined(parts: Sequence[object]) -> str | Unknown:
    for index, part in enumerate(parts):
        if is_unknown(part):
            prefix = "".join(map(str, parts[:index]))
            if part.prefix:
                return Unknown("str", part, prefix=prefix + part.prefix)
            last = index == len(parts) - 1
            return Unknown("str", part, prefix=prefix, rest=part if last else None)
    return "".join(map(str, parts))


def formatted(frame: Frame, node: ast.JoinedStr) -> str | Unknown:
    return joined([_field(frame, each) for each in node.values])


def _field(frame: Frame, node: ast.expr) -> object:
    if not isinstance(node, ast.FormattedValue):
        return expressions.evaluate(frame, node)
    value = expressions.evaluate(frame, node.value)
    spec = formatted(frame, node.format_spec) if isinstance(node.format_spec, ast.JoinedStr) else ""
    if is_unknown(value):
        return value
    if not is_printable(value) or is_unknown(spec) or HUGE_WIDTH.search(spec):
        return Unknown("str")
    if node.conversion > 0:
        value = str(value) if node.conversion == ord("s") else repr(value)
    try:
        return format(value, spec)
    except (TypeError, ValueError):
        return Unknown("str")
