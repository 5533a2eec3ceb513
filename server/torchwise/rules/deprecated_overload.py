"""`x.add_(0.1, y)` and its kin, with the factor first, as hand-written optimizers have it."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from torchwise.rules.kit import File, Flag, hint, kinds, on_method, patterns, phrase, safe, unsafe

_REWRITES = {
    "add_": ("f(A, X)", "$F($X, alpha=$A)"),
    "sub_": ("f(A, X)", "$F($X, alpha=$A)"),
    "addcmul_": ("f(V, X, Y)", "$F($X, $Y, value=$V)"),
    "addcdiv_": ("f(V, X, Y)", "$F($X, $Y, value=$V)"),
    "addmm_": ("f(B, A, X, Y)", "$F($X, $Y, beta=$B, alpha=$A)"),
}
_EFFECTS = (ast.Call, ast.NamedExpr, ast.Await, ast.Yield)


@on_method("deprecated-overload", _REWRITES, when={"torch"})
def check(file: File, call: ast.Call, method: ast.Attribute) -> Iterator[Flag]:
    pattern, replacement = _REWRITES[method.attr]
    found = patterns.match(file, pattern, call, method)
    is_tensor = kinds.is_tensor(file, method.value, True)
    is_own = any(each.name == method.attr for each in file.outline.of_kind(ast.FunctionDef))
    if (
        found
        and file.versions.has((1, 5))
        and not file.meaning(method)
        and (is_tensor or not is_own)
    ):
        shown = found.preview(replacement.replace("$F", method.attr))
        edit = found.edit(replacement.replace("$F", file.hole(method)))
        # The arguments change places, and with them the order of their effects.
        acting = [each for each in call.args if any(type(x) in _EFFECTS for x in ast.walk(each))]
        fix = (safe if is_tensor and len(acting) < 2 else unsafe)(phrase("use", code=shown), edit)
        yield hint(call, phrase("overload", method=method.attr), fix)
