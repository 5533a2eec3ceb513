"""What a big library defines is worked out only when something uses it."""

from __future__ import annotations

import ast
from collections.abc import Callable

from ..core.context import ctx
from ..core.frames import Frame
from ..core.sites import Source, syntax_cache
from ..core.values import Deferred
from . import functions


def may_wait(frame: Frame) -> bool:
    """Whether what a statement defines may wait for its first use."""
    is_top = frame.scope.parent is None and not frame.handlers and not frame.loops
    return is_top and (frame.source.installed or not ctx.is_script)


def is_library_decorator(frame: Frame, node: ast.expr) -> bool:
    """Those that a library's files share register, document or warn, and cost more than models."""
    name = getattr(frame.site(node).callee.node, "id", None)
    if name is None or ctx.is_script or frame.source.installed:
        return False
    if name in _defined_functions(frame.source):
        return False
    value = frame.scope.module.names.get(name)
    return type(value) is Deferred or functions.definition_of(value) is not None


@syntax_cache
def _defined_functions(source: Source) -> set[str]:
    return {each.name for each in source.tree.body if isinstance(each, ast.FunctionDef)}


def defer(frame: Frame, name: str, compute: Callable[[Frame], object]) -> None:
    def load() -> object:
        caller, ctx.frame = ctx.frame, Frame(frame.source, frame.scope, ctx.frame)
        ctx.frame.statement = ctx.frame.node = statement
        try:
            return compute(ctx.frame)
        finally:
            ctx.frame = caller

    statement = frame.statement
    frame.scope.names[name] = Deferred(load)
