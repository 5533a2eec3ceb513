"""Changes each tensor in nested lists, tuples and dicts, as wrappers of a model do."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import torch

from ..core.call import Call
from ..core.context import ctx
from ..core.values import Unknown, is_unknown, resolve
from . import conversion

MAX_DEPTH = 8


def mapped(
    value: object,
    change: Callable[[torch.Tensor], object],
    other: Callable[[object], object],
    depth: int = MAX_DEPTH,
) -> Any:
    """A copy of the containers, with `change` applied to tensors and `other` to all else."""
    value = resolve(value)
    ctx.spend()
    if isinstance(value, torch.Tensor):
        return change(value)
    if not isinstance(value, (dict, list, tuple)) or isinstance(value, torch.Size):
        return other(value)
    if not depth:
        return Unknown()
    items = value.values() if isinstance(value, dict) else value
    changed = [mapped(each, change, other, depth - 1) for each in items]
    result: object
    if isinstance(value, dict):
        result = rebuilt(value, dict(zip(value, changed)))
    else:
        result = changed if isinstance(value, list) else tuple.__new__(type(value), changed)
    return ctx.mark_incomplete(result) if ctx.is_incomplete(value) else result


def rebuilt(mapping: dict[object, object], entries: dict[object, object]) -> object:
    """Other values in a dict of the same class, which may offer them as attributes."""
    if type(mapping) is dict:
        return entries
    if getattr(mapping, "__dict__", None):  # it may hold the old values a second time
        return Unknown()
    result = copy.copy(mapping)
    for key, each in entries.items():
        dict.__setitem__(result, key, each)
    return result


def on_device(
    value: object, device: str | None, other: Callable[[object], object] = resolve
) -> Any:
    def move_unknown(each: object) -> object:
        if not is_unknown(each):
            return other(each)
        if each.device is None:
            return each
        return Unknown(each.kind, each, dtype=each.dtype, is_one_sample=each.is_one_sample)

    def move(tensor: torch.Tensor) -> object:
        return conversion.convert(Call(None, [tensor], {}, name="to"), tensor, None, device)

    return mapped(value, move, move_unknown)
