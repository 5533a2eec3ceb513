"""`torch.Tensor(...)`, which reads its argument as sizes or as values depending on its type."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from torchwise.model import Fix
from torchwise.rules.kit import File, Flag, constant, hint, on_call, phrase, unsafe

_ON_THE_GPU = {
    "Float": "float32", "Double": "float64", "Half": "float16", "Long": "int64", "Int": "int32",
    "Byte": "uint8", "Bool": "bool",
}  # fmt: skip
_DTYPES = {f"torch.cuda.{kind}Tensor": dtype for kind, dtype in _ON_THE_GPU.items()}
_CHANGES_DEFAULTS = {"set_default_dtype", "set_default_tensor_type", "set_default_device"}


@on_call("legacy-tensor-constructor", {"torch.Tensor", *_DTYPES})
def check(file: File, call: ast.Call, name: str) -> Iterator[Flag]:
    yield hint(call, phrase("legacy-constructor", name=name), _fix(file, call, _DTYPES.get(name)))


def _fix(file: File, call: ast.Call, dtype: str | None) -> Fix | None:
    if call.keywords or not call.args or _CHANGES_DEFAULTS & file.words:
        return None
    first, options = call.args[0], {}
    if len(call.args) > 1 or type(constant(first)) is int:
        function = "empty"
    elif isinstance(first, (ast.List, ast.ListComp)):
        function = "tensor"
        if not _holds_a_float(first):
            options["dtype"] = "${torch:float32}"
    else:
        return None  # a size, a list, an array or a tensor: each needs another function
    if dtype:
        options = {"dtype": f"${{torch:{dtype}}}", "device": '"cuda"'}
    added = (file.edit("set-argument", call, value, name) for name, value in options.items())
    renamed = file.edit("replace", call.func, f"${{torch:{function}}}")
    # The two read the default dtype and device differently, and any file may set those.
    return unsafe(phrase("use", code=f"torch.{function}"), renamed, *added)


def _holds_a_float(node: ast.expr) -> bool:
    """Literal numbers alone, a float among them, need no dtype."""
    parts = [each for each in ast.walk(node) if isinstance(each, ast.expr)]
    literal = all(isinstance(each, (ast.List, ast.UnaryOp, ast.Constant)) for each in parts)
    return literal and any(type(constant(each)) is float for each in parts)
