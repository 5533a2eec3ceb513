"""einops' functions and layers. They keep stand-ins and the graph."""

from __future__ import annotations

import re
import string
from typing import Any

import torch
from torch import nn

from ..core import findings
from ..core.call import Call
from ..core.context import ctx, say
from ..core.dims import BATCH
from ..core.registry import OverlayObject, overlay, provides, spelled
from ..core.sites import Site
from ..core.values import Unknown, is_int, is_unknown, resolve
from ..interp import calls
from ..tensors import arrays, origins, shapes, unknowns
from ..tensors.facts import facts_of
from .einops_patterns import Misfit, Pattern
from .fallback import not_followed

NOT_LENGTHS = ("tensor", "pattern", "reduction")


def _input_sizes(given: Any, pattern: Pattern) -> list[Any] | None:
    if isinstance(given, arrays.Array):
        return list(given.shape)
    facts = facts_of(given) if isinstance(given, torch.Tensor) else None
    if facts and not facts.rank_guessed:
        return [facts.size(dim) for dim in range(-given.dim(), 0)]
    # An unknown may be an array or a list, except inside a model.
    is_tensor = facts or (is_unknown(given) and (given.kind == "tensor" or ctx.enclosing))
    if pattern.has_rest or not is_tensor:
        return None
    sizes: list[Any] = [Unknown("int") for _ in range(pattern.rank)]
    if sizes:
        sizes[0] = Unknown("int", dim=BATCH)
        if facts and facts.has_open_rank and facts.shape:
            sizes[-1] = facts.size(-1)
    return sizes


def _result(given: Any, sizes: list[Any], operation: str, call: Call) -> Any:
    if isinstance(given, arrays.Array):
        is_known = all(is_int(each) and each >= 0 for each in sizes) and operation != "reduce"
        dtype, parents = given.facts.dtype, [given.facts]
        return arrays.blank(sizes, dtype, operation, parents) if is_known else Unknown()
    if is_unknown(given):
        return unknowns.as_tensor(given, sizes)
    result = shapes.stand_in(sizes, given.dtype, [given], name=operation, call=call)
    facts, parent = facts_of(result), facts_of(given)
    facts.autocast = parent.autocast
    if operation != "reduce":
        facts.bounds = parent.known_bounds
    elif not given.is_floating_point():
        facts.dtype_guessed = True
    return result


def _apply(operation: str, given: Any, text: Any, call: Call) -> Any:
    """`call` is the one that gives the pattern and the lengths."""
    lengths = {k: resolve(v) for k, v in call.kwargs.items() if k not in NOT_LENGTHS}
    lengths = {
        k: v if is_unknown(v) or (is_int(v) and v > 0) else Unknown() for k, v in lengths.items()
    }
    if isinstance(given, (list, tuple)) and given and isinstance(given[0], torch.Tensor):
        given = calls.invoke(torch.stack, given)
    sizes = None
    if isinstance(text, str) and not (call.hides_arguments):
        try:
            pattern = Pattern(text, operation, lengths)
            pattern.check_lengths_given()
            sizes = _input_sizes(given, pattern)
            if sizes is not None:
                return _result(given, pattern.result(sizes), operation, call)
        except Misfit as misfit:
            _report(misfit, given if sizes is not None else None, call.site_of(text))
    if isinstance(given, torch.Tensor):
        ctx.mark_escaped(given)
    return Unknown("tensor" if isinstance(given, torch.Tensor) else None, given)


def _report(misfit: Misfit, given: Any, pattern: Site | None) -> None:
    causes, label = [], None
    if isinstance(given, torch.Tensor):
        label = origins.operand_label(ctx.call, given)
        dim = None if facts_of(given).rank_guessed else misfit.dim
        causes = origins.rank_cause(given) if dim is None else origins.size_causes(given, dim)
    if pattern and not ctx.here().holds(pattern):
        causes.insert(0, (pattern, say("einops.pattern-here")))
    findings.error("einops-pattern", misfit.reason, label=label, causes=causes, once=pattern)


@overlay(*spelled("einops einops.einops", "rearrange reduce repeat"))
def _function(call: Call) -> Any:
    return _apply(call.name, call.get(0, "tensor"), call.get(1, "pattern"), call)


@provides("einops.layers.torch.Rearrange")
class Rearrange(OverlayObject, nn.Module):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        nn.Module.__init__(self)
        self._call = ctx.call

    def forward(self, input: Any) -> Any:
        operation = "reduce" if isinstance(self, Reduce) else "rearrange"
        reduction = self._call.get(1, "reduction")
        if isinstance(reduction, str) and reduction == "repeat":
            operation = reduction
        return _apply(operation, resolve(input), self._call.get(0, "pattern"), self._call)


@provides("einops.layers.torch.Reduce")
class Reduce(Rearrange):
    pass


@overlay("einops.einsum")
def _einsum(call: Call) -> Any:
    *operands, text = call.args or [None]
    names = list(dict.fromkeys(re.findall(r"\w+", text))) if isinstance(text, str) else []
    is_torch = any(isinstance(each, torch.Tensor) for each in operands)
    if call.more_args or not is_torch or not 0 < len(names) <= len(string.ascii_letters):
        return not_followed(call)
    equation = re.sub(r"\w+", lambda name: string.ascii_letters[names.index(name[0])], text)
    inner = call.redirected(torch.einsum, equation.replace(" ", ""))
    inner.args.pop()
    inner.sites.pop(len(inner.args), None)
    return calls.perform(inner)
