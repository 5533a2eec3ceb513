"""A checkpoint is asked for an entry that it does not have."""

from __future__ import annotations

import ast

from .....diagnoses import recipes, state_dicts
from ...core import findings
from ...core.context import ctx, say
from ...core.sites import Site
from ...interp.events import item_missing
from ...overlays.pytorch import checkpoints
from ...tensors.facts import tensors_in
from ..common import advice
from ..common.advice import Fix


@item_missing.listen
def _missing_entry(holder: object, key: object) -> None:
    if not isinstance(holder, dict):
        return
    record = checkpoints.record_of(holder)
    is_weights = record.model is not None
    if record.saved is None and (not is_weights or "." in str(key)):
        return
    site = ctx.frame.site(ctx.frame.node)
    findings.report(
        "checkpoint-key-missing",
        "error",
        say("checkpoint.no-entry", key=str(key), keys=state_dicts.listed(list(holder))),
        causes=checkpoints.history(holder)[::-1],
        fixes=[_take_weights(holder, is_weights, site)],
    )


def _take_weights(checkpoint: dict[object, object], is_weights: bool, site: Site) -> Fix:
    if not isinstance(site.node, ast.Subscript):
        return None
    if is_weights:
        return advice.replace(say("fix.whole-checkpoint"), site, site.at(site.node.value).code)
    keys = [
        key for key, each in checkpoint.items() if isinstance(each, dict) and tensors_in(each, 1)
    ]
    if len(keys) != 1:
        return None
    title = advice.title(recipes.take_entry(str(keys[0])))
    return advice.replace(title, site.at(site.node.slice), f'"{keys[0]}"')
