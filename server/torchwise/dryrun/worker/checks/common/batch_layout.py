"""Earlier steps that ran without an error, but took something else for the batch dimension."""

from __future__ import annotations

import ast
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
from torch import nn

from ...core.context import say
from ...core.findings import Cause
from ...core.tensor_info import TensorInfo
from ...core.values import is_int, spread
from ...tensors import describe, modules, names, origins
from ...tensors.facts import facts_of
from . import advice
from .advice import Advice, Fix

if TYPE_CHECKING:
    from ...core.call import Call


def explain(tensor: torch.Tensor) -> Advice:
    """Empty unless such a step is why this tensor has the wrong shape."""
    for facts in facts_of(tensor).ancestors(60):
        if not facts.parents or not facts.call or facts.parents[0].rank_guessed:
            continue
        if _took_one_image(facts):
            return _without_batch(facts.call)
        is_reshaped = facts.name in names.RESHAPES and not facts.is_array
        mend = use_actual_batch_size(facts.call) if is_reshaped else None
        if mend:
            return Advice([batch_changed(facts)], [mend])
    return Advice([], [])


def batch_changed(facts: TensorInfo) -> Cause:
    before, after = describe.shape(facts.parents[0]), describe.shape(facts)
    return facts.site, say("shape.batch-changed", before=before, after=after)


def _took_one_image(facts: TensorInfo) -> bool:
    is_convolution = isinstance(facts.layer, nn.modules.conv._ConvNd) and facts.name != "move"
    return is_convolution and len(facts.parents[0].shape) == len(facts.layer.kernel_size) + 1


def _without_batch(convolution: Call) -> Advice:
    image = convolution.args[0]
    entry = modules.entry_site(image)
    if entry is None and convolution.enclosing:
        entry = convolution.enclosing[0].sites.get(0)
    causes = [*origins.rank_cause(image), (entry, say("shape.no-batch"))]
    return Advice(causes, [advice.replace(say("fix.add-batch"), entry, "$0.unsqueeze(0)")])


def use_actual_batch_size(reshape: Call) -> Fix:
    """For `x.view(batch_size, -1)` on a batch that is smaller."""
    tensor, sizes = reshape.args[0], spread(reshape.args[1:])
    if not (sizes and is_int(sizes[0]) and tensor.dim() and 0 < tensor.shape[0] < sizes[0]):
        return None
    owner, site = reshape.site_of(tensor), reshape.site_of(sizes[0])
    if owner is None or site is None or not isinstance(owner.node, ast.Name):
        return None
    batch = origins.nearest(facts_of(tensor), "collate")
    if batch and batch.call:
        usual = batch.call.get(1, "batch_size")
        is_batch_size = is_int(usual) and usual == sizes[0]
    else:
        is_batch_size = not isinstance(site.node, ast.Constant) and _fit_a_sample(tensor, sizes[1:])
    return advice.use(f"{owner.code}.size(0)", site) if is_batch_size else None


def _fit_a_sample(tensor: torch.Tensor, sizes: Sequence[object]) -> bool:
    numbers = [each for each in sizes if is_int(each)]
    if not sizes or len(numbers) != len(sizes) or 0 in numbers:
        return False
    count, asked = math.prod(tensor.shape[1:]), abs(math.prod(numbers))
    return count % asked == 0 if -1 in numbers else count == asked


def name_squeezed_dimensions(tensor: torch.Tensor) -> Fix:
    """A bare `squeeze()` also drops a batch of one."""
    squeezed = next(filter(_dropped_batch, facts_of(tensor).ancestors(20)), None)
    if squeezed is None or squeezed.site is None:
        return None
    dims = tuple(dim for dim, size in enumerate(squeezed.parents[0].shape) if dim and size == 1)
    if not dims:
        return None
    named = str(dims[0] if len(dims) == 1 else dims)
    separator = ", " if squeezed.site.node.args else ""
    code = f"{squeezed.site.code[:-1]}{separator}{named})"
    return advice.replace(say("fix.squeeze", dim=named), squeezed.site, code)


def _dropped_batch(facts: TensorInfo) -> bool:
    if facts.name != "squeeze" or not facts.call or not facts.parents:
        return False
    is_bare = len(facts.call.args) + len(facts.call.kwargs) == 1
    return is_bare and facts.parents[0].shape[:1] == (1,)
