"""Tensor parallelism. A rank's share of each size is not known, so the layers are not followed."""

from __future__ import annotations

from typing import Any

from torch import nn

from ...call import Call
from ...registry import model, spelled
from ...state import run
from ...tensors import modules, unknowns

TENSOR = "torch.distributed.tensor torch.distributed._tensor"


@model(*spelled("torch.distributed.fsdp torch.distributed._composable.fsdp", "fully_shard"))
def _shard_weights(call: Call) -> Any:
    given = call.get(0, "module")
    unknowns.hand_over(given)
    for weight in given.parameters() if _is_module(given) else ():
        run.escape(weight)  # a `DTensor` has more attributes
    run.emit("unknown-call", call)
    return given


@model(*spelled(TENSOR, "distribute_module parallel.parallelize_module"))
def _shard_layers(call: Call) -> Any:
    given = _shard_weights(call)
    for each in given.modules() if _is_module(given) else ():
        modules.info(each).lost = run.lost("not-followed", name=call.callee)
    return given


def _is_module(value: Any) -> bool:
    return isinstance(value, nn.Module) and modules.is_initialised(value)
