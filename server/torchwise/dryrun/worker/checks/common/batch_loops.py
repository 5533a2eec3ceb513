"""The loops that read a loader."""

from __future__ import annotations

import ast

from ...core import syntax
from ...core.frames import ActiveLoop, Frame
from ...overlays.pytorch.loaders import DataLoader
from .trace import Moment, Trace


def by_statement(trace: Trace) -> dict[tuple[Frame, ast.AST], DataLoader]:
    """Each loader, by the frame and the statement that read it."""
    return {
        (start.stack[-1][0], node): start.subject
        for start in trace.of("loader")
        for node in syntax.statements(start.stack[-1][1])[:1]
    }


def batch_loop(trace: Trace, moment: Moment) -> ActiveLoop | None:
    """The innermost loop around the moment that reads a loader."""
    starts = by_statement(trace)
    return next((each for each in moment.loops[::-1] if (each.frame, each.node) in starts), None)
