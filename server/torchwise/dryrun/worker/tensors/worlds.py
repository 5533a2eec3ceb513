"""Runs an operation again with the second stand-ins, to learn which result sizes are known."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch.distributions import Distribution

from ..core.context import ctx
from ..core.tensor_info import Shape, TensorInfo
from ..core.values import is_unknown
from . import dispatch, shapes
from .facts import facts_of, tensors_in

MAIN, ALT, OTHER = range(3)


class Key(tuple):
    """A prepared key. `is_made_up` says that it selects other data than the program's would."""

    is_made_up: bool

    def __new__(cls, parts: tuple[Any, ...], is_made_up: bool) -> Key:
        key = super().__new__(cls, parts)
        key.is_made_up = is_made_up
        return key


def in_world(value: Any, world: int) -> Any:
    """`value` with every unknown size, and beyond the main world every tensor, stood in for."""
    if isinstance(value, torch.Tensor):
        if world == MAIN:
            return value
        facts = facts_of(value)
        shape = facts.other if world == OTHER and facts.other is not None else facts.alt
        return torch.empty(shape, dtype=value.dtype)
    if isinstance(value, Distribution) and world != MAIN:
        return _distribution_in_world(value, world)
    if is_unknown(value):
        return shapes.distinct_pair(value)[min(world, ALT)]
    if isinstance(value, slice):
        return slice(*(in_world(each, world) for each in (value.start, value.stop, value.step)))
    if type(value) in (list, tuple, shapes.Shape, Key):
        items = [in_world(each, world) for each in value]
        if world != MAIN and ctx.is_incomplete(value):
            items += items[-1:]
        return items if isinstance(value, list) else tuple(items)
    if type(value) is dict:
        return {key: in_world(each, world) for key, each in value.items()}
    return value


def _distribution_in_world(distribution: Distribution, world: int) -> Distribution:
    """It keeps its sizes as plain numbers too, and those have to change with its tensors."""
    known = [facts_of(each) for each in tensors_in(distribution)]
    sizes = {size: alt for each in known for size, alt in zip(each.shape, each.alt) if size != alt}
    twin = copy.copy(distribution)
    for name, value in vars(distribution).items():
        if isinstance(value, torch.Size):
            value = torch.Size(sizes.get(size, size) for size in value)
        elif name == "_num_events":
            value = sizes.get(value, value)
        vars(twin)[name] = in_world(value, world)
    return twin


def shadow(function: Callable[..., Any], args: Any, kwargs: Any, world: int) -> list[Shape] | None:
    """The shapes of the results in another world, or None if the operation fails there."""
    key = _memo_key(function, args, kwargs, world)
    known = ctx.state(Shadows).known
    if key is None:
        return _really_shadow(function, args, kwargs, world)
    if key not in known:
        known[key] = _really_shadow(function, args, kwargs, world)
    return known[key]


class Shadows:
    def __init__(self) -> None:
        self.known: dict[Any, list[Shape] | None] = {}


def _outline(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        facts = facts_of(value)
        return torch.Tensor, facts.alt, facts.other, value.dtype
    if isinstance(value, (list, tuple)):
        return ctx.is_incomplete(value), *(_outline(each) for each in value)
    if isinstance(value, slice):
        return slice, _outline((value.start, value.stop, value.step))
    return type(value), shapes.distinct_pair(value)[1]


def _memo_key(function: Any, args: Any, kwargs: Any, world: int) -> Any:
    key = (function, world, _outline(args), _outline(list(kwargs.items())))
    try:
        hash(key)
    except TypeError:
        return None
    return key


def _really_shadow(function: Any, args: Any, kwargs: Any, world: int) -> list[Shape] | None:
    dispatch.mode.world = world
    try:
        with torch.no_grad():
            result = function(*in_world(list(args), world), **in_world(kwargs, world))
        return [tuple(each.shape) for each in tensors_in(result)]
    except Exception:
        return None
    finally:
        dispatch.mode.world = MAIN


def compare(facts: TensorInfo, alt: Shape | None, other: Shape | None) -> None:
    """Fills in `alt` and `other` from the shapes that the other worlds gave."""
    rank = len(facts.shape)
    if alt is not None and len(alt) == rank:
        facts.alt = alt
    else:
        facts.forget_size()
        facts.rank_guessed |= alt is not None
    if other is None:
        return
    if len(other) > rank:
        facts.other = other
        return
    differing = [dim for dim in range(-len(other), 0) if other[dim] != facts.shape[dim]]
    if len(other) < rank:
        facts.forget_size()
    elif differing:
        facts.forget_size(*differing)


def broadcast(operands: list[TensorInfo]) -> tuple[list[tuple[int, int]], bool]:
    """The sizes that broadcasting gives, trusting known ones, and whether the rank is open."""
    rank = max(len(each.shape) for each in operands)
    sizes = []
    for dim in range(-rank, 0):
        present = [each for each in operands if len(each.shape) >= -dim]
        sure = [each.shape[dim] for each in present if each.is_sure(dim)]
        guessed = [
            shapes.distinct_pair(each.size(dim)) for each in present if not each.is_sure(dim)
        ]
        hidden = any(each.other is not None and len(each.shape) < -dim for each in operands)
        if max(sure, default=1) != 1 or 0 in sure:
            size = max(sure) if 0 not in sure else 0
            sizes.append((size, size))
        else:
            sizes.append(max(guessed, default=(1, 2) if hidden else (1, 1)))
    return sizes, any(each.other is not None for each in operands)
