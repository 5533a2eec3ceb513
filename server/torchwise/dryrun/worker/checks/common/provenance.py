"""Follows a tensor back, past what only moves or copies its numbers."""

from __future__ import annotations

from ...core.registry import words
from ...core.tensor_info import TensorInfo
from ...tensors import names

KEEPS_ORDER = words("contiguous clone float double half to type type_as cpu cuda restated")


REARRANGES = KEEPS_ORDER | names.VIEWS | {"Flatten"}


def maker(facts: TensorInfo, through: frozenset[str] = REARRANGES) -> TensorInfo:
    """The operation that computed these numbers."""
    while facts.name in through and facts.parents:
        facts = facts.parents[0]
    return facts
