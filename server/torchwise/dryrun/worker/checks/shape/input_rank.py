"""A layer's input has too few dimensions, or too many."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch

from ...core import findings
from ...core.context import say
from ...core.sites import Json
from ...tensors import describe, modules, origins
from ...tensors.facts import facts_of
from ..api import discards
from ..common import advice
from ..common.advice import Fix

if TYPE_CHECKING:
    from ...core.call import Call
    from ..common.layer_needs import Need


def report(need: Need, call: Call, tensor: torch.Tensor) -> None:
    wanted, fixes = need.ranks[-1], []
    if tensor.dim() == wanted - 1:
        lacks_batch = need.size is not None and tensor.shape[0] == need.size.size and need.dim != -1
        fixes = _unsqueeze(call, tensor, 0 if lacks_batch else 1)
    elif tensor.dim() == wanted + 1 and 1 in tensor.shape[1:]:
        dim = tensor.shape[1:].index(1) + 1
        fixes = at_entry_or_layer(call, tensor, say("fix.squeeze", dim=dim), f"$0.squeeze({dim})")
    _report(call, tensor, wanted, fixes)


def report_missing_channel(call: Call, tensor: torch.Tensor) -> None:
    _report(call, tensor, tensor.dim() + 1, _unsqueeze(call, tensor, 1))


def at_entry_or_layer(call: Call, tensor: torch.Tensor, title: Json, code: str) -> list[Fix]:
    """A batch is best mended where it enters the model; failing that, at the layer."""
    sites = (modules.entry_site(tensor), call.site_of(tensor))
    return [advice.replace(title, site, code) for site in sites]


def _unsqueeze(call: Call, tensor: torch.Tensor, dim: int) -> list[Fix]:
    title = say("fix.add-batch" if dim == 0 else "fix.add-channel")
    return at_entry_or_layer(call, tensor, title, f"$0.unsqueeze({dim})")


def _report(call: Call, tensor: torch.Tensor, wanted: int, fixes: list[Fix]) -> None:
    values = {"layer": origins.layer_name(call), "wanted": wanted, "rank": tensor.dim()}
    discarded = discards.claim(tensor, discards.RESHAPING)
    passed = modules.entry_site(tensor), say("cause.passed-here")
    findings.error(
        "input-dimensions",
        say("shape.dimensions", **values, shape=describe.shape(tensor)),
        raises=ValueError,
        label=origins.operand_label(call, tensor),
        causes=[*discarded.causes, *origins.rank_cause(tensor), passed],
        fixes=[*discarded.fixes, *fixes],
    )
    facts_of(tensor).rank_guessed = True
