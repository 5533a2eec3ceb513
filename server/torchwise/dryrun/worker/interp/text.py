"""Strings with unknown parts. The known start is kept, since it may name a package."""

from __future__ import annotations

import ast
import enum
import pathlib
import re
from typing import Any

from ..core.context import ctx
from ..core.frames import Frame
from ..core.values import TracedInt, Unknown, is_unknown
from . import expressions
from .handlers import handler_of

PRINTABLE = (str, int, TracedInt, float, type(None), bytes, enum.Enum, pathlib.PurePath)
HUGE_WIDTH = re.compile(r"\d{5}")


def is_printable(value: Any) -> bool:
    """Whether its text is the one that the real program would get."""
    if isinstance(value, (list, tuple)):
        return not ctx.is_incomplete(value) and all(map(is_printable, value))
    return isinstance(value, PRINTABLE) or handler_of(value).is_printable


def joined(parts: list[Any]) -> Any:
    for index, part in enumerate(parts):
        if is_unknown(part):
            prefix = "".join(parts[:index])
            if part.prefix:
                return Unknown("str", part, prefix=prefix + part.prefix)
            last = index == len(parts) - 1
            return Unknown("str", part, prefix=prefix, rest=part if last else None)
    return "".join(parts)


def formatted(frame: Frame, node: ast.JoinedStr) -> Any:
    return joined([_field(frame, each) for each in node.values])


def _field(frame: Frame, node: Any) -> Any:
    if isinstance(node, ast.Constant):
        return node.value
    value = expressions.evaluate(frame, node.value)
    spec = formatted(frame, node.format_spec) if node.format_spec else ""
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
