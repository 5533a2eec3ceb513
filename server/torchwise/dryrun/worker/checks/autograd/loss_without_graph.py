"""`backward()` of a loss that no gradient can flow back from."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

import torch

from ...core import findings
from ...core.context import ctx, say
from ...core.findings import edit, fix
from ...core.tensor_info import TensorInfo
from ...overlays.events import loss_has_no_graph
from ...overlays.pytorch import optimizers
from ...tensors import names, origins
from ...tensors.events import backward_of_a_number
from ...tensors.facts import facts_of
from ..common import graph_cuts, losses, user_methods
from ..common.advice import Advice, Fix

if TYPE_CHECKING:
    from ...core.call import Call


def _explain_frozen(loss: TensorInfo) -> Advice:
    """Every weight that the loss depends on is frozen."""
    for facts in loss.ancestors():
        for weight in graph_cuts.weights(facts):
            switch = origins.nearest(facts_of(weight), "requires_grad_", limit=5)
            if switch is not None:
                return Advice([(switch.site, say("autograd.frozen-here"))], [_thaw()])
    return Advice([], [])


def _thaw() -> Fix:
    """An optimizer that was given `model.part.parameters()` says which part is meant to train."""
    for optimizer in ctx.state(optimizers.Optimizers).known.values():
        given = optimizer.call.sites.get(0)
        part = given.receiver if given and given.callee.code.endswith(".parameters") else None
        if part is None or not isinstance(part.node, ast.Attribute):
            continue
        model = part.at(part.node.value)
        if isinstance(model.node, ast.Name) and not user_methods.is_own_object(model):
            code = f"{part.code}.requires_grad_(True)"
            thawed = edit("insert-before", optimizer.call.site, code)
            return fix(say("fix.thaw", name=part.code), thawed)
    return None


@loss_has_no_graph.answer
def report_cut(loss: torch.Tensor, call: Call) -> None:
    facts = facts_of(loss)
    cut = graph_cuts.find_cut(facts)
    causes, fixes = graph_cuts.explain_cut(cut) if cut else _explain_frozen(facts)
    if facts.name in names.CLASS_LOSSES and facts.call:
        fixes.append(losses.use_raw_scores(facts.call))
    findings.error(
        "graph-cut",
        say("autograd.no-graph", name=origins.name_of(call, loss)),
        causes=causes or [(facts.site, say("autograd.computed-here"))],
        fixes=fixes,
    )


@backward_of_a_number.answer
def report_number(taken: TensorInfo, call: Call) -> None:
    """`loss.item().backward()`."""
    causes, fixes = graph_cuts.explain_cut(taken)
    message = say("autograd.number")
    findings.error("graph-cut", message, raises=AttributeError, causes=causes, fixes=fixes)
