"""A loader's batch that goes into a layer which expects time in the first dimension."""

from __future__ import annotations

import torch
from torch import nn

from ...core.call import Call
from ...core.context import say
from ...core.findings import edit, fix
from ...core.tensor_info import TensorInfo
from ...tensors import describe, modules, names
from ...tensors.events import module_called
from ...tensors.facts import facts_of
from ...tensors.layers import Built
from ..common import report
from ..common.trace import Moment, Trace, at_end, note

REORDERS = (names.STRIDING - {"getitem"}) | names.RESHAPES | {"stack", "einsum", "rearrange"}


def _batch_of(facts: TensorInfo) -> TensorInfo | None:
    """The collated batch whose first dimension this tensor still has in first place."""
    size = facts.shape[0]
    while facts.name != "collate":
        if facts.name in REORDERS or not facts.parents or facts.parents[0].shape[:1] != (size,):
            return None
        facts = facts.parents[0]
    return facts


def _setting_owner(layer: nn.Module) -> nn.Module | None:
    """The layer that was built with `batch_first=False`, by default."""
    if isinstance(layer, nn.TransformerEncoder):
        built = modules.info(layer).built  # its own layers are copies, of which we know nothing
        layer = built and built.settings.get("encoder_layer")
    inner = layer.self_attn if isinstance(layer, nn.TransformerEncoderLayer) else layer
    is_sequential = isinstance(inner, (nn.RNNBase, nn.MultiheadAttention))
    return layer if is_sequential and inner.batch_first is False else None


@module_called.listen
def _check(layer: nn.Module, call: Call) -> None:
    owner, given = _setting_owner(layer), call.get(0)
    built = modules.info(owner).built if owner is not None else None
    if built is None or not isinstance(given, torch.Tensor) or built.call.site.source.installed:
        return
    facts = facts_of(given)
    if "batch_first" in built.settings or given.dim() != 3 or facts.rank_guessed:
        return
    batch = _batch_of(facts) if given.shape[0] > 1 and given.shape[1] > 1 else None
    if batch is None:
        return
    note("time-first", call, subject=built, detail=(facts, batch))


@at_end
def _report(trace: Trace) -> None:
    """Only at the end: where the mix-up raises an error, that tells it."""
    for moment in trace.of("time-first"):
        _tell(moment, moment.subject, *moment.detail)


def _tell(moment: Moment, built: Built, facts: TensorInfo, batch: TensorInfo) -> None:
    setting = edit("set-argument", built.call.site, "True", name="batch_first")
    report.warn(
        "batch-read-as-time",
        moment,
        say("loss.batch-as-time", name=moment.call.callee, shape=describe.shape(facts)),
        causes=[(built.call.site, say("shape.time-first")), (batch.site, say("loop.batches-here"))],
        fixes=[fix(say("fix.set", name="batch_first", value="True"), setting)],
        once=built.call.site,
    )
