"""`x.grad` is used as a tensor, although `x` never gets a gradient."""

from __future__ import annotations

from typing import Any

import torch

from ...core import findings
from ...core.context import ctx, say
from ...interp.events import attribute_missing
from ...tensors.events import gradient_missing
from ...tensors.facts import facts_of


class LastMissingGradient:
    def __init__(self) -> None:
        self.tensor: torch.Tensor | None = None
        self.node: Any = None  # the `x.grad`


@gradient_missing.listen
def _note(tensor: torch.Tensor) -> None:
    last = ctx.state(LastMissingGradient)
    last.tensor, last.node = tensor, ctx.frame.node


@attribute_missing.listen
def _check(holder: object, name: str) -> None:
    last = ctx.state(LastMissingGradient)
    if holder is not None or ctx.frame.node.value is not last.node or last.tensor is None:
        return
    owner = ctx.frame.site(last.node.value).quote
    if not last.tensor.is_leaf:
        message, why = say("autograd.grad-of-result", name=owner), say("autograd.computed-here")
    elif not last.tensor.requires_grad:
        message, why = say("autograd.grad-untracked", name=owner), say("cause.built-here")
    else:
        return  # it depends on which rounds we ran
    findings.report("grad-is-none", "error", message, causes=[(facts_of(last.tensor).site, why)])
