"""A tensor that was made under `inference_mode`, and that a backward pass needs."""

from __future__ import annotations

import torch

from ...core import findings
from ...core.context import say
from ...core.registry import words
from ...tensors.events import inference_tensor_saved
from ...tensors.facts import facts_of
from ..common import advice

# Stand-ins of ours, which need not have been made where the real tensor was.
NOT_COMPUTED = words("unknown restated weight move collate")


@inference_tensor_saved.listen
def _check(tensor: torch.Tensor) -> None:
    facts = facts_of(tensor)
    switch = facts.grad_switch
    if switch is None or facts.name in NOT_COMPUTED:
        return
    findings.report(
        "inference-tensor",
        "error",
        say("autograd.inference"),
        causes=[
            (switch, say("autograd.switched-off")),
            (facts.site, say("autograd.computed-here")),
        ],
        fixes=[advice.rename(switch.callee, "no_grad")],
        once=switch,
    )
