"""Sizes that may be unknown.

Real torch cannot take an unknown size, so a `Dim` holds samples: plain numbers that stand in for
it. An operation is rerun on each, and a size of its result on which they agree is known.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

from .samples import Sample
from .values import Unknown, is_int

Shape = tuple[int, ...]
MAX_SAMPLE = 1 << 40


class Dim:
    """One size. It equals a plain number only if it is known to be that number."""

    __slots__ = ("_samples", "is_known")

    def __init__(self, size: int) -> None:
        self._samples: tuple[float, float] = (size, size)
        self.is_known = True

    @staticmethod
    def between(size: float, other: float) -> Dim:
        """The program's tensors get `size`, and reruns try as far as `other`."""
        dim = object.__new__(Dim)
        dim._samples, dim.is_known = (size, other), size == other
        return dim

    @staticmethod
    def unknown(size: int) -> Dim:
        """A size that the program's tensor has, but that nothing vouches for."""
        return Dim.between(size, 2 * size or 1)

    @staticmethod
    def of(value: object) -> Dim:
        """A value of the program as a size."""
        if isinstance(value, Dim):
            return value
        if isinstance(value, int):
            return Dim(value)
        dim = value.dim if isinstance(value, Unknown) else None
        if dim is None or not are_whole(dim) or dim.smallest < 0 or dim.size > MAX_SAMPLE:
            return ANY_SIZE
        # Samples that happen to agree would pass for a known size.
        return Dim.between(dim.size, dim.size + 1) if dim.is_known else dim

    @property
    def size(self) -> int:
        """What the program's tensor has, and so the size itself if that is known."""
        return int(self._samples[0])

    @property
    def smallest(self) -> int:
        return int(min(self._samples))

    @property
    def largest(self) -> int:
        return int(max(self._samples))

    def sample(self, sample: Sample) -> int:
        return int(self._samples[sample is not Sample.MAIN])

    def as_value(self) -> int | Unknown:
        """As the program sees it."""
        return self.size if self.is_known else Unknown("int", dim=self)

    def unrelated(self) -> Dim:
        """An unknown size that equals this one only in the program's tensor."""
        return Dim.between(self.size, 2 * self._samples[1] + 1)

    def surely_differs(self, other: Dim) -> bool:
        return self.is_known and other.is_known and self.size != other.size

    def __add__(self, other: Dim | int) -> Dim:
        return apply(operator.add, self, other)

    def __mul__(self, other: Dim | int) -> Dim:
        return apply(operator.mul, self, other)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Dim):
            return self._samples == other._samples
        return self.is_known and isinstance(other, int) and self.size == other

    def __hash__(self) -> int:
        return hash(self._samples[0])

    def __str__(self) -> str:
        return str(self.size) if self.is_known else _NAMES.get(self, "?")

    def __repr__(self) -> str:
        return f"Dim{self._samples}"


# One `Dim` serves all sizes of a kind, so that equal sizes stay equal.
BATCH = Dim.between(6, 10)
HEIGHT = Dim.between(224, 448)
LENGTH = Dim.between(40, 72)
ANY_SIZE = Dim.between(48, 96)
_NAMES = {BATCH: "B", HEIGHT: "H", LENGTH: "T", ANY_SIZE: "N"}


def _samples_of(value: object) -> Sequence[object]:
    if isinstance(value, Unknown):
        value = value.dim or ANY_SIZE
    return value._samples if isinstance(value, Dim) else (value, value)


def apply(function: Callable[..., float], *numbers: object) -> Dim:
    """The function of plain numbers, unknown ones and `Dim`s, sample by sample. It may raise."""
    main, resized = zip(*map(_samples_of, numbers)) if numbers else ((), ())
    return Dim.between(function(*main), function(*resized))


def are_whole(*numbers: object) -> bool:
    """Arithmetic on sizes may leave the integers, and come back: `int(height * 0.5)`."""
    return all(is_int(sample) for each in numbers for sample in _samples_of(each))


