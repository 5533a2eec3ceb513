"""What the checks of losses share."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

import torch

from ...core.context import say
from ...core.dims import Dim
from ...core.findings import Cause, edit, fix
from ...tensors import describe, names, origins, shapes
from ...tensors.facts import facts_of
from . import advice
from .advice import Fix

if TYPE_CHECKING:
    from ...core.call import Call


def operands(call: Call) -> tuple[torch.Tensor, torch.Tensor] | None:
    """The prediction and the target, if both are known."""
    pair = call.get(0, "input"), call.get(1, "target")
    return pair if all(isinstance(each, torch.Tensor) for each in pair) else None


def shown(call: Call, scores: torch.Tensor, target: torch.Tensor) -> dict[str, str]:
    shapes_shown = {"scores_shape": describe.shape(scores), "target_shape": describe.shape(target)}
    return {"name": call.callee, **shapes_shown}


def carry_on(
    call: Call, target: torch.Tensor, sizes: list[Dim], dtype: torch.dtype | None = None
) -> None:
    """Gives the loss a target that fits, so that the walk goes on."""
    call.replace(target, shapes.with_shape(target, sizes, dtype, bounds=None))


def may_have_shape(tensor: torch.Tensor, sizes: list[Dim]) -> bool:
    own = shapes.dims_of(tensor)
    return len(own) == len(sizes) and not any(map(Dim.surely_differs, own, sizes))


def has_other_batch_size(tensor: torch.Tensor, sizes: list[Dim]) -> bool:
    own = shapes.dims_of(tensor)
    return len(own) == len(sizes) > 0 and own[0].surely_differs(sizes[0])


def use_raw_scores(call: Call) -> Fix:
    """A class loss that is given predicted classes should get the scores behind them."""
    scores, target = call.get(0, "input"), call.get(1, "target")
    if not isinstance(scores, torch.Tensor):
        return None
    pick = origins.nearest(facts_of(scores), "argmax", "max", limit=4)
    if pick is None or pick.call is None or pick.call.receiver is not call.receiver:
        return None
    raw, labels = pick.call.sites.get(0), call.site_of(target)
    if raw is None or not isinstance(raw.node, ast.Name):
        return None
    edits = [edit("replace", call.site_of(scores), raw.code)]
    if labels is not None and labels.code.endswith(".float()"):
        edits.append(edit("replace", labels, labels.code.removesuffix(".float()")))
    return fix(say("fix.raw-scores", name=raw.code), *edits)


def column_fixes(call: Call, scores: torch.Tensor, target: torch.Tensor) -> list[Fix]:
    """For `[N, 1]` against `[N]`, in either order. Changing the target comes first."""
    longer, shorter = sorted((scores, target), key=torch.Tensor.dim, reverse=True)
    if longer.dim() != shorter.dim() + 1 or 1 not in longer.shape[1:]:
        return []
    dim = longer.shape[1:].index(1) + 1
    grow = advice.replace(
        say("fix.unsqueeze", dim=dim), call.site_of(shorter), f"$0.unsqueeze({dim})"
    )
    shrink = advice.replace(say("fix.squeeze", dim=dim), call.site_of(longer), f"$0.squeeze({dim})")
    return [grow, shrink] if shorter is target else [shrink, grow]


def unreduced_loss(tensor: torch.Tensor) -> list[Cause]:
    """The `reduction="none"` that left a loss with many elements."""
    for facts in facts_of(tensor).ancestors(12):
        if facts.name in names.LOSSES and facts.shape and facts.call:
            site = origins.setting_site(facts.layer, "reduction") or facts.call.sites.get(
                "reduction"
            )
            return [(site, say("autograd.not-reduced"))]
    return []
