"""Shapes as the program sees them, and tensors that stand in for what is not known."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from typing_extensions import Unpack

from ..core.context import ctx
from ..core.tensor_info import Known, TensorInfo
from ..core.values import (
    ANY_SIZE,
    Unknown,
    guessed_size,
    is_int,
    is_unknown,
    pair_of,
    resolve,
    traced_int,
)
from . import graph
from .events import shape_unpacking_failed, size_missing
from .facts import attach, facts_of

BATCH, HEIGHT, LENGTH = (6, 10), (224, 448), (40, 72)
SIZE_NAMES = {BATCH: "B", HEIGHT: "H", LENGTH: "T", ANY_SIZE: "N"}


class Shape(tuple):
    """`x.shape`: sizes that are not known are unknown values in it."""

    tensor: Any = None

    @property
    def is_loose(self) -> bool:
        return self.tensor is not None and facts_of(self.tensor).other is not None

    def select(self, key: Any) -> Any:
        if isinstance(key, slice):
            bounds = (key.start, key.stop, key.step)
            from_right = is_int(key.start) and key.start < 0
            if any(map(is_unknown, bounds)) or (self.is_loose and not from_right):
                return Unknown("shape")
            return Shape(self[key])
        if not is_int(key):
            return Unknown("int")
        return size_of(self.tensor, key) if self.tensor is not None else _item(self, key)

    def numel(self) -> Any:
        return product(self) if not self.is_loose else Unknown("int")


def _item(sizes: Sequence[Any], index: int) -> Any:
    return sizes[index] if -len(sizes) <= index < len(sizes) else Unknown("int")


def is_loose(value: Any) -> bool:
    return isinstance(value, Shape) and value.is_loose


def shape_of(tensor: Any) -> Shape:
    facts, rank = facts_of(tensor), len(tensor.shape)
    shape = Shape(_traced(facts, dim - rank) for dim in range(rank))
    shape.tensor = tensor
    return shape


def _traced(facts: TensorInfo, dim: int) -> Any:
    size = facts.size(dim)
    if is_unknown(size):
        size.is_measured = True
        return size
    return traced_int(size, ctx.here(), (facts, dim))


def size_of(tensor: Any, dim: int) -> Any:
    facts = facts_of(tensor)
    if -len(facts.shape) <= dim < len(facts.shape):
        return _traced(facts, dim)
    size_missing.emit(tensor, dim)
    return Unknown("int")


def length(tensor: Any) -> Any:
    return _traced(facts_of(tensor), 0) if len(tensor.shape) else Unknown("int")


def product(sizes: Sequence[Any]) -> Any:
    if not any(map(is_unknown, sizes)):
        return math.prod(sizes)
    return guessed_size(*(math.prod(world) for world in zip(*map(pair_of, sizes))))


def unpacked(value: Any, count: int) -> Any:
    """Unpacking a shape tells its rank."""
    if not isinstance(value, Shape) or value.tensor is None:
        return value
    facts = facts_of(value.tensor)
    if facts.rank_guessed and count != len(value):
        known = list(value)[-1:] if facts.other is not None and count else []
        return (*(Unknown("int") for _ in range(count - len(known))), *known)
    if count != len(value):
        shape_unpacking_failed.emit(value.tensor, count)
        return Unknown("shape")
    facts.other = None
    return tuple(value)


def stand_in(
    sizes: Sequence[Any], dtype: Any = None, inputs: Sequence[Any] = (), **known: Unpack[Known]
) -> Any:
    """A tensor whose `sizes` are ints, pairs of stand-ins or unknown values."""
    pairs = [size if isinstance(size, tuple) else distinct_pair(size) for size in sizes]
    shape, alt = (tuple(int(pair[world]) for pair in pairs) for world in (0, 1))
    tensor = graph.linked(shape, dtype or torch.float32, inputs)
    parents = tuple(facts_of(each) for each in inputs)
    facts = TensorInfo(shape, tensor.dtype, alt=alt, site=ctx.here(), parents=parents)
    facts.requires_grad, facts.grad_enabled = tensor.requires_grad, torch.is_grad_enabled()
    facts.dtype_guessed = dtype is None or any(each.dtype_guessed for each in parents)
    facts.grad_guessed = any(each.grad_guessed for each in parents)
    facts.autocast = tensor.is_floating_point() and any(each.autocast for each in parents)
    facts.layout_guessed = True
    facts.device = parents[0].device if parents else None
    return attach(tensor, facts.changed(**known) if known else facts)


def distinct_pair(size: Any) -> tuple[int, int]:
    """Stand-ins that happen to agree would pass for a known size."""
    if not is_unknown(size):
        return size, size
    first, second = size.pair or ANY_SIZE
    if not (is_int(first) and is_int(second)) or min(first, second) < 0 or first > 1 << 40:
        return ANY_SIZE
    return (first, second) if first != second else (first, first + 1)


def pairs_of(tensor: Any) -> list[tuple[int, int]]:
    facts, rank = facts_of(tensor), len(tensor.shape)
    return [distinct_pair(facts.size(dim - rank)) for dim in range(rank)]


def with_shape(tensor: Any, sizes: Sequence[Any], dtype: Any = None, **known: Unpack[Known]) -> Any:
    """The same data under a corrected shape or dtype, so that the walk can go on."""
    facts = facts_of(tensor)
    kept: Known = {"rank_guessed": facts.rank_guessed, "name": "with_shape", "site": facts.site}
    result = stand_in(sizes, dtype or tensor.dtype, [tensor], **(kept | known))
    facts_of(result).bounds = facts.known_bounds
    return result


def forget_rank(tensor: Any) -> Any:
    facts = facts_of(tensor)
    facts.other, facts.rank_guessed = (BATCH[1], *facts.alt), True
    return tensor


def add_dim(tensor: Any) -> Any:
    """The guess of a rank was too low: the same tensor with one more dimension."""
    facts = facts_of(tensor)
    assert facts.other is not None
    other, rank = facts.other, len(facts.shape)
    fitting = [dim for dim in range(rank + 1) if other[:dim] + other[dim + 1 :] == facts.alt]
    sizes = list(zip(facts.shape, facts.alt)) if fitting else pairs_of(tensor)
    sizes.insert(max(fitting, default=min(rank - 1, 1)), LENGTH)
    result = with_shape(tensor, sizes)
    return forget_rank(result)


def common(values: Sequence[Any]) -> Any:
    """One value that stands for any of these: what they do not share is unknown."""
    first = resolve(values[0])
    if all(each is first for each in values) and not isinstance(first, (int, float, str)):
        return first
    if all(isinstance(each, torch.Tensor) and each.dim() == first.dim() for each in values):
        dims = zip(*map(pairs_of, values))
        sizes = [dim[0] if len(set(dim)) == 1 else (dim[0][0], 2 * dim[0][1] + 1) for dim in dims]
        return stand_in(sizes, first.dtype, [first], rank_guessed=facts_of(first).rank_guessed)
    if type(first) in (tuple, list) and not ctx.is_incomplete(first):
        if all(type(each) is type(first) and len(each) == len(first) for each in values):
            return type(first)(common(column) for column in zip(*values))
    if all(map(is_int, values)):
        return Unknown("int", pair=(int(first), 2 * first + 1))
    return Unknown({float: "float", str: "str"}.get(type(first)))