def likely(comparison: Callable[..., object], *numbers: object) -> bool:
    """Its outcome on the sizes that the program's tensors have."""
    return bool(comparison(*(_samples_of(each)[0] for each in numbers)))


def greatest(dims: Iterable[Dim]) -> Dim:
    """The one that is greatest in the program's tensors."""
    return max(dims, key=lambda dim: dim._samples)


class SampledShape:
    """All sizes of a tensor, in each run. It never changes, so tensors share it."""

    __slots__ = ("_deeper", "_dims", "_key", "has_open_rank", "is_known")

    def __init__(self, dims: Iterable[Dim], deeper: Shape | None = None) -> None:
        self._dims = tuple(dims)
        self._deeper = deeper  # the shape with one more leading dimension
        self._key = (tuple([dim._samples for dim in self._dims]), deeper)
        self.has_open_rank = deeper is not None
        self.is_known = deeper is None and all(dim.is_known for dim in self._dims)

    @staticmethod
    @lru_cache(maxsize=4096)
    def known(shape: Shape) -> SampledShape:
        return SampledShape(map(Dim, shape))

    @staticmethod
    @lru_cache(maxsize=4096)
    def from_runs(main: Shape, resized: Shape | None, deeper: Shape | None) -> SampledShape:
        """From the shapes that an operation gave. None is for a run that failed or was not made."""
        if resized is not None and len(resized) == len(main):
            dims = list(map(Dim.between, main, resized))
        else:
            dims = list(map(Dim.unknown, main))
        if deeper is None or len(deeper) > len(main):
            return SampledShape(dims, deeper)
        differing = [
            axis
            for axis, size in enumerate(main)
            if len(deeper) < len(main) or deeper[axis] != size
        ]
        return SampledShape(dims).forgetting(differing)

    def sample(self, sample: Sample) -> Shape:
        if sample is Sample.DEEPER and self._deeper is not None:
            return self._deeper
        return tuple([dim.sample(sample) for dim in self._dims])

    def dim(self, axis: int) -> Dim:
        """Counted from the right, it is the same one whatever the rank turns out to be."""
        dim = self._dims[axis]
        if self._deeper is None or not dim.is_known:
            return dim
        from_right = axis - len(self._dims) if axis >= 0 else axis
        return dim if dim.size == self._deeper[from_right] else Dim.unknown(dim.size)

    def forgetting(self, axes: Iterable[int]) -> SampledShape:
        dims = list(self._dims)
        for axis in axes:
            if dims[axis].is_known:
                dims[axis] = Dim.unknown(dims[axis].size)
        return SampledShape(dims, self._deeper)

    def with_last(self, dim: Dim) -> SampledShape:
        dims = [*map(self.dim, range(len(self._dims) - 1)), dim]
        return SampledShape(dims, self._deeper and (*self._deeper[:-1], dim.sample(Sample.DEEPER)))

    def with_open_rank(self) -> SampledShape:
        deeper = (BATCH.sample(Sample.DEEPER), *self.sample(Sample.RESIZED))
        return SampledShape(self._dims, deeper)

    def with_fixed_rank(self) -> SampledShape:
        return SampledShape(self._dims)

    def with_hidden_dim(self) -> list[Dim]:
        """The sizes, with the dimension that an open rank allows for, at its likeliest place."""
        assert self._deeper is not None
        deeper, rank, resized = self._deeper, len(self._dims), self.sample(Sample.RESIZED)
        places = [axis for axis in range(rank + 1) if deeper[:axis] + deeper[axis + 1 :] == resized]
        dims = list(self._dims if places else map(self.dim, range(rank)))
        dims.insert(max(places, default=min(rank - 1, 1)), LENGTH)
        return dims

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SampledShape) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __str__(self) -> str:
        sizes = [str(dim) if dim == self.dim(axis) else "?" for axis, dim in enumerate(self._dims)]
        if sizes[-2:] == ["H", "H"]:
            sizes[-1] = "W"
        if self.has_open_rank:
            while sizes and not sizes[0].isdigit():
                del sizes[0]
            sizes.insert(0, "…")
        return f"[{', '.join(sizes)}]"
