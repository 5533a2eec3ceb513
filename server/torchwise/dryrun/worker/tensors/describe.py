"""Shapes, dtypes and tensors as a reader sees them."""

from __future__ import annotations

from ..core.tensor_info import TensorInfo
from .facts import Data, facts_of


def _facts(value: Data | TensorInfo) -> TensorInfo:
    return value if isinstance(value, TensorInfo) else facts_of(value)


def shape(value: Data | TensorInfo) -> str:
    return str(_facts(value).sampled)


def dtype(value: object) -> str:
    return str(value).replace("torch.", "")


def tensor(value: Data | TensorInfo) -> str:
    facts = _facts(value)
    return ("" if facts.dtype_guessed else dtype(facts.dtype)) + shape(facts)
