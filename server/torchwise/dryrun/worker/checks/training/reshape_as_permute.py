"""`view` or `reshape` where dimensions were meant to change places."""

from __future__ import annotations

import math
from collections import Counter

import torch
from torch import nn

from ...core import findings
from ...core.call import Call
from ...core.context import ctx, say
from ...core.findings import edit, fix
from ...core.registry import words
from ...core.tensor_info import TensorInfo
from ...core.values import TracedInt, spread
from ...tensors import describe, names
from ...tensors.events import module_called, operation_done
from ...tensors.facts import facts_of
from ...tensors.hooks import before_op
from ..common import provenance
from ..common.trace import Trace

ORDERED_LAYERS = (nn.modules.conv._ConvNd, nn.RNNBase, nn.modules.batchnorm._BatchNorm)
CARRIES = provenance.KEEPS_ORDER | words("truediv div collate from_numpy tensor astype getitem")
SKEWS = ("pad", *names.JOINS)  # relative attention shifts rows by padding and reshaping


def _is_kept(before: TensorInfo, dim: int, after: TensorInfo) -> bool:
    """Whether the dimension's entries are still one dimension, with the same ones before it."""
    return any(
        size == before.shape[dim]
        and math.prod(after.shape[:index]) == math.prod(before.shape[:dim])
        for index, size in enumerate(after.shape)
    )


def _is_sound(after: TensorInfo) -> bool:
    if after.name not in names.RESHAPES or not after.parents or after.call is None:
        return False
    before = after.parents[0]
    if before.rank_guessed or before.has_open_rank or ctx.state(Trace).has_fault:
        return False
    is_skew = provenance.maker(before).name in SKEWS
    return not is_skew and not after.call.site.source.installed


@operation_done.listen
def _reshape(call: Call, result: object) -> None:
    if call.name not in names.RESHAPES or not isinstance(result, torch.Tensor):
        return
    after = facts_of(result)
    if not _is_sound(after) or after.site != call.site:
        return
    before = after.parents[0]
    if not (before.is_certain and after.is_certain) and _order(before, after) is None:
        return
    for index, size in enumerate(spread(call.args[1:])):
        is_read = type(size) is TracedInt and size.parts and size.parts[0] is before
        if is_read and size > 1 and not _is_kept(before, size.parts[1] % len(before.shape), after):
            return _report(after, size.parts[1] % len(before.shape), index)
    if _mixes_final_states(before, after):
        _report(after, 1, 0)


def _mixes_final_states(before: TensorInfo, after: TensorInfo) -> bool:
    """`hidden.view(batch, -1)` of a recurrent layer's `[layers, batch, size]`."""
    if not isinstance(before.layer, nn.RNNBase) or (len(before.shape), len(after.shape)) != (3, 2):
        return False
    layers, batch, _ = before.shape
    is_any_kept = any(_is_kept(before, dim, after) for dim in range(3))
    return layers > 1 and after.shape[0] == batch > 1 and not is_any_kept


def _order(before: TensorInfo, after: TensorInfo) -> list[int] | None:
    """The permutation that gives the same sizes, if it moves any but those of 1."""
    old, new = before.dims, after.dims
    keeps_order = [dim for dim in old if dim.size > 1] == [dim for dim in new if dim.size > 1]
    if Counter(old) != Counter(new) or keeps_order:
        return None
    order: list[int] = []
    for size in new:
        order.append(next(i for i, each in enumerate(old) if each == size and i not in order))
    return order


def _check_consumed(value: object) -> None:
    """Literal sizes prove less, so the result must go where the order of dimensions matters."""
    if isinstance(value, torch.Tensor):
        after = provenance.maker(facts_of(value), CARRIES)
        if len(after.shape) > 2 and _is_sound(after) and _order(after.parents[0], after):
            _report(after, None, 0)


@module_called.listen
def _layer(layer: nn.Module, call: Call) -> None:
    if isinstance(layer, ORDERED_LAYERS):
        _check_consumed(call.get(0))


@before_op(*names.CLASS_LOSSES, unknown_operands=True)
def _loss(call: Call) -> None:
    _check_consumed(call.get(0, "input"))


def _mended(after: TensorInfo, dim: int | None, index: int) -> str | None:
    call = after.call
    assert call
    before, owner = after.parents[0], call.site.receiver
    if owner is None or call.sites.get(0) != owner:
        return None
    order = _order(before, after)
    if order and before.is_array:
        return f"{owner.code}.transpose({', '.join(map(str, order))})"
    if order:
        return f"{owner.code}.permute({', '.join(map(str, order))}).contiguous()"
    if dim is None:
        return None
    written = [owner.at(each).code for each in call.site.node.args]
    if len(written) == len(after.shape) > len(before.shape) and dim < index:  # split into heads
        written[dim], written[index] = written[index], written[dim]
        if math.prod(before.shape[:dim]) == math.prod(after.shape[:dim]):
            return f"{owner.code}.{call.name}({', '.join(written)}).transpose({dim}, {index})"
    rest = [size for each, size in enumerate(before.shape) if each != dim]
    sizes = ", ".join(owner.at(each).code for each in call.site.node.args)
    for place in range(len(before.shape)):
        if math.prod(rest[:place]) == math.prod(after.shape[:index]):
            return f"{owner.code}.movedim({dim}, {place}).reshape({sizes})"
    return None


def _report(after: TensorInfo, dim: int | None, index: int) -> None:
    call = after.call
    assert call
    before, code = after.parents[0], _mended(after, dim, index)
    shown = {"before": describe.shape(before), "after": describe.shape(after)}
    findings.report(
        "view-for-permute",
        "warning",
        say("loss.scrambled", name=call.name, **shown),
        site=call.site,
        causes=[(before.site, say("cause.made-here", shape=shown["before"]))],
        fixes=[fix(say("loss.move-dimensions"), edit("replace", call.site, code))] if code else [],
        once=call.site,
    )
