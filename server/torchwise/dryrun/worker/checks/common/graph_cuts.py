"""Where a tensor's path to the gradients was cut, and how to restore it."""

from __future__ import annotations

import ast

import torch

from ...core.context import say
from ...core.tensor_info import TensorInfo
from . import advice
from .advice import Advice, Fix

METHODS_THAT_CUT = ("detach", "detach_", "data", "item")


def weights(facts: TensorInfo) -> list[torch.Tensor]:
    """Of the layer that computed it."""
    is_layer = facts.layer is not None and facts.name not in ("weight", "move")
    return list(facts.layer.parameters()) if is_layer else []


def _is_cut(facts: TensorInfo) -> bool:
    if facts.requires_grad or facts.site is None:
        return False
    return any(each.requires_grad for each in (*facts.parents, *weights(facts)))


def find_cut(loss: TensorInfo, limit: int = 2000) -> TensorInfo | None:
    """The operation nearest to the loss that was given a gradient path and did not pass it on."""
    return next(filter(_is_cut, loss.ancestors(limit)), None)


def explain_cut(cut: TensorInfo) -> Advice:
    if cut.grad_enabled:
        return Advice([(cut.site, say("autograd.cut-here", name=cut.name))], [_uncut(cut)])
    switch = cut.grad_switch, say("autograd.switched-off")
    return Advice([switch, (cut.site, say("autograd.computed-without"))], [])


def _uncut(cut: TensorInfo) -> Fix:
    site = cut.site
    if site and cut.name in METHODS_THAT_CUT:
        owner = site.at(site.node.value) if isinstance(site.node, ast.Attribute) else site.receiver
        if owner:
            return advice.replace(say("fix.remove-cut", name=cut.name), site, owner.code)
    if cut.name in ("tensor", "Variable") and cut.call and 0 in cut.call.sites:
        code = cut.call.sites[0].code
        if isinstance(cut.call.args[0], (list, tuple)):
            code = f"${{torch:stack}}({code})"
        return advice.replace(say("fix.keep-graph"), site, code)
    return None
