"""`torch.tensor(t)` of what is a tensor already: it copies, cuts the graph and warns."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from torchwise.model import Fix
from torchwise.rules.kit import (
    File,
    Flag,
    constant,
    hint,
    is_spread,
    kinds,
    on_call,
    phrase,
    unsafe,
)


@on_call("tensor-from-tensor", {"torch.tensor"})
def check(file: File, call: ast.Call, _: str) -> Iterator[Flag]:
    if len(call.args) == 1 and kinds.is_tensor(file, call.args[0]):
        message = phrase("tensor-from-tensor", tensor=file.quote(call.args[0]))
        yield hint(call, message, _fix(file, call))


def _fix(file: File, call: ast.Call) -> Fix | None:
    options = {keyword.arg: keyword.value for keyword in call.keywords}
    gradient = options.pop("requires_grad", None)
    if is_spread(call) or not options.keys() <= {"dtype", "device"}:
        return None
    code = f"{file.hole(call.args[0])}.detach().clone()"
    if options:
        code += f".to({', '.join(f'{name}={file.hole(value)}' for name, value in options.items())})"
    if gradient is not None and constant(gradient) is not False:
        code += f".requires_grad_({'' if constant(gradient) is True else file.hole(gradient)})"
    # Unlike `clone`, `torch.tensor` obeys a default device, which any file may set.
    return unsafe(phrase("use", code=".detach().clone()"), file.edit("replace", call, code))
