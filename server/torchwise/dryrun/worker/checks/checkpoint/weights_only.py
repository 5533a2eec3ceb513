"""A checkpoint that `torch.load` refuses under `weights_only`."""

from __future__ import annotations

import types
from typing import TYPE_CHECKING, Any

import torch
from torch import nn

from ...core import findings
from ...core.context import ctx, say
from ...core.findings import edit, fix
from ...interp import classes
from ...overlays.events import before_checkpoint_read
from ...tensors import arrays

if TYPE_CHECKING:
    from ...core.call import Call


@before_checkpoint_read.answer
def check_loadable(stored: Any, call: Call) -> None:
    """From torch 2.6 on, `load` takes only tensors and plain containers unless told otherwise."""
    restricts = call.get(None, "weights_only", torch.__version__ >= "2.6") is True
    if call.name != "load" or not restricts:
        return
    if any("safe_globals" in each.text for each in ctx.sources):
        return
    entries = stored.value.values() if isinstance(stored.value, dict) else ()
    kind = next(filter(None, map(_refused_type, [stored.value, *entries])), None)
    if kind is not None:
        # The program wrote the file itself, so its pickle can be trusted.
        trusting = edit("set-argument", call.site, "False", name="weights_only")
        findings.error(
            "weights-only-refused",
            say("checkpoint.refused", kind=kind),
            raises=Exception,
            causes=[(stored.saved.site, say("checkpoint.saved-here"))],
            fixes=[fix(say("fix.trust-own-file"), trusting)],
        )


def _refused_type(value: object) -> str | None:
    if isinstance(value, nn.Module) or classes.is_interpreted(type(value)):
        return type(value).__name__
    if isinstance(value, types.SimpleNamespace):
        return "Namespace"
    return "numpy.ndarray" if isinstance(value, arrays.Array) else None
