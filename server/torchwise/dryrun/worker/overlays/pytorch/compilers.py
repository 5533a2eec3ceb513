"""`torch.compile`, TorchScript and tracing leave the program as it is."""

from __future__ import annotations

from torch import nn

from ...core.call import Call
from ...core.context import ctx
from ...core.registry import answers, overlay, provide, spelled
from ...interp import attributes
from ...tensors import modules
from ..standard import decorators

answers(False, *spelled("torch.jit", "is_scripting is_tracing"), "torch.onnx.is_in_onnx_export")
answers(False, *spelled("torch.compiler torch._dynamo", "is_compiling"))
answers(False, "torch._C._get_tracing_state")
answers(None, "torch._assert")
overlay(*spelled("torch.jit", "script_method ignore unused export interface"))(decorators.unchanged)
overlay("torch.compiler.disable", "torch.fx.wrap")(decorators.unchanged)
overlay("torch.jit.annotate")(lambda call: call.get(1))
provide("torch.jit.ScriptModule", nn.Module)


@overlay("torch.compile", "torch.jit.script", "torch.jit.trace")
def _compile(call: Call) -> object:
    given = call.get(0, "model")
    if isinstance(given, nn.Module):  # the real wrapper has more attributes, and other keys
        modules.info(given).keys_guessed = True
        ctx.mark_incomplete(attributes.own(given))
    return given if given is not None else decorators.unchanged(call)
