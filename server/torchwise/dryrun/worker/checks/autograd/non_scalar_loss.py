"""`backward()` of a loss that is not a single number."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch

from .....diagnoses import recipes
from ...core import findings
from ...core.context import say
from ...overlays.events import loss_is_no_scalar
from ...tensors import describe, names, origins
from ...tensors.facts import facts_of
from ..common import advice, losses

if TYPE_CHECKING:
    from ...core.call import Call


@loss_is_no_scalar.answer
def report_many(loss: torch.Tensor, call: Call) -> None:
    reason = losses.unreduced_loss(loss)
    fixes = [advice.at(call.site_of(loss), recipes.mean())]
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
