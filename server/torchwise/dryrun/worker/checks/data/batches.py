"""Datasets that a loader cannot make batches of."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch

from ...core import findings
from ...core.context import say
from ...interp import attributes, classes, functions
from ...overlays.events import (
    before_tensor_dataset,
    collation_failed,
    may_count_dataset,
    may_index_dataset,
    samples_differ,
)
from ...overlays.pytorch import datasets, loaders
from ...tensors import arrays, describe, origins
from ...tensors.facts import facts_of
from ..api import not_a_tensor
from ..common import advice, user_methods

if TYPE_CHECKING:
    from ...core.call import Call


@may_count_dataset.answer
def has_length(loader: loaders.DataLoader) -> bool:
    return not _lacks(loader.dataset, "__len__")


@may_index_dataset.answer
def has_items(loader: loaders.DataLoader) -> bool:
    is_batched = attributes.overrides(loader.dataset, "__getitems__")
    return is_batched or not _lacks(loader.dataset, "__getitem__")


def _lacks(dataset: object, name: str) -> bool:
    kind = type(dataset)
    if not classes.is_interpreted(kind) or classes.is_opaque(kind) or hasattr(kind, name):
        return False
    if isinstance(dataset, datasets.IterableDataset) or attributes.overrides(dataset, "__iter__"):
        return False
    _report_missing_method(kind, name)
    return True


def _report_missing_method(kind: type, name: str) -> None:
    methods = user_methods.own_methods(kind)
    misspelt = [site for each, site in methods.items() if each.replace("_", "") == name.strip("_")]
    findings.error(
        "dataset-method-missing",
        say("data.method-missing", kind=kind.__name__, name=name),
        raises=TypeError,
        causes=[*((each, say("api.meant", name=name)) for each in misspelt), origins.defined(kind)],
        fixes=[advice.rename(each.headline, name) for each in misspelt],
        once=(kind, name),
    )


@before_tensor_dataset.answer
def check_lengths(tensors: Sequence[torch.Tensor], call: Call) -> None:
    """The arguments of a `TensorDataset`."""
    for each in tensors:
        if isinstance(each, arrays.Array):
            not_a_tensor.check(call, each)
            return
    sized = [each for each in tensors if isinstance(each, torch.Tensor) and each.dim()]
    sized = [each for each in sized if isinstance(facts_of(each).size(0), int)]
    other = next((each for each in sized if each.shape[0] != sized[0].shape[0]), None)
    if other is not None:
        findings.error(
            "tensor-dataset-input",
            say("data.lengths-differ", first=sized[0].shape[0], second=other.shape[0]),
            raises=AssertionError,
            causes=[*origins.size_causes(other, 0), *origins.size_causes(sized[0], 0)],
        )


@samples_differ.answer
def items_differ(samples: list[object], call: Call) -> bool:
    found = [facts_of(each) for each in samples if isinstance(each, (torch.Tensor, arrays.Array))]
    other = next((each for each in found if each.shape != found[0].shape), None)
    if other is None:
        return False
    if other.is_certain and found[0].is_certain:
        findings.error(
            "batch-items-differ",
            say("data.items-differ", first=describe.shape(found[0]), second=describe.shape(other)),
            causes=[origins.made_here(other), (call.site, say("data.stacks-them"))],
            once=call.site,
        )
    return True


@collation_failed.listen
def _sample_is_none(sample: object, call: Call) -> None:
    if sample is None:
        dataset = call.get(0, "dataset")
        getter = functions.definition_of(getattr(type(dataset), "__getitem__", None))
        message, causes = say("data.none"), [(getter, say("data.returns-none"))]
        findings.report("collate-type", "error", message, causes=causes, once=call.site)
