"""Edits that the message and the failing statement leave no doubt about."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from torchwise.check.sharing import is_shared
from torchwise.diagnoses import recipes
from torchwise.diagnoses.recipes import Recipe
from torchwise.explain.workspace import File
from torchwise.fixes import hole
from torchwise.fixes.from_recipes import unsafe_fix
from torchwise.model import Fix
from torchwise.rules.kit import argument
from torchwise.source.outline import Outline
from torchwise.source.parse import parse
from torchwise.source.text import Document
from torchwise.source.writes import is_result_written_to


@dataclass(frozen=True)
class _Site:
    document: Document
    outline: Outline
    line: int
    slots: dict[str, str]

    def nodes(self) -> Iterator[ast.expr]:
        """The expressions that touch the failing line."""
        for node in ast.walk(self.outline.tree):
            if isinstance(node, ast.expr) and node.lineno <= self.line <= (node.end_lineno or 0):
                yield node

    def call(self, name: str) -> ast.Call | None:
        """The one call on the line whose dotted name ends in `name`, a regular expression."""
        calls = [
            node
            for node in self.nodes()
            if isinstance(node, ast.Call) and re.search(rf"(?:^|\.){name}$", ast.unparse(node.func))
        ]
        return calls[0] if len(calls) == 1 else None

    def method(self, name: str) -> ast.Attribute | None:
        """The `x.name` of that call."""
        call = self.call(name)
        return call.func if call and isinstance(call.func, ast.Attribute) else None

    def fix(self, node: ast.AST | None, recipe: Recipe) -> Fix | None:
        return unsafe_fix(recipe, self.document.span(node)) if node else None


def for_failure(code: str, file: File, slots: dict[str, str]) -> tuple[Fix, ...]:
    if code not in _FIXERS:
        return ()
    document = Document(file.path, file.text)
    fix = _FIXERS[code](_Site(document, Outline(parse(document)), file.line, slots))
    return (fix,) if fix else ()


def _argument(call: ast.Call | None, position: int, name: str) -> ast.expr | None:
    return argument(call, name, position) if call else None


def _stack(site: _Site) -> Fix | None:
    return site.fix(site.method("cat"), recipes.stack())


def _reshape(site: _Site) -> Fix | None:
    call = site.call("view")
    if not call or is_result_written_to(site.outline, call):
        return None
    return site.fix(site.method("view"), recipes.reshape())


def _before_numpy(site: _Site) -> Fix | None:
    if not (method := site.method("numpy")):
        return None
    detach, to_cpu = (not _ends_with(method.value, each) for each in (".detach()", ".cpu()"))
    recipe = recipes.for_numpy(detach=detach, to_cpu=to_cpu)
    return site.fix(method.value, recipe) if detach or to_cpu else None


def _ends_with(tensor: ast.expr, call: str) -> bool:
    """Other calls without arguments may follow it."""
    return bool(re.search(re.escape(call) + r"(?:\.\w+\(\))*$", ast.unparse(tensor)))


def _indices(site: _Site) -> Fix | None:
    return site.fix(_argument(site.call(r"\w*[Ee]mb\w*"), 0, "input"), recipes.cast("int64"))


def _lengths(site: _Site) -> Fix | None:
    lengths = _argument(site.call("pack_padded_sequence"), 1, "lengths")
    return site.fix(lengths, recipes.lengths_to_cpu())


def _scalar_item(site: _Site) -> Fix | None:
    """Each `x.data[0]` of the line, if they are all of one `x`."""
    found = {}
    for node in site.nodes():
        match node:
            case ast.Subscript(ast.Attribute(tensor, "data"), ast.Constant(0)):
                found[site.document.span(node)] = tensor
    if len(set(map(ast.unparse, found.values()))) != 1:
        return None
    fixes = [unsafe_fix(recipes.item(hole(site.document.span(x))), at) for at, x in found.items()]
    return replace(fixes[0], edits=tuple(edit for each in fixes for edit in each.edits))


def _map_location(site: _Site) -> Fix | None:
    return site.fix(site.call(r"torch\.(?:jit\.)?load"), recipes.load_on_cpu())


def _state_dict(site: _Site) -> ast.expr | None:
    return _argument(site.call("load_state_dict"), 0, "state_dict")


def _nested_entry(site: _Site) -> Fix | None:
    key = site.slots.get("entry")
    return site.fix(_state_dict(site), recipes.take_entry(key)) if key else None


def _strip_prefix(site: _Site) -> Fix | None:
    prefix = site.slots.get("prefix")
    return site.fix(_state_dict(site), recipes.strip_prefix(prefix)) if prefix else None


def _in_features(site: _Site) -> Fix | None:
    """The `nn.Linear` that the line calls, if its size is written as plain arithmetic."""
    expected, actual = site.slots.get("expected"), site.slots.get("actual")
    if not expected or not actual or "layout" in site.slots:
        return None
    called = {ast.unparse(node.func) for node in site.nodes() if isinstance(node, ast.Call)}
    sizes = [
        size
        for node in ast.walk(_enclosing_class(site))
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) in called
        for layer in ast.walk(node.value)
        if isinstance(layer, ast.Call) and ast.unparse(layer.func).rpartition(".")[2] == "Linear"
        if (size := _argument(layer, 0, "in_features")) and str(_product(size)) == expected
    ]
    if len(sizes) != 1 or is_shared(site.document.path):
        return None
    return site.fix(sizes[0], recipes.resize("in_features", actual))


def _enclosing_class(site: _Site) -> ast.AST:
    classes = [
        node
        for node in ast.walk(site.outline.tree)
        if isinstance(node, ast.ClassDef) and node.lineno <= site.line <= (node.end_lineno or 0)
    ]
    return classes[-1] if classes else site.outline.tree


def _product(node: ast.expr) -> int:
    """Zero for anything but whole numbers multiplied together."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
        return _product(node.left) * _product(node.right)
    return node.value if isinstance(node, ast.Constant) and type(node.value) is int else 0


def _mean_before_backward(site: _Site) -> Fix | None:
    if not (call := site.call("backward")) or not isinstance(call.func, ast.Attribute) or call.args:
        return None
    return site.fix(call.func.value, recipes.mean())


_FIXERS: dict[str, Callable[[_Site], Fix | None]] = {
    "backward-non-scalar": _mean_before_backward,
    "cat-scalars": _stack,
    "checkpoint-device": _map_location,
    "embedding-index-dtype": _indices,
    "linear-input-size": _in_features,
    "numpy-from-gpu": _before_numpy,
    "numpy-requires-grad": _before_numpy,
    "pack-lengths-on-gpu": _lengths,
    "scalar-indexed": _scalar_item,
    "state-dict-nested": _nested_entry,
    "state-dict-prefix": _strip_prefix,
    "view-not-contiguous": _reshape,
}
