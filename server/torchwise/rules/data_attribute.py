"""`loss.data.numpy()`, where `.detach()` says the same and keeps autograd's checks."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from torchwise.rules.kit import File, Flag, hint, kinds, on_method, patterns, phrase, safe, unsafe
from torchwise.rules.kit.file import word_of

_READS = ("T.data.numpy()", "T.data.cpu().numpy()", "T.data.item()", "T.data.cpu().item()")
_PACKING = {"pack_sequence", "pack_padded_sequence", "PackedSequence"}


@on_method("legacy-data-attribute", {"numpy", "item"}, when={"data"})
def check(file: File, call: ast.Call, _: ast.Attribute) -> Iterator[Flag]:
    for pattern in _READS:
        # A dataset or a packed sequence has `.data` too, and no `.detach()`.
        if (found := patterns.match(file, pattern, call)) and _is_tensor(file, found.parts["T"]):
            tensor = found.parts["T"]
            data = file.parent(tensor) or call
            tail = "" if pattern.endswith("item()") else ".detach()"
            edit = file.edit("replace", data, file.hole(tensor) + tail)
            title = phrase("use", code=tail) if tail else phrase("remove", code=".data")
            fix = (safe if kinds.is_tensor(file, tensor, True) else unsafe)(title, edit)
            yield hint(data, phrase("data-attribute", tensor=file.quote(tensor)), fix)


def _is_tensor(file: File, node: ast.expr) -> bool:
    if kinds.is_tensor(file, node) or word_of(node) in ("grad", "weight", "bias"):
        return True
    if isinstance(node, ast.Call) and word_of(node.func) == "cpu":
        return True
    if not isinstance(node, ast.Name):
        return False
    receivers = (getattr(call.func, "value", call) for call in file.calls_named("backward"))
    scope = file.outline.scope(node)
    if any(word_of(each) == node.id and file.outline.scope(each) is scope for each in receivers):
        return True
    if not file.words.isdisjoint(_PACKING):
        return False
    made = kinds.origins(file, node)
    return all(isinstance(each, ast.Call) and kinds.is_module(file, each.func) for each in made)
