"""Shapes, dtypes and tensors as a reader sees them."""

from __future__ import annotations

from typing import Any

from ..core.tensor_info import TensorInfo
from .facts import facts_of


def _facts(value: Any) -> TensorInfo:
    return value if isinstance(value, TensorInfo) else facts_of(value)


def shape(value: Any) -> str:
    return str(_facts(value).sampled)


def dtype(value: Any) -> str:
    return str(value).replace("torch.", "")


def tensor(value: Any) -> str:
    facts = _facts(value)
    return ("" if facts.dtype_guessed else dtype(facts.dtype)) + shape(facts)
