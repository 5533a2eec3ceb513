"""`requires_grad` is set on a loss, which hides that its graph is cut."""

from __future__ import annotations

import ast

import torch
from torch import nn

from ...core import findings, syntax
from ...core.context import say
from ...core.findings import edit, fix
from ...core.sites import Json, Site
from ...overlays.events import is_graph_forced
from ...tensors.facts import facts_of
from ..common import graph_cuts


@is_graph_forced.answer
def report_forced(loss: torch.Tensor, leaves: list[torch.Tensor]) -> bool:
    """`loss.requires_grad_()` silences the error above, and no weight gets a gradient."""
    if any(isinstance(each, nn.Parameter) or each.numel() > 1 for each in leaves):
        return False
    for forced in map(facts_of, leaves or [loss]):
        cut = graph_cuts.find_cut(forced.parents[0]) if forced.name == "requires_grad_" else None
        if cut is None or forced.grad_guessed or forced.site is None:
            continue
        causes, fixes = graph_cuts.explain_cut(cut)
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
