"""`Variable(x)`, which since torch 0.4 is no more than `x.detach()`."""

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
    kinds,
    on_call,
    patterns,
    phrase,
    safe,
    unsafe,
)

VARIABLE = ("torch.autograd.Variable", "torch.autograd.variable.Variable")


@on_call("deprecated-variable", VARIABLE)
def check(file: File, call: ast.Call, _: str) -> Iterator[Flag]:
    volatile = argument(call, "volatile", 2)
    if file.versions.has((0, 4)) and (volatile is None or constant(volatile) is False):
        yield hint(call, phrase("variable"), *_fixes(file, call))


def _fixes(file: File, call: ast.Call) -> list[Fix]:
    data, gradient = argument(call, "data", 0), argument(call, "requires_grad", 1)
    if data is None or is_spread(call) or constant(data) is None:
        return []
    tensor, is_new = file.hole(data), kinds.is_new(file, data)
    offer = safe if kinds.is_never_none(file, data) else unsafe  # `Variable(None)` is empty
    if gradient is not None and constant(gradient) is not False:
        wanted = "" if constant(gradient) is True else file.hole(gradient)
        offer = offer if constant(gradient) is True else unsafe  # it may be None, or a number
        code = f"{tensor}{'' if is_new else '.detach()'}.requires_grad_({wanted})"
        return [offer(phrase("use", code=".requires_grad_()"), file.edit("replace", call, code))]
    removal, plain = phrase("remove", code="Variable"), file.edit("replace", call, tensor)
    if is_new:
        return [safe(removal, plain)]
    # Programs rely on the cut, as with a recurrent state carried from batch to batch.
    detach = offer(
        phrase("use", code=".detach()"), file.edit("replace", call, f"{tensor}.detach()")
    )
    if not kinds.is_outside_any_graph(file, data):
        return [detach]
    statement = file.outline.statement(call)
    idle = _only_rewraps(file, statement)
    return [unsafe(removal, file.edit("delete-statement", statement) if idle else plain), detach]


def _only_rewraps(file: File, statement: ast.stmt) -> bool:
    """`x, y = Variable(x), Variable(y)`, of which nothing would be left."""
    if not (isinstance(statement, ast.Assign) and len(statement.targets) == 1):
        return False
    targets, values = (
        getattr(each, "elts", [each]) for each in (*statement.targets, statement.value)
    )
    return len(targets) == len(values) and all(
        (found := patterns.match(file, "torch.autograd.Variable(X)", value))
        and isinstance(target, ast.Name)
        and ast.unparse(found.parts["X"]) == target.id
        and kinds.is_outside_any_graph(file, found.parts["X"])
        for target, value in zip(targets, values, strict=True)
    )
