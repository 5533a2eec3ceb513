"""What autograd allows only for a leaf, or only for a tensor that requires a gradient."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch

from ...core import findings
from ...core.context import say
from ...overlays.events import before_gradients_taken, before_tensor_copied
from ...tensors import describe, origins
from ...tensors.events import may_set_requires_grad
from ...tensors.facts import facts_of

if TYPE_CHECKING:
    from ...core.call import Call


@may_set_requires_grad.answer
def may_set_flag(tensor: torch.Tensor, wanted: bool) -> bool:
    """Whether `requires_grad` can be set to `wanted`."""
    facts = facts_of(tensor)
    if wanted and not (tensor.is_floating_point() or tensor.is_complex()):
        if not facts.dtype_guessed:
            message = say("dtype.grad-of-integers", actual=describe.dtype(tensor.dtype))
            findings.error("float-required", message, causes=origins.dtype_causes(tensor))
        facts.grad_guessed = True
        return False
    may_be_leaf = facts.grad_guessed or facts.name in ("to", "cuda", "with_shape")
    if not tensor.is_leaf and not may_be_leaf:
        causes = [(facts.site, say("autograd.computed-here"))]
        findings.error("requires-grad-non-leaf", say("autograd.flag-of-result"), causes=causes)
    return tensor.is_leaf


@before_gradients_taken.answer
def check_inputs(inputs: list[torch.Tensor], call: Call) -> None:
    """The tensors that `autograd.grad` is to differentiate by."""
    for each in inputs:
        if not each.requires_grad and not facts_of(each).grad_guessed:
            causes = [(facts_of(each).site, say("cause.built-here"))]
            message = say("autograd.input-frozen", name=origins.name_of(call, each))
            findings.error("grad-input-frozen", message, causes=causes)


@before_tensor_copied.answer
def check_deepcopy(tensor: torch.Tensor) -> None:
    facts = facts_of(tensor)
    if not facts.grad_guessed:
        site = facts.stored[0] if facts.stored else facts.site
        causes = [(site, say("autograd.computed-here"))]
        findings.error("deepcopy-non-leaf", say("autograd.deepcopy"), causes=causes)
