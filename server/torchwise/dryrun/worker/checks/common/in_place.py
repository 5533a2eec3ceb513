"""Fixes that turn a write in place into one that makes a new tensor."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from torch import nn

from ...core import syntax
from ...core.context import say
from ...core.findings import edit, fix
from ...core.sites import Site
from ...tensors import origins
from . import advice
from .advice import Fix

if TYPE_CHECKING:
    from ...core.call import Call


def out_of_place_fixes(call: Call, layer: nn.Module | None = None) -> list[Fix]:
    site, title = call.site, say("fix.out-of-place")
    setting = origins.setting_site(layer, "inplace") or call.sites.get("inplace")
    if setting:
        return [advice.replace(title, setting, "False")]
    if isinstance(site.node, ast.AugAssign):
        target = site.at(site.node.target)
        if isinstance(target.node, ast.Subscript):
            return [_clone_first(target, site)]
        return [fix(title, edit("replace-statement", site, _spelled_out(site)))]
    fixes = []
    if site.receiver and not isinstance(call.statement, ast.Expr):
        plain = site.callee.node.attr.rstrip("_")
        if hasattr(call.args[0], plain):
            fixes.append(fix(title, edit("rename", site.callee, name=plain)))
    return [*fixes, _clone_first(site.receiver or site, site)]


def _spelled_out(augmented: Site) -> str:
    """`x = x + y` for `x += y`."""
    node = augmented.node
    _, symbol, _ = ast.unparse(ast.BinOp(ast.Name("a"), node.op, ast.Name("b"))).split()
    name = augmented.at(node.target).code
    return f"{name} = {name} {symbol} {syntax.as_operand(augmented.at(node.value))}"


def _clone_first(target: Site, write: Site) -> Fix:
    while isinstance(target.node, ast.Subscript):
        target = target.at(target.node.value)
    if not isinstance(target.node, (ast.Name, ast.Attribute)):
        return None
    copied = edit("insert-before", write, f"{target.code} = {target.code}.clone()")
    return fix(say("fix.clone", name=target.code), copied)
