"""The samplers of `torch.utils.data`, and the keys that a sampler hands to its dataset."""

from __future__ import annotations

from collections.abc import Iterator

from ...core.context import ctx
from ...core.registry import OverlayObject, provides, spelled
from ...core.values import Elided, Unknown, is_int
from ...interp import iteration
from ..events import epoch_set
from ..standard.builtin_functions import length_of
from .datasets import PACKAGES

MAX_LISTED_ITEMS = 512  # of a batch, that are handed over one by one


@provides(*spelled(PACKAGES, "Sampler"))
class Sampler(OverlayObject):
    def __init__(self, *args: object, **kwargs: object) -> None:
        self._call = ctx.call


class _OfIndices(Sampler):
    def __iter__(self) -> Iterator[object]:
        return iteration.unknown_items(lambda _: Unknown("int"))


@provides(*spelled(PACKAGES, "RandomSampler SequentialSampler"))
class WholeSampler(_OfIndices):
    """Yields each index once, unless it is told otherwise."""


@provides(*spelled(PACKAGES, "SubsetRandomSampler"))
class SubsetRandomSampler(Sampler):
    def __iter__(self) -> Iterator[object]:
        return iteration.unknown_items(lambda _: any_key(self._call.get(0, "indices")))


@provides(*spelled(PACKAGES, "WeightedRandomSampler"))
class WeightedRandomSampler(_OfIndices):
    pass


@provides(*spelled(PACKAGES, "DistributedSampler"))
class DistributedSampler(_OfIndices):
    def set_epoch(self, epoch: object) -> None:
        epoch_set.emit(self)


@provides(*spelled(PACKAGES, "BatchSampler"))
class BatchSampler(Sampler):
    def __init__(self, *args: object, **kwargs: object) -> None:
        super().__init__()
        self.sampler, self.batch_size = ctx.call.get(0, "sampler"), ctx.call.get(1, "batch_size")

    def __iter__(self) -> Iterator[object]:
        return iteration.unknown_items(lambda _: repeated(any_key(self.sampler), self.batch_size))


def repeated(item: object, size: object) -> list[object]:
    return (
        [item] * size if is_int(size) and size <= MAX_LISTED_ITEMS else ctx.mark_incomplete([item])
    )


def any_key(sampler: object) -> object:
    """Like the first that it yields. It need not be an index: a list, a pair or a name will do."""
    first = next(iteration.iterate(sampler), Elided())
    if type(first) is Elided:
        return Unknown()
    return first if type(sampler) is BatchSampler else _like(first)


def _like(key: object) -> object:
    if type(key) is list:
        return ctx.mark_incomplete([_like(each) for each in key])
    if type(key) is tuple:
        keys = tuple(map(_like, key))
        return ctx.mark_incomplete(keys) if ctx.is_incomplete(key) else keys
    return Unknown("int") if is_int(key) else key


def may_select(sampler: object) -> bool:
    """Whether it may draw only some classes. Indices picked by label have no known count."""
    if type(sampler) is SubsetRandomSampler:
        return not is_int(length_of(sampler._call.get(0, "indices")))
    return sampler is not None and type(sampler) not in (WholeSampler, DistributedSampler)
