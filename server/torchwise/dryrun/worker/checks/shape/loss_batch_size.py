"""A loss gets another number of predictions than of targets."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import nn

from ...core import findings
from ...core.context import say
from ...core.tensor_info import TensorInfo
from ...core.values import spread
from ...tensors import names, origins
from ...tensors.facts import facts_of
from ..common import advice, batch_layout
from ..common.advice import Advice
from . import reshapes

if TYPE_CHECKING:
    from ...core.call import Call


def report(call: Call, scores: torch.Tensor, target: torch.Tensor) -> None:
    earlier = batch_layout.explain(scores)
    culprit = _batch_changer(scores, target.shape[0])
    if culprit and culprit.call:
        causes, fixes = _explain_change(culprit, culprit.call)
    else:
        causes, fixes = [*origins.size_causes(scores, 0), *origins.size_causes(target, 0)], []
    findings.error(
        "loss-batch-size",
        say("shape.loss-batch", name=call.callee, scores=scores.shape[0], targets=target.shape[0]),
        raises=ValueError,
        causes=[*earlier.causes, *causes],
        fixes=[*earlier.fixes, *fixes],
    )


def _is_time_first(layer: nn.Module) -> bool:
    return isinstance(layer, nn.RNNBase) and not layer.batch_first


def _batch_changer(scores: torch.Tensor, batch: int) -> TensorInfo | None:
    """The last operation that was given the right batch size."""
    for facts in facts_of(scores).ancestors():
        was_right = facts.parents and facts.parents[0].shape[:1] == (batch,)
        if was_right and (facts.shape[:1] != (batch,) or _is_time_first(facts.layer)):
            return facts
    return None


def _explain_change(culprit: TensorInfo, call: Call) -> Advice:
    changed = batch_layout.batch_changed(culprit)
    layers = (each.layer for each in culprit.ancestors(3))
    recurrent = next((each for each in layers if isinstance(each, nn.RNNBase)), None)
    built_at = origins.built_at(recurrent)
    if built_at and _is_time_first(recurrent):
        causes, fixes = advice.batch_first(built_at)
        return Advice([*causes, changed], fixes)
    sizes = spread(call.args[1:])
    if culprit.name in names.RESHAPES and sizes:
        causes = origins.number_causes(sizes[-1], call.site_of(sizes[-1]))[1:]
        return Advice([changed, *causes], reshapes.flatten_fixes(call, call.args[0], sizes))
    return Advice([changed], [])
