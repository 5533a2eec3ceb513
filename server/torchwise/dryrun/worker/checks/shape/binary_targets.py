"""Targets that do not fit the prediction in a binary cross-entropy."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch

from ...core import findings
from ...core.context import say
from ...tensors import names, origins, shapes
from ...tensors.facts import facts_of
from ...tensors.hooks import before_op
from ..common import batch_layout, losses
from ..dtype import swapped_arguments
from ..index import ranges
from . import loss_batch_size

if TYPE_CHECKING:
    from ...core.call import Call


@before_op(*names.BINARY_LOSSES)
def _check(call: Call) -> None:
    pair = losses.operands(call)
    if pair is None or swapped_arguments.are_swapped(call, *pair):
        return
    scores, target = pair
    if call.name == "binary_cross_entropy":
        ranges.check_probabilities(call, target)
    sizes = shapes.dims_of(scores)
    if not facts_of(scores).rank_guessed and not facts_of(target).rank_guessed:
        if losses.has_other_batch_size(target, sizes):
            loss_batch_size.report(call, scores, target)
        elif not losses.may_have_shape(target, sizes):
            _report_shape(call, scores, target)
    if shapes.dims_of(target) != sizes:
        losses.carry_on(call, target, sizes)


def _report_shape(call: Call, scores: torch.Tensor, target: torch.Tensor) -> None:
    if scores.dim():
        causes = [*origins.size_causes(scores, -1)[:1], *origins.rank_cause(target)]
    else:
        causes = origins.rank_cause(scores)
    squeeze = batch_layout.name_squeezed_dimensions(scores)
    findings.error(
        "loss-target-shape",
        say("shape.same-target", **losses.shown(call, scores, target)),
        raises=ValueError,
        causes=causes,
        fixes=[squeeze, *losses.column_fixes(call, scores, target)],
    )
