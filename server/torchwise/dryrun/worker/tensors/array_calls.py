"""Calls into real NumPy, which supplies the rules, on data that takes no memory unless known."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch

from ..core import frames
from ..core.call import Call
from ..core.context import ctx
from ..core.registry import Overlay, words
from ..core.tensor_info import Known, TensorInfo
from ..core.values import Unknown, first_unknown, is_plain_sequence, is_unknown, resolve, traced_int
from ..interp import natives
from . import arrays, scalars, shapes
from .events import before_to_numpy

COMPUTED_ELEMENTS = 1_500_000
MAX_PARENTS = 8
# These only rearrange, so they cost nothing at any size.
REARRANGING = words(
    "getitem reshape transpose squeeze swapaxes moveaxis expand_dims T flip fliplr flipud asarray"
)
# These keep the range of the values.
KEEPING = REARRANGING | words(
    "astype copy array flatten ravel concatenate stack vstack hstack tile"
)
CONVERTING = words("array asarray concatenate stack vstack hstack")
# Like the ufuncs, these ask a tensor to do the work or to wrap the result, and so may return one.
DEFERRING = words(
    """clip transpose squeeze reshape swapaxes moveaxis round around argmax argmin argsort cumsum
    cumprod sum mean std var min max amin amax any all prod split array_split"""
)
ELEMENTWISE = words("astype copy array clip")  # beside the ufuncs
TRANSPOSING = words("transpose swapaxes moveaxis expand_dims T")
DTYPE_COMES_SECOND = words("astype array asarray zeros ones")
MAKING_DOUBLES = words("zeros ones empty rand randn random normal uniform")
STAND_IN_NUMBERS = {"int": 1, "float": 1.0, "bool": True}
PASSED_AS_THEY_ARE = (int, float, str, range, type, type(None), type(...), Overlay)


class _Hidden(Exception):
    """An argument is not known well enough to tell the shape of the result."""


class _Inputs:
    """A call's arguments as NumPy can take them, and what is known about them."""

    def __init__(self, call: Call, takes_numbers: bool) -> None:
        self.parents: list[TensorInfo] = []
        self.known = True
        self._takes_numbers = takes_numbers
        if call.hides_arguments:
            raise _Hidden
        self.args = [self._convert(each) for each in call.args]
        self.kwargs = {name: self._convert(each) for name, each in call.kwargs.items()}

    def _convert(self, value: object) -> object:
        value = resolve(value)
        if isinstance(value, torch.Tensor):
            if ctx.call.name in CONVERTING:
                before_to_numpy.ask(value, ctx.call)
            value = arrays.from_tensor(value)
        if isinstance(value, arrays.Array):
            return self._array(value)
        if is_unknown(value):
            return self._number(value)
        if ctx.is_incomplete(value) or shapes.is_loose(value):
            raise _Hidden
        if isinstance(value, slice):
            limits = [scalars.as_index(each) for each in (value.start, value.stop, value.step)]
            if first_unknown(limits) is not None:
                raise _Hidden
            return slice(*limits)
        if isinstance(value, (list, tuple)):
            return (list if isinstance(value, list) else tuple)(map(self._convert, value))
        if not isinstance(value, (*PASSED_AS_THEY_ARE, arrays.np.dtype)):
            raise _Hidden
        return arrays.for_numpy(value)

    def _array(self, array: arrays.Array) -> object:
        is_known = array.facts.known_value is not None
        self.parents.append(array.facts)
        self.known &= is_known
        if array.facts.rank_guessed or not (is_known or array.shape or self._takes_numbers):
            raise _Hidden
        return arrays.for_numpy(array)

    def _number(self, number: Unknown) -> object:
        self.parents += filter(None, [number.source])
        if not self._takes_numbers or number.kind not in STAND_IN_NUMBERS:
            raise _Hidden
        self.known = False
        return STAND_IN_NUMBERS[number.kind]


