"""What is known about a tensor beyond its shape and dtype, and where each part came from.

A size that is not known has two stand-ins. The real tensor has the first; `alt` is the shape that
it would have with the second. A size on which both agree does not depend on a stand-in. Where the
rank is not known either, `other` is the shape with one more leading dimension.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypedDict

from typing_extensions import Unpack

from .call import Call
from .context import ctx
from .sites import Site
from .values import guessed_size

Shape = tuple[int, ...]


class Memory:
    """Shared by a tensor and its views."""

    __slots__ = ("writes",)

    def __init__(self) -> None:
        self.writes: list[tuple[int, TensorInfo]] = []  # the version that each left


class Autograd:
    """The modes in force, which each new tensor remembers."""

    def __init__(self) -> None:
        self.is_inference = False
        self.grad_switch: Site | None = None  # the `no_grad`


class Known(TypedDict, total=False):
    """The fields of a `TensorInfo` that are handed on as keywords."""

    alt: Shape
    other: Shape | None
    site: Site | None
    name: str
    call: Call | None
    layer: Any
    parents: tuple[TensorInfo, ...]
    device: str | None
    value: Any
    bounds: tuple[Any, Any] | None
    requires_grad: bool
    grad_enabled: bool
    rank_guessed: bool
    dtype_guessed: bool
    grad_guessed: bool
    layout_guessed: bool
    memory: Memory
    stamp: int


@dataclass(eq=False, repr=False)
class TensorInfo:
    shape: Shape
    dtype: Any  # torch's, or NumPy's for an array
    site: Site | None = None
    name: str = ""  # of the operation that made it
    call: Call | None = None
    layer: Any = None  # the module that made it, or that it is a parameter of
    parents: tuple[TensorInfo, ...] = ()
    requires_grad: bool = False
    grad_enabled: bool = True  # when it was made
    is_array: bool = False
    device: str | None = None
    other: Shape | None = None
    rank_guessed: bool = False
    dtype_guessed: bool = False
    grad_guessed: bool = False
    layout_guessed: bool = False  # `meta` may have other strides than a real device
    autocast: bool = False
    strided_by: Site | None = None  # the call that made it non-contiguous
    flipped_by: Site | None = None  # for an array: the call that gave it a negative stride
    value: Any = None  # its data, as a real CPU tensor, while `stamp` holds
    bounds: tuple[Any, Any] | None = None  # the least and the greatest value, likewise
    stamp: int = 0
    stored: tuple[Site, Any] | None = None  # where it was put on a module as a plain attribute
    discarded: TensorInfo | None = None  # a converted copy that the program threw away
    alt: Shape = ()  # `shape`, unless given
    memory: Memory = field(default_factory=Memory)
    born: int = field(default_factory=lambda: ctx.steps)
    in_loop: bool = field(default_factory=lambda: ctx.active_loops > 0)
    grad_switch: Site | None = field(default_factory=lambda: ctx.state(Autograd).grad_switch)
    is_inference: bool = field(default_factory=lambda: ctx.state(Autograd).is_inference)

    def __post_init__(self) -> None:
        self.shape = tuple(self.shape)
        self.alt = self.alt or self.shape

    def __deepcopy__(self, memo: object) -> TensorInfo:
        return self

    def changed(self, **known: Unpack[Known]) -> TensorInfo:
        return replace(self, **known)

    @property
    def is_certain(self) -> bool:
        return self.alt == self.shape and self.other is None and not self.rank_guessed

    def is_sure(self, dim: int) -> bool:
        dim -= len(self.shape) if dim >= 0 else 0
        size = self.shape[dim]
        return size == self.alt[dim] and (self.other is None or size == self.other[dim])

    def size(self, dim: int) -> Any:
        """An int, or an unknown that carries both stand-ins."""
        first, second = self.shape[dim], self.alt[dim]
        counted_from_left = dim >= 0 and self.other is not None
        if self.is_sure(dim) and not counted_from_left:
            return first
        return guessed_size(first, second if second != first else 2 * first)

    def forget_size(self, *dims: int) -> None:
        """Turns sizes into stand-ins; all of them, if none is named."""
        chosen = {dim % len(self.shape) for dim in dims} or range(len(self.shape))
        self.alt = tuple(
            2 * size + (size == 0) if dim in chosen and alt == size else alt
            for dim, (size, alt) in enumerate(zip(self.shape, self.alt))
        )

    @property
    def is_fresh(self) -> bool:
        return self.stamp == len(self.memory.writes)

    @property
    def known_value(self) -> Any:
        return self.value if self.is_fresh else None

    @property
    def known_bounds(self) -> tuple[Any, Any] | None:
        value = self.known_value
        if value is not None and 0 not in self.shape and "complex" not in str(self.dtype):
            return value.min().item(), value.max().item()
        return self.bounds if self.is_fresh else None

    def ancestors(self, limit: int = 2000) -> Iterator[TensorInfo]:
        """Itself and what it was computed from, nearest first."""
        seen, queue = {id(self)}, [self]
        for facts in queue:
            yield facts
            for parent in facts.parents:
                if id(parent) not in seen and len(queue) < limit:
                    seen.add(id(parent))
                    queue.append(parent)
