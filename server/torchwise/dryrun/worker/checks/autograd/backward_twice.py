"""A second backward pass through a graph that the first one freed."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import torch

from ...core import findings
from ...core.context import say
from ...core.findings import Cause, edit, fix
from ...core.sites import Site
from ...core.tensor_info import TensorInfo
from ...overlays.events import graph_was_freed
from ...overlays.pytorch import optimizers
from ...tensors import origins
from ...tensors.facts import facts_of, tensors_in
from ..common import advice
from ..common.advice import Advice, Fix

if TYPE_CHECKING:
    from ...core.call import Call
    from ...overlays.pytorch.backward import Pass


NOT_COMPUTED = ("move", "Parameter", "requires_grad_")


class Carried(NamedTuple):
    old: TensorInfo  # a tensor from before the last backward pass
    user: Call  # the first operation that used it since


@graph_was_freed.answer
def report_twice(loss: torch.Tensor, call: Call, earlier: Pass) -> None:
    """`earlier` freed part of this graph."""
    carried = _carried(loss, earlier)
    if earlier.call.site == call.site:
        message = say("autograd.twice-in-loop")
        causes, fixes = _from_last_round(carried) if carried else Advice([], [])
    else:
        message = say("autograd.twice")
        if earlier.updates == optimizers.updates():
            causes, fixes = Advice([], [_sum_losses(earlier, loss, call)])
        else:
            causes, fixes = _from_other_model(earlier, carried.old) if carried else Advice([], [])
        causes.append((earlier.call.site, say("autograd.freed-here")))
    findings.error("backward-twice", message, causes=causes, fixes=fixes)


def _carried(loss: torch.Tensor, earlier: Pass) -> Carried | None:
    seen, queue = set(), [facts_of(loss)]
    for facts in queue:
        for parent in facts.parents:
            is_old_result = parent.born <= earlier.steps and parent.requires_grad and parent.parents
            if is_old_result and parent.name not in NOT_COMPUTED and facts.call:
                return Carried(parent, facts.call)
            if not is_old_result and id(parent) not in seen:
                seen.add(id(parent))
                queue.append(parent)
    return None


def _arguments_holding(old: TensorInfo, calls: Iterable[Call]) -> Iterator[tuple[Site, object]]:
    for call in calls:
        for key, site in call.sites.items():
            value = origins.argument(call, key)
            if any(facts_of(each) is old for each in tensors_in(value)):
                yield site, value


def _from_last_round(carried: Carried) -> Advice:
    old, user = carried
    site, value = next(_arguments_holding(old, [*user.enclosing, user]), (None, None))
    causes: list[Cause] = [
        (site or user.site, say("autograd.carried")),
        (old.site, say("autograd.computed-here")),
    ]
    # Detaching a running total of losses would hide that it is the wrong loss, and what was made
    # before the loop must be made again.
    if site is None or not old.shape or not old.in_loop:
        return Advice(causes, [])
    is_tensor = isinstance(value, torch.Tensor)
    code = "$0.detach()" if is_tensor else "tuple(part.detach() for part in $0)"
    return Advice(causes, [advice.replace(say("fix.detach", name=site.quote), site, code)])


def _from_other_model(earlier: Pass, shared: TensorInfo) -> Advice:
    """One model's output went into another, whose optimizer has stepped since."""
    for facts in facts_of(earlier.loss).ancestors():
        if facts.call and any(each is shared for each in facts.parents):
            for site, value in _arguments_holding(shared, facts.call.enclosing):
                if isinstance(value, torch.Tensor):
                    title = say("fix.detach-here", name=site.quote)
                    detached = advice.replace(title, site, "$0.detach()")
                    return Advice([(site, say("autograd.reaches-back"))], [detached])
    return Advice([], [])


def _sum_losses(earlier: Pass, loss: torch.Tensor, call: Call) -> Fix:
    first, second = earlier.call.site_of(earlier.loss), call.site_of(loss)
    if not first or not second or first.code == second.code or first.source is not second.source:
        return None
    one, other = earlier.call.statement, call.statement
    are_bare = isinstance(one, ast.Expr) and isinstance(other, ast.Expr)
    if not are_bare or one.col_offset != other.col_offset:
        return None
    summed = edit("replace", second, f"{first.code} + $0")
    return fix(say("fix.sum-losses"), edit("delete-statement", earlier.call.site), summed)
