"""NumPy arrays: what is known of one, its items, its attributes, and the way to and from torch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch

from ..core.call import Call
from ..core.context import ctx
from ..core.registry import Overlay, words
from ..core.tensor_info import Bounds, TensorInfo
from ..core.values import MISSING, Unknown, is_int, is_unknown, traced_int
from . import array_calls, creation, scalars
from .facts import ATTRIBUTE, facts_of

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

try:
    import numpy as np
except ImportError:
    np = None

KNOWN_ELEMENTS = 20_000
# These only rearrange, so they cost nothing at any size.
REARRANGING = words(
    "getitem reshape transpose squeeze swapaxes moveaxis expand_dims T flip fliplr flipud asarray"
)
# These keep the range of the values.
KEEPING = REARRANGING | words(
    "astype copy array flatten ravel concatenate stack vstack hstack tile"
)
METHODS = KEEPING | words(
    """sum mean std var min max argmax argmin argsort any all clip round cumsum dot prod repeat take
    conj trace diagonal"""
)
IN_PLACE_METHODS = words("sort fill put itemset")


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


def operate(call: Call, in_place: bool) -> object:
    result = array_calls.compute(call, call.function, takes_numbers=True)
    target = call.args[0]
    if not (in_place and isinstance(target, Array) and target.shape):
        return result
    forget_values(target)
    return target


def get_item(call: Call) -> object:
    array, key = call.args
    parts = []
    for part in key if isinstance(key, tuple) else (key,):
        is_hidden = scalars.is_data(part) and facts_of(part).known_value is None
        if is_hidden and "bool" in str(facts_of(part).dtype):
            return array_calls.unknown_array(call)
        if getattr(part, "kind", "") == "int" or (isinstance(part, Array) and not part.shape):
            part = scalars.as_index(part)
            if is_unknown(part):
                array, part = _without_values(array), 0
        elif is_hidden:
            if not facts_of(part).is_certain or "int" not in str(facts_of(part).dtype):
                return array_calls.unknown_array(call)
            array = _without_values(array, array.facts.known_bounds)
            part = Array(np.zeros(part.shape, np.int8), True, "zeros")
        parts.append(part)
    call.args = [array, tuple(parts)]
    return array_calls.compute(call, lambda data, index: data[index])


def _without_values(array: Array, bounds: Bounds | None = None) -> Array:
    """For a pick by an unknown index, in whose place any index will do."""
    blurred = Array(array.data, False, "getitem", [array.facts])
    blurred.facts.bounds = bounds
    return blurred


def set_item(array: Array, key: object, value: object) -> None:
    forget_values(array)


def attribute(array: Array, name: str) -> object:
    if name == "resize":
        forget_shape(array)
    if array.facts.rank_guessed and name in ("shape", "ndim", "size"):
        return Unknown("shape" if name == "shape" else "int")
    if name == "shape":
        sizes = enumerate(array.shape)
        return tuple(traced_int(size, ctx.here(), (array.facts, dim)) for dim, size in sizes)
    if name in ("ndim", "size"):
        return getattr(array.data, name)
    if name == "dtype":
        return Unknown() if array.facts.dtype_guessed else array.data.dtype
    if name == "T":
        return array_calls.compute(Call(None, [array], {}, name), np.transpose)
    if name == "item":
        return Overlay(name, lambda call: scalars.item(array))
    if name == "tolist":
        return Overlay(name, lambda call: scalars.to_list(array))
    if not hasattr(np.ndarray, name):
        return MISSING
    if name in METHODS:
        return Overlay(name, lambda call: _call_method(call.redirected(None, array, name)))
    if name in IN_PLACE_METHODS:
        forget_values(array)
    return Unknown(source=array.facts)


def _call_method(call: Call) -> object:
    def on_data(data: NDArray, *args: object, **kwargs: object) -> object:
        return getattr(np.asarray(data), call.name)(*args, **kwargs)

    return array_calls.compute(call, on_data)
