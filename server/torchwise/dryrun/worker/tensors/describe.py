"""Shapes, dtypes and tensors as a reader sees them."""

from __future__ import annotations

from typing import Any

from ..core.tensor_info import TensorInfo
from .facts import facts_of
from .shapes import SIZE_NAMES


def _facts(value: Any) -> TensorInfo:
    return value if isinstance(value, TensorInfo) else facts_of(value)


def shape(value: Any) -> str:
    facts = _facts(value)
    sizes = [
        str(size) if facts.is_sure(dim) else SIZE_NAMES.get((size, alt), "?")
        for dim, (size, alt) in enumerate(zip(facts.shape, facts.alt))
    ]
    if sizes[-2:] == ["H", "H"]:
        sizes[-1] = "W"
    if facts.other is not None:
        while sizes and not sizes[0].isdigit():
            del sizes[0]
        sizes.insert(0, "…")
    return f"[{', '.join(sizes)}]"


def dtype(value: Any) -> str:
    return str(value).replace("torch.", "")


def tensor(value: Any) -> str:
    facts = _facts(value)
    return ("" if facts.dtype_guessed else dtype(facts.dtype)) + shape(facts)
