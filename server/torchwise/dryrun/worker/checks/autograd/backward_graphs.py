"""Losses that `backward()` cannot start from: they have no graph, or are not a single number."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING, Any

from torch import nn

from ...core import findings, syntax
from ...core.context import ctx, say
from ...core.findings import edit, fix
from ...core.sites import Json, Site
from ...core.tensor_info import TensorInfo
from ...overlays.events import is_graph_forced, loss_has_no_graph, loss_is_no_scalar
from ...overlays.pytorch import optimizers
from ...tensors import describe, names, origins
from ...tensors.events import backward_of_a_number
from ...tensors.facts import facts_of
from .. import advice
from ..advice import Advice, Fix
from ..api import scalar_use
from ..shape import losses

if TYPE_CHECKING:
    from ...core.call import Call


METHODS_THAT_CUT = ("detach", "detach_", "data", "item")


def _weights(facts: TensorInfo) -> list[Any]:
    """Of the layer that computed it."""
    is_layer = facts.layer is not None and facts.name not in ("weight", "move")
    return list(facts.layer.parameters()) if is_layer else []


def _is_cut(facts: TensorInfo) -> bool:
    if facts.requires_grad or facts.site is None:
        return False
    return any(each.requires_grad for each in (*facts.parents, *_weights(facts)))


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


def _explain_frozen(loss: TensorInfo) -> Advice:
    """Every weight that the loss depends on is frozen."""
    for facts in loss.ancestors():
        for weight in _weights(facts):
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
        if isinstance(part.node.value, ast.Name) and part.node.value.id != "self":
            code = f"{part.code}.requires_grad_(True)"
            thawed = edit("insert-before", optimizer.call.site, code)
            return fix(say("fix.thaw", name=part.code), thawed)
    return None


@loss_has_no_graph.answer
def report_cut(loss: Any, call: Call) -> None:
    facts = facts_of(loss)
    cut = find_cut(facts)
    causes, fixes = explain_cut(cut) if cut else _explain_frozen(facts)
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
    causes, fixes = explain_cut(taken)
    message = say("autograd.number")
    findings.error("graph-cut", message, raises=AttributeError, causes=causes, fixes=fixes)


@is_graph_forced.answer
def report_forced(loss: Any, leaves: list[Any]) -> bool:
    """`loss.requires_grad_()` silences the error above, and no weight gets a gradient."""
    if any(isinstance(each, nn.Parameter) or each.numel() > 1 for each in leaves):
        return False
    for forced in map(facts_of, leaves or [loss]):
        cut = find_cut(forced.parents[0]) if forced.name == "requires_grad_" else None
        if cut is None or forced.grad_guessed or forced.site is None:
            continue
        causes, fixes = explain_cut(cut)
        removal = _removal(forced.site)
        findings.report(
            "requires-grad-on-loss",
            "warning",
            say("autograd.forced"),
            site=forced.site,
            causes=causes,
            fixes=[fix(each["title"], *each["edits"], removal) for each in fixes if each],
        )
        return True
    return False


def _removal(forcing: Site) -> Json | None:
    """An edit that takes out `x.requires_grad_()` or `x.requires_grad = True`."""
    if not isinstance(forcing.node, ast.Call):
        return edit("delete-statement", forcing)
    owner, target = forcing.receiver, syntax.assigned_target(forcing)
    if owner is None or syntax.last_name(forcing.callee.node) != "requires_grad_":
        return None
    if syntax.is_whole_statement(forcing) or (target and target.code == owner.code):
        return edit("delete-statement", forcing)
    return edit("replace", forcing, owner.code)


@loss_is_no_scalar.answer
def report_many(loss: Any, call: Call) -> None:
    reason = scalar_use.unreduced_loss(loss)
    fixes = [advice.replace(say("fix.mean"), call.site_of(loss), "$0.mean()")]
    if reason and facts_of(loss).name in names.LOSSES:
        setting, _ = reason[0]
        title = say("fix.set", name="reduction", value='"mean"')
        fixes.insert(0, advice.replace(title, setting, '"mean"'))
    findings.error(
        "backward-non-scalar",
        say("autograd.many", name=origins.name_of(call, loss), shape=describe.shape(loss)),
        causes=[*reason, *origins.rank_cause(loss)],
        fixes=fixes,
    )
