"""Scopes, and the stack of interpreted calls."""

from __future__ import annotations

import ast
from typing import Any, Protocol, Union

from .context import ctx
from .sites import Site, Source
from .values import Raised, Unknown

LoopNode = Union[ast.For, ast.While, ast.comprehension]


class Scope:
    __slots__ = ("declared", "is_class", "names", "parent", "stars")

    def __init__(self, parent: Scope | None = None, is_class: bool = False) -> None:
        self.names: dict[str, object] = {}
        self.parent = parent
        self.is_class = is_class
        self.declared: dict[str, Scope] | None = None  # by `global` and `nonlocal`
        self.stars: list[Any] | None = None  # modules of `import *`, searched on demand

    @property
    def module(self) -> Scope:
        return self.parent.module if self.parent else self

    @property
    def closure(self) -> Scope:
        """What a function defined here sees: a class body is not part of it."""
        return self.parent.closure if self.is_class and self.parent else self

    def holder(self, name: str) -> Scope:
        return self.declared.get(name, self) if self.declared else self


class Definition(Protocol):
    """A function of the program's own."""

    __name__: str
    site: Site
    closure: Scope
    owner: type | None  # the class that it was defined in
    positional: list[str]
    keywords: list[str]
    defaults: dict[str, object]


class ActiveLoop(Protocol):
    frame: Frame
    node: LoopNode
    count: int  # of the rounds that have begun
    trains: bool

    def doubt(self, may_leave: bool) -> None:
        """An unknown condition skips rounds, or ends the loop."""


class Frame:
    def __init__(
        self, source: Source, scope: Scope, caller: Frame | None, function: Definition | None = None
    ) -> None:
        self.source = source
        self.scope = scope
        self.caller = caller
        self.function = function
        self.depth: int = caller.depth + 1 if caller else 0
        self.context: int = hash((caller.context, id(caller.node))) if caller else 0
        self.decisions = ctx.decisions  # when it began
        self.is_generator = False
        self.statement: Any = None
        self.node: Any = source.tree  # the innermost statement or operation under way
        self.handlers: list[object] = []  # the exception classes of each enclosing `try`
        self.loops: list[ActiveLoop] = []
        self.handling: BaseException | None = None  # the exception that a bare `raise` raises again
        self.receiver: object = None  # the first argument, for `super()`
        self.argument_sites: dict[str, Site] = {}

    def site(self, node: ast.AST) -> Site:
        return Site(self.source, node)

    @property
    def statement_key(self) -> int | None:
        return self.context ^ id(self.statement) if self.statement else None


def matches(error: BaseException, kinds: object) -> bool:
    if isinstance(kinds, tuple):
        return any(matches(error, kind) for kind in kinds)
    return isinstance(kinds, type) and isinstance(error, kinds)


def would_catch(error: BaseException) -> bool:
    return any(matches(error, kinds) for frame in ctx.frames() for kinds in frame.handlers)


def raise_if_caught(error: BaseException) -> None:
    if would_catch(error):
        raise Raised(error)


def fail(error: Exception) -> Unknown:
    """Plain Python failed. The program may expect that; if not, the walk goes on without it."""
    raise_if_caught(error)
    return ctx.unknown_because("raised", error=type(error).__name__)
