"""Edits that the message and the failing statement leave no doubt about."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from torchwise.check.sharing import is_shared
from torchwise.explain.workspace import File
from torchwise.fixes import hole
from torchwise.model import Edit, Fix, Phrase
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

    def replaced(self, node: ast.AST, code: str, title: str, **values: str) -> Fix:
        return _fix(title, Edit("replace", self.document.span(node), code), **values)


def for_failure(code: str, file: File, slots: dict[str, str]) -> tuple[Fix, ...]:
    if code not in _FIXERS:
        return ()
    document = Document(file.path, file.text)
    fix = _FIXERS[code](_Site(document, Outline(parse(document)), file.line, slots))
    return (fix,) if fix else ()


def _fix(title: str, edit: Edit, **values: str) -> Fix:
    return Fix(Phrase(f"explain.fix-{title}", values), safe=False, edits=(edit,))


def _argument(call: ast.Call | None, position: int, name: str) -> ast.expr | None:
    return argument(call, name, position) if call else None


def _renamed(old: str, new: str) -> Callable[[_Site], Fix | None]:
    def fixer(site: _Site) -> Fix | None:
        if not (call := site.call(old)) or not isinstance(call.func, ast.Attribute):
            return None
        return _fix("rename", Edit("rename", site.document.span(call.func), name=new), name=new)

    return fixer


def _reshape(site: _Site) -> Fix | None:
    """A write into the copy that `reshape` makes would be lost."""
    call = site.call("view")
    is_lost = call and is_result_written_to(site.outline, call)
    return None if is_lost else _renamed("view", "reshape")(site)


def _before_numpy(site: _Site) -> Fix | None:
    if not (call := site.call("numpy")) or not isinstance(call.func, ast.Attribute):
        return None
    tensor = call.func.value
    calls = "".join(each for each in (".detach()", ".cpu()") if not _ends_with(tensor, each))
    return site.replaced(tensor, f"$0{calls}", "append", call=calls) if calls else None


def _ends_with(tensor: ast.expr, call: str) -> bool:
    """Other calls without arguments may follow it."""
    return bool(re.search(re.escape(call) + r"(?:\.\w+\(\))*$", ast.unparse(tensor)))


def _appended(function: str, position: int, name: str, call: str) -> Callable[[_Site], Fix | None]:
    def fixer(site: _Site) -> Fix | None:
        given = _argument(site.call(function), position, name)
        return site.replaced(given, f"$0{call}", "append", call=call) if given else None

    return fixer


def _scalar_item(site: _Site) -> Fix | None:
    """Each `x.data[0]` of the line, if they are all of one `x`."""
    found = {}
    for node in site.nodes():
        match node:
            case ast.Subscript(ast.Attribute(tensor, "data"), ast.Constant(0)):
                found[site.document.span(node)] = tensor
    if len(set(map(ast.unparse, found.values()))) != 1:
        return None
    codes = {span: f"{hole(site.document.span(each))}.item()" for span, each in found.items()}
    edits = tuple(Edit("replace", span, code) for span, code in codes.items())
    return Fix(Phrase("explain.fix-item"), safe=False, edits=edits)


def _map_location(site: _Site) -> Fix | None:
    if not (call := site.call(r"torch\.(?:jit\.)?load")):
        return None
    span = site.document.span(call)
    return _fix("map-location", Edit("set-argument", span, '"cpu"', "map_location", 1))


def _nested_entry(site: _Site) -> Fix | None:
    state = _argument(site.call("load_state_dict"), 0, "state_dict")
    if not state or not (key := site.slots.get("entry")):
        return None
    return site.replaced(state, f'$0["{key}"]', "entry", key=key)


def _strip_prefix(site: _Site) -> Fix | None:
    state = _argument(site.call("load_state_dict"), 0, "state_dict")
    if not state or not (prefix := site.slots.get("prefix")):
        return None
    code = f'{{key.removeprefix("{prefix}"): value for key, value in $0.items()}}'
    return site.replaced(state, code, "prefix", prefix=prefix)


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
    return site.replaced(sizes[0], actual, "in-features", size=actual)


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
    return site.replaced(call.func.value, "$0.mean()", "append", call=".mean()")


_FIXERS: dict[str, Callable[[_Site], Fix | None]] = {
    "backward-non-scalar": _mean_before_backward,
    "cat-scalars": _renamed("cat", "stack"),
    "checkpoint-device": _map_location,
    "embedding-index-dtype": _appended(r"\w*[Ee]mb\w*", 0, "input", ".long()"),
    "linear-input-size": _in_features,
    "numpy-from-gpu": _before_numpy,
    "numpy-requires-grad": _before_numpy,
    "pack-lengths-on-gpu": _appended("pack_padded_sequence", 1, "lengths", ".cpu()"),
    "scalar-indexed": _scalar_item,
    "state-dict-nested": _nested_entry,
    "state-dict-prefix": _strip_prefix,
    "view-not-contiguous": _reshape,
}
