"""NumPy arrays: what is known of one, and the way to and from torch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch

from ..core.context import ctx
from ..core.registry import Overlay
from ..core.tensor_info import TensorInfo
from ..core.values import Unknown, is_int, is_unknown
from . import creation, scalars
from .facts import ATTRIBUTE, facts_of

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

try:
    import numpy as np
except ImportError:
    np = None

KNOWN_ELEMENTS = 20_000


class Array:
    """Without known data, `data` is one element repeated by strides of zero."""

    def __init__(
        self, data: NDArray, known: bool, name: str, parents: Sequence[TensorInfo] = ()
    ) -> None:
        known = known and data.size <= KNOWN_ELEMENTS
        self.data = data if known else np.broadcast_to(np.ones((), data.dtype), data.shape)
        self.shape = tuple(data.shape)
        facts = TensorInfo(data.shape, data.dtype, site=ctx.here(), name=name, call=ctx.call)
        facts.is_array, facts.device, facts.parents = True, "cpu", tuple(parents)
        facts.value = data if known else None
        facts.dtype_guessed = any(each.dtype_guessed for each in parents)
        vars(self)[ATTRIBUTE] = facts

    @property
    def facts(self) -> TensorInfo:
        return vars(self)[ATTRIBUTE]

    def __deepcopy__(self, memo: object) -> Array:
        is_known = self.facts.known_value is not None
        return Array(self.data.copy() if is_known else self.data, is_known, "copy", [self.facts])


def blank(
    shape: Sequence[int], dtype: DTypeLike, name: str, parents: Sequence[TensorInfo] = ()
) -> Array:
    return Array(np.broadcast_to(np.ones((), dtype), shape), False, name, parents)


def torch_dtype(dtype: object) -> torch.dtype | None:
    """None for what torch has no dtype for."""
    if isinstance(dtype, torch.dtype) or dtype is None or is_unknown(dtype) or np is None:
        return dtype if isinstance(dtype, torch.dtype) else None
    try:
        found = getattr(torch, np.dtype(for_numpy(dtype)).name, None)
    except TypeError:
        return None
    return found if isinstance(found, torch.dtype) else None


def from_tensor(tensor: torch.Tensor) -> Array | Unknown:
    facts, source = facts_of(tensor), scalars.left_torch(tensor, "numpy")
    dtype = getattr(np, str(tensor.dtype).replace("torch.", "").replace("bool", "bool_"), None)
    if dtype is None or not facts.is_certain:
        return Unknown(source=source, dtype=None if facts.dtype_guessed else tensor.dtype)
    array = blank(facts.shape, dtype, "numpy", [facts])
    if facts.known_value is not None:
        array = Array(np.array(scalars.to_list(tensor), dtype), True, "numpy", [facts])
    array.facts.bounds = facts.known_bounds
    return array


def as_operand(array: Array) -> object:
    if not array.shape:
        return scalars.item(array)
    return creation.from_data(array, None, "cpu", "from_numpy")


def for_numpy(value: object) -> object:
    if isinstance(value, Array):
        return value.data if value.shape else value.data[()]
    if isinstance(value, Overlay) and value.name in np.sctypeDict:
        return np.dtype(value.name)
    if isinstance(value, (list, tuple)):
        return (list if isinstance(value, list) else tuple)(map(for_numpy, value))
    return int(value) if is_int(value) else value  # NumPy would promote for a subclass of `int`


def forget_values(array: Array) -> None:
    """Something was written into it, and so into all of its views."""
    array.facts.memory.writes.append((0, array.facts))


def forget_shape(array: Array) -> None:
    forget_values(array)
    array.facts.forget_size()
    array.facts.rank_guessed = True
