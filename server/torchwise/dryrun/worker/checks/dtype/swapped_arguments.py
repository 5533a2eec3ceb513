"""A loss that gets its target first and its prediction second."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch

from ...core import findings
from ...core.context import say
from ...core.findings import edit, fix
from ...tensors.facts import facts_of
from ..common.advice import Fix

if TYPE_CHECKING:
    from ...core.call import Call


def are_swapped(call: Call, scores: torch.Tensor, target: torch.Tensor) -> bool:
    """Reports integer labels in the place of the prediction."""
    is_sure = not any(facts_of(each).dtype_guessed for each in (scores, target))
    if not is_sure or scores.is_floating_point() or not target.requires_grad:
        return False
    message = say("dtype.swapped", name=call.callee)
    findings.error("loss-target-dtype", message, fixes=[swap(call, scores, target)])
    call.args[:2] = [target, scores]
    return True


def swap(call: Call, scores: torch.Tensor, target: torch.Tensor) -> Fix:
    first, second = call.site_of(scores), call.site_of(target)
    if first is None or second is None:
        return None
    edits = edit("replace", first, second.code), edit("replace", second, first.code)
    return fix(say("fix.swap-arguments"), *edits)
