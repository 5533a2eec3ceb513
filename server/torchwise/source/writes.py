"""Whether the value of an expression is changed in place, as far as one file shows."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from torchwise.source.outline import Outline


def is_written_to(outline: Outline, uses: Iterable[ast.AST]) -> bool:
    """As `x` is by `x[mask] = y`, `x[0].copy_(y)`, `x += y` and `nn.init.zeros_(x)`."""
    for use in uses:
        above = outline.parent(use)
        while isinstance(above, ast.Subscript) and above.value is use:
            if isinstance(above.ctx, ast.Store):
                return True
            use, above = above, outline.parent(above)
        if isinstance(above, ast.Call) and above.args[:1] == [use]:
            above = above.func
        is_augmented = isinstance(above, ast.AugAssign) and above.target is use
        if is_augmented or (isinstance(above, ast.Attribute) and above.attr.endswith("_")):
            return True
    return False


def is_result_written_to(outline: Outline, call: ast.Call) -> bool:
    """Directly, or through the variable that it is assigned to."""
    above, scope = outline.parent(call), outline.scope(call)
    names = {ast.unparse(each) for each in above.targets} if isinstance(above, ast.Assign) else ()
    variables = (each for each in ast.walk(scope) if isinstance(each, (ast.Name, ast.Attribute)))
    return is_written_to(outline, [call, *(x for x in variables if ast.unparse(x) in names)])
