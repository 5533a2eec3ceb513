"""A checkpoint whose weights have other sizes than those of the model."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import nn

from ...core import findings
from ...core.context import say
from ...overlays.pytorch import checkpoints
from ...tensors import describe, modules, origins
from ...tensors.facts import facts_of
from ..common import advice, size_fixes
from ..common.advice import Fix

if TYPE_CHECKING:
    from ...core.call import Call


def check(module: nn.Module, given: dict[object, object], call: Call) -> None:
    for key, weight in module.state_dict(keep_vars=True).items():
        saved = given.get(key)
        if not isinstance(saved, torch.Tensor) or (dim := _differing_dim(weight, saved)) is None:
            continue
        shown = {"saved": describe.shape(saved), "own": describe.shape(weight)}
        source, size = origins.size(facts_of(weight), dim), saved.shape[dim]
        created = modules.info(module).created
        findings.error(
            "state-dict-size",
            say("checkpoint.size", key=key, **shown),
            causes=[
                (created.site if created else None, say("cause.built-here")),
                *origins.size_causes(weight, dim)[::-1],
                *checkpoints.history(given),
            ],
            fixes=[
                _pass_to_model(module, source, size),
                *size_fixes.at_source(source, size, tied=True),
            ],
        )
        return


def _differing_dim(weight: torch.Tensor, saved: torch.Tensor) -> int | None:
    if nn.parameter.is_lazy(weight):
        return None
    here, there = facts_of(weight), facts_of(saved)
    if here.rank_guessed or there.rank_guessed or saved.dim() != weight.dim():
        return None
    sure = (dim for dim in range(weight.dim()) if here.is_sure(dim) and there.is_sure(dim))
    return next((dim for dim in sure if weight.shape[dim] != saved.shape[dim]), None)


def _pass_to_model(module: nn.Module, source: origins.Size, size: int) -> Fix:
    """Where the layer's size is a parameter of the model's `__init__`."""
    created = modules.info(module).created
    parameters = getattr(type(module).__init__, "positional", [])[1:]
    written = source.site
    if created is None or written is None or written.code not in parameters:
        return None
    if size_fixes.is_configured(source.number, created.site_of(source.number)):
        return None
    return advice.set_argument(
        created.site, written.code, str(size), parameters.index(written.code)
    )
