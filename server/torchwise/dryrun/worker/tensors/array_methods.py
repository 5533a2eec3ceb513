"""What the program does with an array: operators, subscripts, attributes and methods."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..core.call import Call
from ..core.context import ctx
from ..core.registry import Overlay, words
from ..core.tensor_info import Bounds
from ..core.values import MISSING, Unknown, is_unknown, traced_int
from . import array_calls, scalars
from .arrays import Array, forget_shape, forget_values, np
from .facts import facts_of

if TYPE_CHECKING:
    from numpy.typing import NDArray

METHODS = array_calls.KEEPING | words(
    """sum mean std var min max argmax argmin argsort any all clip round cumsum dot prod repeat take
    conj trace diagonal"""
)
IN_PLACE_METHODS = words("sort fill put itemset")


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
