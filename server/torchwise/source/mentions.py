"""Where a paused program's variables are shown: `x` had other shapes on earlier lines."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from torchwise.source.outline import SCOPES, Outline, first_line
from torchwise.source.parse import UNKNOWN, parse
from torchwise.source.text import Document


def last_mentions(document: Document, line: int) -> dict[str, int]:
    """For each name and `self.name` in the scope of `line`, its last line down to that one."""
    outline = Outline(parse(document))
    around = [
        scope
        for scope in outline.of_kind(*SCOPES)
        if first_line(scope.body[0]) <= line <= scope.end_lineno
    ]
    scope = around[-1] if around else outline.tree
    found = [
        mention
        for statement in outline.members[scope]
        if not isinstance(statement, SCOPES)
        for mention in _mentions(outline.parts(statement))
    ]
    if parameters := getattr(scope, "args", None):
        found += [(each.lineno, each.arg) for each in ast.walk(parameters) if type(each) is ast.arg]
    return {name: at for at, name in sorted(found) if at <= line and name != UNKNOWN}


def _mentions(nodes: list[ast.AST]) -> Iterator[tuple[int, str]]:
    for node in nodes:
        match node:
            case ast.Name(name):
                yield node.lineno, name
            case ast.Attribute(ast.Name("self"), name):
                yield node.lineno, f"self.{name}"
