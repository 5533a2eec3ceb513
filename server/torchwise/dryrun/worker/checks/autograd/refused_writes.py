"""Writes in place that autograd refuses at once: into a leaf, or into one of several views."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

import torch
from torch import nn

from ...core import findings, syntax
from ...core.context import ctx, say
from ...core.findings import edit, fix
from ...tensors import modules, origins
from ...tensors.facts import facts_of, tensors_in
from ...tensors.hooks import on_op_error
from ..common import in_place
from ..common.advice import Fix

if TYPE_CHECKING:
    from ...core.call import Call


@on_op_error("*")
def _write_into_leaf(call: Call, error: Exception) -> bool:
    if "leaf Variable that requires grad" not in str(error):
        return False
    target = call.args[0]
    leaf = target if target._base is None else target._base
    if not facts_of(leaf).grad_guessed:
        is_update = _sets_weight(call, leaf) and not modules.stack()
        findings.error(
            "inplace-on-leaf",
            say("autograd.leaf", name=origins.name_of(call, target)),
            causes=[(facts_of(leaf).site, say("autograd.leaf-here"))],
            fixes=[_under_no_grad()] if is_update else in_place.out_of_place_fixes(call),
            once=(ctx.frame.function, ctx.frame.context),
        )
    return True


def _sets_weight(call: Call, leaf: torch.Tensor) -> bool:
    """As opposed to collecting results, whose graph `no_grad` would drop."""
    return isinstance(leaf, nn.Parameter) or not any(
        facts_of(each).name == "weight" or (each.requires_grad and each is not leaf)
        for each in tensors_in(call.args[1:])
    )


def _under_no_grad() -> Fix:
    """Takes in the statements right after this one that write in the same way."""
    first = ctx.frame.site(ctx.frame.statement)
    block, last = syntax.block(first), first.node
    for node in block[block.index(last) + 1 :] if block else ():
        if type(node) is not type(first.node) or not _writes_in_place(node):
            break
        last = node
    wrapped = edit("wrap", syntax.stretch(first, last), "with ${torch:no_grad}():")
    return fix(say("fix.no-grad"), wrapped)


def _writes_in_place(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Assign):
        return isinstance(statement.targets[0], ast.Subscript)
    return isinstance(statement, ast.AugAssign)


@on_op_error("*")
def _write_into_shared_view(call: Call, error: Exception) -> bool:
    if "is a view and is being modified inplace" not in str(error):
        return False
    facts = facts_of(call.args[0])
    if facts.name in ("chunk", "split", "unbind"):
        findings.error(
            "inplace-on-view",
            say("autograd.shared-view", name=origins.name_of(call, call.args[0]), maker=facts.name),
            causes=[(facts.site, say("autograd.computed-here"))],
            fixes=in_place.out_of_place_fixes(call),
        )
    return True
