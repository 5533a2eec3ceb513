"""Results that are thrown away, as if the method had worked in place."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

import torch

from ...core import findings, syntax
from ...core.context import ctx, say
from ...core.events import program_ended
from ...core.findings import edit, fix
from ...core.registry import words
from ...core.sites import Site
from ...interp import expressions, imports
from ...interp.events import value_discarded
from ...tensors.events import operation_done
from ...tensors.facts import facts_of
from ..common.advice import Advice, Fix

if TYPE_CHECKING:
    from ...core.call import Call


MISTAKEN_FOR_IN_PLACE = words(
    """to cuda cpu float double half long int type type_as view reshape squeeze unsqueeze flatten
    permute transpose detach clamp clip masked_fill add sub mul div scatter contiguous"""
)
RESHAPING = ("view", "reshape", "squeeze", "unsqueeze", "flatten", "permute", "transpose")


class Discards:
    def __init__(self) -> None:
        self.has_any = False
        self.unexplained: dict[Site, None] = {}  # the original was used afterwards
        self.explained: set[Site] = set()


@value_discarded.listen
def _note(value: object, site: Site) -> None:
    facts = facts_of(value) if isinstance(value, torch.Tensor) else None
    if facts and facts.site == site and facts.name in MISTAKEN_FOR_IN_PLACE and facts.parents:
        is_in_cell = site.source.path.endswith(".ipynb") and ctx.frame.function is None
        is_for_display = is_in_cell and facts.name not in ("to", "cuda")
        if _is_variable(_owner(site)) and not is_for_display:
            facts.parents[0].discarded = facts
            ctx.state(Discards).has_any = True


@operation_done.listen
def _note_use(call: Call, result: object) -> None:
    discards = ctx.state(Discards)
    if not discards.has_any or not isinstance(result, torch.Tensor):
        return
    if syntax.is_whole_statement(call.site):
        return  # several bare calls in a row show results, or time them
    for parent in facts_of(result).parents:
        if parent.discarded and parent.discarded.site:
            discards.unexplained[parent.discarded.site] = None


@program_ended.listen
def _warn() -> None:
    discards = ctx.state(Discards)
    failed = [each.data["span"] for each in ctx.state(findings.Findings).found]
    for site in discards.unexplained:
        if site in discards.explained or site.span in failed:
            continue
        message, fixes = say("device.discarded", code=site.quote), [_keep_result(site)]
        findings.report("discarded-result", "warning", message, site=site, fixes=fixes)


def _owner(site: Site) -> Site | None:
    """The `x` of `x.method().method()`."""
    while site.receiver:
        site = site.receiver
    is_target = isinstance(site.node, (ast.Name, ast.Attribute, ast.Subscript))
    return site if is_target else None


def _is_variable(owner: Site | None) -> bool:
    """As opposed to the `torch` of `torch.add(x, y)`."""
    found = owner and expressions.look_up(ctx.frame.scope, owner.code)
    return owner is not None and not isinstance(found, imports.Module)


def _keep_result(site: Site) -> Fix:
    owner = _owner(site)
    assert owner
    kept = edit("replace-statement", site, f"{owner.code} = {site.code}")
    return fix(say("fix.assign", name=owner.quote), kept)


def claim(tensor: torch.Tensor, names: tuple[str, ...]) -> Advice:
    """A thrown-away call with one of these names explains a fault, and then needs no warning."""
    for facts in facts_of(tensor).ancestors(40):
        dropped = facts.discarded
        if dropped is not None and dropped.site is not None and dropped.name in names:
            ctx.state(Discards).explained.add(dropped.site)
            cause = dropped.site, say("device.result-dropped")
            return Advice([cause], [_keep_result(dropped.site)])
    return Advice([], [])
