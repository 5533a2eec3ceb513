"""Finds the user's call behind a warning that names only the file of torch's loss."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable
from typing import NamedTuple

from torchwise.lsp.stacks import Line
from torchwise.model import Location
from torchwise.source.parse import parse
from torchwise.source.text import Document

_FUNCTIONAL = re.compile(r"\bF\.(\w+)\(")


class Uses(NamedTuple):
    made: list[Line]
    called: list[Line]


def uses(frame: Location, documents: Iterable[Document]) -> Uses:
    """Of the module whose `forward` the frame quotes: `F.mse_loss(...)` is in `MSELoss`."""
    if not (quoted := _FUNCTIONAL.search(frame.source)):
        return Uses([], [])
    stem = quoted[1].replace("_", "").removesuffix("loss")
    nodes = [(each, node) for each in documents for node in ast.walk(parse(each).tree)]

    def makes(node: ast.AST | None) -> bool:
        name = _last_name(node.func) if isinstance(node, ast.Call) else ""
        return name[:1].isupper() and name.lower().removesuffix("loss") == stem

    def holds(value: ast.expr | None) -> bool:
        """Also `nn.MSELoss().to(device)`, and either side of a conditional."""
        if isinstance(value, ast.IfExp):
            return holds(value.body) or holds(value.orelse)
        method = value.func if isinstance(value, ast.Call) else None
        return makes(value) or (isinstance(method, ast.Attribute) and makes(method.value))

    assigned = (x for _, x in nodes if isinstance(x, ast.Assign) and holds(x.value))
    names = {_last_name(target) for each in assigned for target in each.targets} - {""}
    calls = [(each, node) for each, node in nodes if isinstance(node, ast.Call)]
    return Uses(
        [Line(each, call.lineno) for each, call in calls if makes(call)],
        [
            Line(each, call.lineno)
            for each, call in calls
            if makes(call.func) or _last_name(call.func) in names
        ],
    )


def _last_name(node: ast.expr) -> str:
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")
