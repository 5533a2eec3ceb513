"""Calls of a tensor, a shape or a list of layers."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

import torch
from torch import nn

from ...core import findings
from ...core.context import ctx, say
from ...core.sites import Site
from ...interp.events import called_non_callable
from ...tensors import modules, shapes
from ..checkpoint import state_dict_as_model
from ..common import advice
from ..common.advice import Fix

if TYPE_CHECKING:
    from ...core.call import Call


@called_non_callable.listen
def _check(value: object, call: Call) -> None:
    callee = call.site.callee
    if state_dict_as_model.check(value, "__call__", callee):
        return
    is_layers = isinstance(value, (tuple, list)) and value and isinstance(value[0], nn.Module)
    if not is_layers and not isinstance(value, (torch.Tensor, shapes.Shape)):
        return
    if ctx.has_escaped(value):  # unknown code may have been asked whether it can be called
        return
    kind = "torch.Size" if isinstance(value, shapes.Shape) else type(value).__name__
    stored = _assignment_of(callee)
    findings.error(
        "argument-type",
        say("api.not-callable", name=callee.quote, kind=kind),
        raises=TypeError,
        causes=[(stored, say("cause.built-here"))],
        fixes=[_drop_comma(stored)] if stored else [],
    )


def _assignment_of(attribute: Site) -> Site | None:
    module = ctx.frame.receiver
    if isinstance(module, nn.Module) and isinstance(attribute.node, ast.Attribute):
        return modules.info(module).stores.get(attribute.node.attr)
    return None


def _drop_comma(assignment: Site) -> Fix:
    """`self.fc = nn.Linear(4, 2),` makes a tuple."""
    value = getattr(assignment.node, "value", None)
    if not isinstance(value, ast.Tuple) or len(value.elts) != 1:
        return None
    only = assignment.at(value.elts[0])
    return advice.replace(say("fix.drop-comma"), assignment.at(value), only.code)
