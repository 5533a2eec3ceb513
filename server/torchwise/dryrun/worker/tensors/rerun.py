"""Reruns an operation on the other samples of its sizes, to learn which result sizes are known."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable
from typing import Optional

import torch
from torch.distributions import Distribution

from ..core.call import Call
from ..core.context import ctx
from ..core.dims import Dim, SampledShape, Shape
from ..core.samples import Sample
from ..core.values import is_unknown
from . import dispatch, shapes
from .facts import facts_of, tensors_in

Function = Callable[..., object]
Shapes = Optional[list[Shape]]  # of an operation's results; None if it failed


class Key(tuple):
    """A prepared key. `is_made_up` says that it selects other data than the program's would."""

    is_made_up: bool

    def __new__(cls, parts: tuple[object, ...], is_made_up: bool) -> Key:
        key = super().__new__(cls, parts)
        key.is_made_up = is_made_up
        return key


def first_run(call: Call) -> object:
    """On the program's own tensors, with a plain number for each unknown size."""
    return _run(call.function, call, Sample.MAIN)


def _run(function: Function, call: Call, sample: Sample) -> object:
    args = [sampled(each, sample) for each in call.args]
    return function(*args, **{name: sampled(each, sample) for name, each in call.kwargs.items()})


def sampled(value: object, sample: Sample) -> object:
    """`value` with every unknown size, and in a rerun every tensor, stood in for."""
    if isinstance(value, torch.Tensor):
        if sample is Sample.MAIN:
            return value
        return torch.empty(facts_of(value).sampled.sample(sample), dtype=value.dtype)
    if isinstance(value, Distribution) and sample is not Sample.MAIN:
        return _sampled_distribution(value, sample)
    if is_unknown(value):
        return Dim.of(value).sample(sample)
    if isinstance(value, slice):
        return slice(*(sampled(each, sample) for each in (value.start, value.stop, value.step)))
    if isinstance(value, (list, tuple)) and type(value) in (list, tuple, shapes.Shape, Key):
        items = [sampled(each, sample) for each in value]
        if sample is not Sample.MAIN and ctx.is_incomplete(value):
            items += items[-1:]
        return items if isinstance(value, list) else tuple(items)
    if type(value) is dict:
        return {key: sampled(each, sample) for key, each in value.items()}
    return value


def _sampled_distribution(distribution: Distribution, sample: Sample) -> Distribution:
    """It keeps its sizes as plain numbers too, and those have to change with its tensors."""
    sizes = {
        size: resized
        for each in map(facts_of, tensors_in(distribution))
        for size, resized in zip(each.shape, each.sampled.sample(Sample.RESIZED))
        if size != resized
    }
    result = copy.copy(distribution)
    for name, value in vars(distribution).items():
        if isinstance(value, torch.Size):
            value = torch.Size(sizes.get(size, size) for size in value)
        elif name == "_num_events":
            value = sizes.get(value, value)
        vars(result)[name] = sampled(value, sample)
    return result


class Reruns:
    """What the reruns of one call say about its results."""

    def __init__(
        self, function: Function, call: Call, count: int, expect: Callable[[], list[Dim] | None]
    ) -> None:
        """`expect` gives the first result's sizes by rule, for a call that fails in the rerun."""
        self._resized = _shapes(function, call, Sample.RESIZED)
        if self._resized is None and (expected := expect()) is not None:
            self._resized = [SampledShape(expected).sample(Sample.RESIZED)]
        self.count_differs = self._resized is not None and len(self._resized) != count
        if self.count_differs:
            self._resized = None
        is_open = any(facts_of(each).has_open_rank for each in tensors_in(call.given, 4))
        deeper = _shapes(function, call, Sample.DEEPER) if is_open else None
        self._deeper = deeper if deeper and len(deeper) == count else None

    def sizes(self, index: int, shape: Shape) -> SampledShape:
        resized = self._resized[index] if self._resized else None
        return SampledShape.from_runs(shape, resized, self._deeper[index] if self._deeper else None)

    def rank_differs(self, index: int, shape: Shape) -> bool:
        return bool(self._resized and len(self._resized[index]) != len(shape))


def works_deeper(function: Function, call: Call) -> bool:
    """Whether the call succeeds once each operand with an open rank has one more dimension."""
    return bool(_shapes(function, call, Sample.DEEPER))


class Memo:
    def __init__(self) -> None:
        self.known: dict[Hashable, Shapes] = {}


def _shapes(function: Function, call: Call, sample: Sample) -> Shapes:
    key = (function, sample, _outline(call.args), _outline(list(call.kwargs.items())))
    known = ctx.state(Memo).known
    try:
        return known[key]
    except TypeError:  # an argument cannot be hashed
        return _rerun(function, call, sample)
    except KeyError:
        found = known[key] = _rerun(function, call, sample)
        return found


def _outline(value: object) -> object:
    if isinstance(value, torch.Tensor):
        return facts_of(value).sampled, value.dtype
    if isinstance(value, (list, tuple)):
        return ctx.is_incomplete(value), *map(_outline, value)
    if isinstance(value, slice):
        return slice, _outline((value.start, value.stop, value.step))
    return type(value), Dim.of(value) if is_unknown(value) else value


def _rerun(function: Function, call: Call, sample: Sample) -> Shapes:
    dispatch.mode.sample = sample
    try:
        with torch.no_grad():
            result = _run(function, call, sample)
        return [tuple(each.shape) for each in tensors_in(result)]
    except Exception:
        return None
    finally:
        dispatch.mode.sample = Sample.MAIN
