"""FSDP, through which sizes pass, and tensor parallelism, where a rank's share is not known."""

from __future__ import annotations

from torch import nn
from typing_extensions import TypeGuard

from ...core.call import Call
from ...core.context import ctx
from ...core.registry import overlay, spelled
from ...interp import unknown_values
from ...interp.events import unknown_called
from ...tensors import modules

TENSOR = "torch.distributed.tensor torch.distributed._tensor"
FSDP = "torch.distributed.fsdp torch.distributed.fsdp.fully_sharded_data_parallel"


@overlay(*spelled(FSDP, "FullyShardedDataParallel"))
def _wrap(call: Call) -> object:
    unknown_values.escape(call.get(0, "module"))
    return call.get(0, "module")


@overlay(*spelled("torch.distributed.fsdp torch.distributed._composable.fsdp", "fully_shard"))
def _shard_weights(call: Call) -> object:
    given = call.get(0, "module")
    unknown_values.escape(given)
    for weight in given.parameters() if _is_module(given) else ():
        ctx.mark_escaped(weight)  # a `DTensor` has more attributes
    unknown_called.emit(call)
    return given


@overlay(*spelled(TENSOR, "distribute_module parallel.parallelize_module"))
def _shard_layers(call: Call) -> object:
    given = _shard_weights(call)
    for each in given.modules() if _is_module(given) else ():
        modules.info(each).lost = ctx.unknown_because("not-followed", name=call.callee)
    return given


def _is_module(value: object) -> TypeGuard[nn.Module]:
    return isinstance(value, nn.Module) and modules.is_initialised(value)
