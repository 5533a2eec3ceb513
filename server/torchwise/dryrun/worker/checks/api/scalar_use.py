"""A tensor with many elements that is used as one number."""

from __future__ import annotations

import torch

from .....diagnoses import recipes
from ...core import findings
from ...core.context import ctx, say
from ...tensors import describe, origins
from ...tensors.events import is_no_scalar
from ...tensors.facts import facts_of
from ..common import advice, losses


@is_no_scalar.answer
def has_many_elements(tensor: torch.Tensor, use: str) -> bool:
    """Reports it if so. `use` is the conversion, such as `item` or `bool`."""
    facts = facts_of(tensor)
    if not any(size > 1 and facts.is_sure(dim) for dim, size in enumerate(facts.shape)):
        return False
    if facts.rank_guessed:
        return True
    shape = describe.shape(tensor)
    if use == "bool":
        message = say("api.truth", shape=shape)
        findings.error("tensor-truth-value", message, causes=origins.rank_cause(tensor))
        return True
    reason = losses.unreduced_loss(tensor)
    averaged = advice.at(ctx.frame.site(ctx.frame.node).receiver, recipes.mean())
    findings.error(
        "item-of-many",
        say("api.item-of-many", shape=shape),
        causes=reason or origins.rank_cause(tensor),
        fixes=[averaged] if reason and use == "item" else [],
    )
    return True
