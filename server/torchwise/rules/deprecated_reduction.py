"""A loss that is given `size_average` or `reduce` in place of `reduction`."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from torchwise.model import Fix
from torchwise.rules.kit import (
    File,
    Flag,
    argument,
    constant,
    hint,
    is_spread,
    on_word,
    phrase,
    safe,
    unsafe,
)

_OLD = ("size_average", "reduce")


@on_word("deprecated-reduction", _OLD, when={"torch", "nn", "F"})
def check(file: File, node: ast.AST) -> Iterator[Flag]:
    call = file.parent(node)
    if not (isinstance(node, ast.keyword) and isinstance(call, ast.Call)):
        return
    first = next(keyword for keyword in call.keywords if keyword.arg in _OLD)
    from_torch = any(name.startswith("torch.nn.") for name in file.names.meanings(call.func))
    if node is first and from_torch and file.versions.has((1, 0)):
        yield hint(node, phrase("reduction"), _fix(file, call))


def _fix(file: File, call: ast.Call) -> Fix | None:
    given = {name: constant(value) for name in _OLD if (value := argument(call, name))}
    if is_spread(call) or ... in given.values() or _may_give_one_by_position(file, call):
        return None
    edits = [file.edit("remove-argument", call, name=name) for name in given]
    average, reduce = (given.get(name) is None or given[name] for name in _OLD)
    reduction = "none" if not reduce else "mean" if average else "sum"
    overrides = any(value is not None for value in given.values())
    is_plain = constant(argument(call, "reduction") or ast.Constant(None)) is not ...
    offer = safe if file.meaning(call.func) and is_plain else unsafe
    if overrides and (reduction != "mean" or argument(call, "reduction")):
        edits.append(file.edit("set-argument", call, f'"{reduction}"', "reduction"))
        return offer(phrase("use", code=f'reduction="{reduction}"'), *edits)
    return offer(phrase("remove", code=", ".join(given)), *edits)


def _may_give_one_by_position(file: File, call: ast.Call) -> bool:
    """As the `False` of `MSELoss(False, reduce=True)`."""
    operands = 2 if ".functional." in file.meaning(call.func) else 0
    return argument(call, "size_average") is None and len(call.args) > operands