def compute(call: Call, function: Callable[..., Any], takes_numbers: bool = False) -> object:
    """Really calls a NumPy function whose result's shape does not depend on the data.

    With `takes_numbers` it does not depend on the numbers among the arguments either.
    """
    ctx.spend(5)
    natives.list_iterators(call)
    tensors = [each for each in call.args if isinstance(each, torch.Tensor)]
    if tensors and (isinstance(function, arrays.np.ufunc) or call.name in DEFERRING):
        return Unknown(source=scalars.left_torch(tensors[0], "numpy"))
    try:
        inputs = _Inputs(call, takes_numbers)
        largest = max((math.prod(each.shape) for each in inputs.parents), default=0)
        with arrays.np.errstate(all="ignore"):
            if largest > COMPUTED_ELEMENTS and call.name not in REARRANGING:
                return _in_miniature(call, function, inputs)
            ctx.spend(largest // 20_000)
            return _wrapped(function(*inputs.args, **inputs.kwargs), inputs, call.name)
    except (_Hidden, MemoryError):
        return unknown_array(call)
    except Exception as error:
        return frames.fail(error) if call.name == "getitem" else Unknown()


def _in_miniature(call: Call, function: Callable[..., Any], inputs: _Inputs) -> object:
    """An elementwise operation needs only one element of each operand to tell its dtype."""
    np = arrays.np
    is_operator = call.function is function
    is_elementwise = is_operator or isinstance(function, np.ufunc) or call.name in ELEMENTWISE
    operands = [each for each in inputs.args if isinstance(each, np.ndarray)]
    if not is_elementwise or call.name == "matmul" or not operands:
        return unknown_array(call)
    small = [
        each.flat[:1].reshape([1] * each.ndim) if isinstance(each, np.ndarray) else each
        for each in inputs.args
    ]
    shape = np.broadcast_shapes(*(each.shape for each in operands))
    dtype = function(*small, **inputs.kwargs).dtype
    result = arrays.blank(shape, dtype, call.name, inputs.parents)
    if call.name in KEEPING:
        result.facts.bounds = inputs.parents[0].known_bounds
    return result


def _wrapped(result: object, inputs: _Inputs, name: str) -> object:
    np = arrays.np
    if is_plain_sequence(result):
        return type(result)(_wrapped(each, inputs, name) for each in result)
    if not isinstance(result, (np.ndarray, np.generic)) or result.dtype.kind not in "biuf":
        return result if inputs.known and isinstance(result, (int, float, np.dtype)) else Unknown()
    if inputs.known and isinstance(result, np.integer):
        return traced_int(int(result), ctx.here())
    array = arrays.Array(np.asarray(result), inputs.known, name, inputs.parents[:MAX_PARENTS])
    has_only_bounds = len(inputs.parents) == 1 and inputs.parents[0].value is None
    if name in KEEPING and has_only_bounds:
        array.facts.bounds = inputs.parents[0].known_bounds
    if name in REARRANGING and inputs.parents:
        key = inputs.args[1] if name == "getitem" else ()
        _note_view(array.facts, inputs.parents[0], key if isinstance(key, tuple) else (key,))
    if name == "astype" or "dtype" in inputs.kwargs:
        array.facts.dtype_guessed = False
    return array


def _note_view(view: TensorInfo, base: TensorInfo, key: tuple[object, ...]) -> None:
    """A view shares its base's memory, and may run through it backwards."""
    view.memory, view.stamp = base.memory, len(base.memory.writes)
    steps_back = any(type(part) is slice and (part.step or 1) < 0 for part in key)
    reverses = (steps_back or view.name.startswith("flip")) and min(view.shape, default=0) > 1
    copies = any(isinstance(part, (list, arrays.np.ndarray)) for part in key)
    # After an earlier flip, another one, a reshape or a pick may undo it, or copy.
    if reverses and not copies and not base.flipped_by:
        view.flipped_by = view.site
    elif view.name in TRANSPOSING:
        view.flipped_by = base.flipped_by


def unknown_array(call: Call) -> Unknown:
    """The sizes are lost; the dtype may not be."""
    result, first = Unknown(like=first_unknown(call.given)), call.get(0)
    stated = call.get(1 if call.name in DTYPE_COMES_SECOND else None, "dtype")
    if stated is not None or call.name in MAKING_DOUBLES:
        result.dtype = torch.float64 if stated is None else arrays.torch_dtype(stated)
        if result.dtype is not None:
            origin: Known = {"site": ctx.here(), "name": call.name, "call": call}
            result.source = TensorInfo((), result.dtype, is_array=True, **origin)
    elif call.name in KEEPING and is_unknown(first):
        result.dtype = first.dtype
    elif call.name in KEEPING and isinstance(first, arrays.Array):
        if not first.facts.dtype_guessed:
            result.dtype, result.source = arrays.torch_dtype(first.facts.dtype), first.facts
    return result
