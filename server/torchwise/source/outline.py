"""Ways around a syntax tree that visit only the statements asked about."""

from __future__ import annotations

import ast
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import cache, cached_property, lru_cache
from typing import Any

from torchwise.source.parse import Parsed

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
SCOPES = (*FUNCTIONS, ast.ClassDef)
LOOPS = (ast.For, ast.AsyncFor, ast.While)
_BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")
_CLAUSES = (ast.stmt, ast.ExceptHandler, ast.match_case)
_NO_NODES = {"ctx", "op", "ops", "id", "attr", "kind", "type_comment"}


def _blocks_of(kind: type[ast.AST]) -> tuple[str, ...]:
    nests = issubclass(kind, (*_CLAUSES, ast.Module))
    return tuple(name for name in _BLOCKS if nests and name in kind._fields)


def _others_of(kind: type[ast.AST]) -> tuple[str, ...]:
    """The fields that may hold nodes, but no block."""
    names = () if kind is ast.Constant else kind._fields
    return tuple(name for name in names if name not in (*_blocks_of(kind), *_NO_NODES))


_Fields = Callable[[type], tuple[str, ...]]
_block_fields: _Fields = cache(_blocks_of)
_other_fields: _Fields = cache(_others_of)


def first_line(statement: Any) -> int:
    if type(statement) is ast.match_case:
        return statement.pattern.lineno
    decorators = getattr(statement, "decorator_list", None)
    return decorators[0].lineno if decorators else statement.lineno


class Outline:
    """Here `except` and `case` clauses count as statements. Nothing recurses."""

    def __init__(self, parsed: Parsed) -> None:
        self.tree = tree = parsed.tree
        self._document = parsed.document
        self.statements: list[ast.AST] = []  # in the order of the source
        self.members: dict[ast.AST, list[ast.AST]] = {tree: []}  # a scope's own statements
        self._parents: dict[ast.AST, ast.AST] = {}
        self._parts: dict[ast.AST, list[ast.AST]] = {}
        pending: list[tuple[ast.AST, list[ast.AST]]] = [(tree, [])]
        while pending:
            node, members = pending.pop()
            members.append(node)
            self.statements.append(node)
            if fields := _block_fields(type(node)):
                if node is tree or isinstance(node, SCOPES):
                    members = self.members[node] = []
                for field in reversed(fields):
                    for child in reversed(getattr(node, field)):
                        self._parents[child] = node
                        pending.append((child, members))
        del self.statements[0]

    def of_kind(self, *kinds: type) -> list[Any]:
        return [each for each in self.statements if type(each) in kinds]

    @cached_property
    def with_walrus(self) -> set[ast.AST]:
        """The statements that may hold `:=`."""
        marks = re.finditer(":=", self._document.text)
        lines = (self._document.position(mark.start())[0] for mark in marks)
        return {each for line in lines for each in self.statements_on(line)}

    def statements_on(self, line: int) -> list[ast.AST]:
        """Those whose own text, without their blocks, may be on a line."""
        end = start = bisect_right(self.statements, line, key=first_line)
        while start > 0 and first_line(self.statements[start - 1]) == line:
            start -= 1
        if start > 0:
            earlier = self.statements[start - 1]
            if getattr(earlier, "end_lineno", line) >= line:
                start -= 1
        return self.statements[start:end]

    def parts(self, statement: ast.AST) -> list[ast.AST]:
        """Every node of a statement that is not in one of its blocks, parents first."""
        if statement in self._parts:
            return self._parts[statement]
        found, parents = [statement], self._parents
        for node in found:
            for field in _other_fields(type(node)):
                value = getattr(node, field, None)
                for child in value if type(value) is list else (value,):
                    if isinstance(child, ast.AST):
                        parents[child] = node
                        found.append(child)
        self._parts[statement] = found
        return found

    def walk(self, statement: ast.AST) -> Iterator[ast.AST]:
        """Like `ast.walk`, statement by statement in the order of the source."""
        pending = [statement]
        while pending:
            node = pending.pop()
            yield from self.parts(node)
            for field in reversed(_block_fields(type(node))):
                pending += reversed(getattr(node, field))

    def parent(self, node: ast.AST) -> ast.AST | None:
        if node not in self._parents and hasattr(node, "lineno"):
            for statement in self.statements_on(node.lineno):
                self.parts(statement)
        return self._parents.get(node)

    def ancestors(self, node: ast.AST) -> Iterator[tuple[ast.AST, ast.AST]]:
        """Each node above, innermost first, with its child on the way there."""
        while (parent := self.parent(node)) is not None:
            yield parent, node
            node = parent

    def statement(self, node: ast.AST) -> ast.stmt:
        if isinstance(node, ast.stmt):
            return node
        return next(above for above, _ in self.ancestors(node) if isinstance(above, ast.stmt))

    def block(self, statement: ast.AST) -> list[ast.stmt]:
        """The statement and its siblings."""
        parent = self._parents[statement]
        blocks = (getattr(parent, field) for field in _block_fields(type(parent)))
        return next(block for block in blocks if statement in block)

    def scope(self, node: ast.AST) -> ast.AST:
        """The function, class or module in whose body a node stands."""
        for above, child in self.ancestors(node):
            if isinstance(above, SCOPES) and isinstance(child, ast.stmt):
                return above
        return self.tree


@lru_cache(maxsize=2)
def outline_of(parsed: Parsed) -> Outline:
    """The rules and the inventory of a file share one."""
    return Outline(parsed)
