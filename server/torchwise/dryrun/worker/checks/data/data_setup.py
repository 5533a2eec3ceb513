"""Data that cannot become a tensor, and loaders or splits whose settings contradict each other."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch

from ...core import findings, syntax
from ...core.context import ctx, say
from ...core.findings import edit, fix
from ...core.registry import words
from ...core.tensor_info import TensorInfo
from ...core.values import TracedInt, is_int, is_unknown
from ...overlays.events import before_random_split, loader_built
from ...overlays.pytorch.loaders import DataLoader
from ...tensors import arrays, describe, origins
from ...tensors.events import before_from_data, before_packing
from ...tensors.facts import facts_of
from ..common import advice
from ..common.advice import Fix

if TYPE_CHECKING:
    from ...core.call import Call


KEEPS_VALUES = words("to cpu collate getitem")


@before_from_data.answer
def check_conversion(data: object, call: Call) -> None:
    if isinstance(data, arrays.Array) and data.facts.flipped_by is not None:
        findings.error(
            "negative-strides",
            say("data.flipped", name=call.callee),
            raises=ValueError,
            causes=[(data.facts.flipped_by, say("data.flipped-here"))],
            fixes=[advice.append(".copy()", call.site_of(data))],
        )
    elif (type(data) is list or type(data) is tuple) and data:
        _check_items(data, call)


def _check_items(data: Sequence[object], call: Call) -> None:
    first = data[0]
    lengths = [len(row) for row in data if type(row) is list and not ctx.is_incomplete(row)]
    if isinstance(first, torch.Tensor) and facts_of(first).is_certain and first.numel() > 1:
        _report_list_of_tensors(data, call)
    elif isinstance(first, str):
        message = say("data.text", name=call.callee)
        findings.error("tensor-from-non-numbers", message, raises=ValueError)
    elif len(lengths) == len(data):
        other = next((each for each in lengths if each != lengths[0]), None)
        if other is not None and first:
            message = say("data.ragged", first=lengths[0], second=other)
            findings.error("ragged-list", message, raises=ValueError)


def _report_list_of_tensors(data: Sequence[object], call: Call) -> None:
    site, fixes = call.site_of(data), []
    if site and len(call.sites) == 1:
        fixes = [advice.replace(say("fix.use-stack"), call.site, f"${{torch:stack}}({site.code})")]
    findings.error(
        "item-of-many",
        say("data.list-of-tensors", name=call.callee, shape=describe.shape(data[0])),
        raises=ValueError,
        causes=[origins.made_here(facts_of(data[0]))],
        fixes=fixes,
    )


@loader_built.listen
def _sampler_and_shuffle(loader: DataLoader, call: Call) -> None:
    has_sampler = loader.sampler is not None and not is_unknown(loader.sampler)
    if has_sampler and call.get(2, "shuffle") is True:
        dropped = edit("remove-argument", call.site, name="shuffle", position=2)
        findings.report(
            "loader-options-conflict",
            "error",
            say("data.sampler-and-shuffle"),
            causes=[(call.sites.get("shuffle"), say("cause.set-here", value="shuffle"))],
            fixes=[fix(say("fix.remove-cut", name="shuffle"), dropped)],
        )


@before_random_split.answer
def check_split(given: list[object], total: object, call: Call) -> None:
    lengths = _whole_numbers(given)
    if not is_int(total) or lengths is None:
        return
    if sum(lengths) != total and sum(lengths) > 1:  # a sum of 1 is read as fractions
        written = [each for each in lengths[::-1] if type(each) is TracedInt]
        findings.error(
            "split-lengths",
            say("data.split", parts=sum(lengths), total=total),
            raises=ValueError,
            causes=[(each.site, say("cause.comes-from", value=each)) for each in written],
            fixes=[_give_last_the_rest(lengths, total, call)],
        )


def _whole_numbers(value: object) -> list[int] | None:
    """If it is a list of those, and all are known."""
    if not isinstance(value, list) or ctx.is_incomplete(value):
        return None
    return value if all(map(is_int, value)) else None


def _give_last_the_rest(lengths: list[int], total: int, call: Call) -> Fix:
    *others, last = lengths
    if sum(others) >= total:
        return None
    dataset = call.site_of(call.get(0, "dataset"))
    written = [syntax.as_operand(site) for site in map(call.site_of, others) if site]
    code = str(total - sum(others))
    if dataset and len(written) == len(others):
        code = " - ".join([f"len({dataset.code})", *written])
    return advice.use(code, call.site_of(last))


@before_packing.answer
def check_sorted(lengths: object, call: Call) -> None:
    """`pack_padded_sequence` takes the lengths to be in falling order, unless told otherwise."""
    if call.get(3, "enforce_sorted", True) is True and _are_unsorted(lengths):
        made_at = facts_of(lengths).site if isinstance(lengths, torch.Tensor) else None
        findings.error(
            "pack-lengths",
            say("data.unsorted"),
            causes=[(made_at, say("index.values-made-here"))],
            fixes=[advice.set_argument(call.site, "enforce_sorted", "False", 3, "neutral")],
        )


def _are_unsorted(lengths: object) -> bool:
    if isinstance(lengths, torch.Tensor):
        facts = facts_of(lengths)
        if facts.known_value is None:
            return _are_random(facts)
        lengths = facts.known_value.tolist()
    known = _whole_numbers(lengths)
    return known is not None and known != sorted(known, reverse=True)


def _are_random(lengths: TensorInfo) -> bool:
    """And too many to be in order by chance."""
    steps = {each.name for each in lengths.ancestors(30)}
    return steps - KEEPS_VALUES == {"randint"} and lengths.is_certain and sum(lengths.shape) > 3
