"""Attributes, items and calls of unknown values. What looks like a tensor keeps what is known."""

from __future__ import annotations

import types
from collections import deque
from typing import Any

import torch
from torch import nn

from ..core.call import Call
from ..core.context import ctx
from ..core.dims import ANY_SIZE, BATCH
from ..core.registry import OverlayObject, words
from ..core.tensor_info import TensorInfo
from ..core.values import MISSING, Unknown, is_int, is_unknown
from ..interp import attributes, calls, classes, functions, loops
from ..interp.events import pure_callee_called, unknown_called
from ..overlays.standard import builtin_functions
from . import arrays, conversion, fallbacks, modules, properties, scalars, shapes
from .events import backward_of_a_number, before_unknown_call, unknown_backward_done
from .facts import facts_of

KEEP_DTYPE = words(
    """detach clone contiguous squeeze unsqueeze permute transpose t view reshape flatten repeat
    expand expand_as view_as pin_memory requires_grad_ copy"""
)
RETURN_TEXT = words("strip lstrip rstrip lower upper replace format join decode")
# They look at what they are given and leave it as it is.
PURE_CALLEES = words(
    """print logging matplotlib wandb tensorboardX torch.utils.tensorboard sklearn seaborn pandas
    torchsummary torchinfo thop json csv warnings time datetime pprint torchvision.utils mlflow
    swanlab loguru visdom torchmetrics scipy cv2 PIL os shutil pickle yaml numpy"""
)


def attribute(value: Unknown, name: str) -> Any:
    if name == "device" and value.device in ("cpu", "cuda") and value.kind == "tensor":
        return torch.device(value.device)
    if name == "dtype" and isinstance(value.dtype, torch.dtype) and value.kind == "tensor":
        return value.dtype
    dotted = value.name and f"{value.name}.{name}"
    kind = {"shape": "shape", "ndim": "int"}.get(name)
    return value.part(("attribute", name), kind, name=dotted, owner=(value, name))


def item_of(value: Unknown, key: Any) -> Any:
    if value.kind == "shape":
        return (
            _size(value, key) if is_int(key) else Unknown("shape" if type(key) is slice else "int")
        )
    if value.kind in ("tensor", "str"):
        return Unknown(value.kind, value, dtype=value.dtype, device=value.device)
    return value.part(("item", key)) if isinstance(key, (str, int)) else Unknown(like=value)


def _size(shape: Unknown, dim: int) -> Any:
    return shape.part(("item", dim), "int", dim=BATCH if dim == 0 else None, is_measured=dim == 0)


def call(call: Call) -> Any:
    callee = call.function
    before_unknown_call.ask(callee)
    if callee.owner and not callee.name:
        result = _method(callee.owner[0], callee.owner[1], call)
        if result is not MISSING:
            return result
    given = call.given
    parts = callee.name.split(".")
    if PURE_CALLEES.isdisjoint(".".join(parts[:count]) for count in range(1, len(parts) + 1)):
        for each in given:
            escape(each)
        unknown_called.emit(call)
    else:
        pure_callee_called.emit(callee.name, call)
    result = Unknown(like=callee, name=callee.name and callee.name + "()")
    if callee.name:  # so that the methods of a logger are onlookers too
        result.name = callee.name
        result.why = ctx.unknown_because("not-followed", name=callee.name).why
    return result


def half_built(value: Any) -> None:
    """An `__init__` was not followed to its end, so any attribute may exist or differ."""
    if isinstance(value, nn.Module) and not modules.is_initialised(value):
        nn.Module.__init__(value)
    builtin_functions.forget_attributes(value)
    if isinstance(value, nn.Module) and type(value).forward is not nn.Module.forward:
        ctx.mark_incomplete(value)
        for name in value._modules:
            value._modules[name] = modules.UnknownModule(Unknown())


def escape(value: Any, depth: int = 2) -> None:
    """Code that we cannot see may change, keep or call what it is given."""
    if isinstance(value, types.MethodType):
        value = value.__self__
    if isinstance(value, calls.Method):
        value = value.receiver
    if isinstance(value, (list, dict, set, deque)):
        ctx.mark_incomplete(value)
    if isinstance(value, (list, tuple, dict)):
        for each in list(value.values() if isinstance(value, dict) else value)[: 500 * depth]:
            escape(each, depth - 1)
    elif scalars.is_data(value):
        facts = facts_of(value)
        facts.value = facts.bounds = None
        ctx.mark_escaped(value)
    elif isinstance(value, nn.Module):
        if modules.is_initialised(value):
            _escape_module(value)
    elif isinstance(value, (torch.optim.Optimizer, OverlayObject, functions.Function)):
        ctx.mark_escaped(value)
    elif hasattr(value, "optimizer") or classes.is_interpreted(type(value)):
        ctx.mark_escaped(value)
        for each in attributes.own(value).values() if depth else ():
            escape(each, depth - 1)


def _escape_module(module: Any) -> None:
    for tensor in (*module.parameters(), *module.buffers()):
        facts = facts_of(tensor)
        facts.device, facts.dtype_guessed, facts.grad_guessed = None, True, True
    for each in module.modules():
        ctx.mark_escaped(each)


def _method(receiver: Unknown, name: str, call: Call) -> Any:
    """What a method's name says about its result, or `MISSING`."""
    full = call.redirected(None, receiver, name)
    if name in conversion.MOVES.split() and (name != "type" or call.args):
        return _moved(receiver, full)
    if name in KEEP_DTYPE:
        sizes = _reshaped_to(receiver, full)
        if sizes is not None:
            return as_tensor(receiver, sizes)
        result = Unknown(receiver.kind, receiver, dtype=receiver.dtype, device=receiver.device)
        dim = call.get(0, "dim")
        result.is_one_sample = name == "unsqueeze" and is_int(dim) and dim == 0
        return result
    if name == "astype":
        return Unknown(like=receiver, dtype=arrays.torch_dtype(call.get(0, "dtype")))
    if name == "size":
        shape = attribute(receiver, "shape")
        return item_of(shape, call.args[0]) if call.args else shape
    if name in ("dim", "numel", "item"):
        return receiver.part(name, "number" if name == "item" else "int")
    if name in RETURN_TEXT and receiver.kind == "str":
        return Unknown("str", receiver)
    return _backward(receiver, call) if name == "backward" else MISSING


def _reshaped_to(receiver: Unknown, call: Call) -> list[Any] | None:
    # Arrays have `reshape` too.
    if call.name == "view" or (call.name == "reshape" and receiver.kind == "tensor"):
        return fallbacks.requested_sizes(call)
    if call.name == "flatten" and len(call.args) == 2 and is_int(call.args[1]):
        start = call.args[1]
        return [BATCH, *[ANY_SIZE] * start] if start in (1, 2) else None
    return None


def _backward(loss: Unknown, call: Call) -> None:
    if loss.kind == "float" and loss.source and loss.source.name == "item":
        backward_of_a_number.ask(loss.source, call)
    loops.note_training()
    ctx.state(properties.Gradients).hidden = True
    unknown_backward_done.emit(call)


def _moved(receiver: Unknown, call: Call) -> Unknown:
    dtype, device = conversion.destination(call)
    result = Unknown(receiver.kind, receiver, dtype=receiver.dtype, device=receiver.device)
    result.is_one_sample = receiver.is_one_sample
    if dtype is not None:
        result.dtype = None if is_unknown(dtype) else dtype
    if device is not MISSING:
        result.device = device
    if dtype is not None or result.device != receiver.device:
        # A move keeps the dtype, and so the way back to where that came from.
        parents = (receiver.source,) if dtype is None and receiver.source else ()
        result.source = TensorInfo(
            (),
            result.dtype,
            device=result.device,
            site=call.site,
            name=call.name,
            call=call,
            parents=parents,
        )
    return result


def as_tensor(value: Unknown, sizes: list[Any], usual_dtype: Any = torch.float32) -> Any:
    """A stand-in for an unknown that turned out to be a tensor."""
    tensor = shapes.stand_in(sizes, value.dtype or usual_dtype, name="unknown", grad_guessed=True)
    facts = facts_of(tensor)
    facts.dtype_guessed, facts.device = value.dtype is None, value.device
    if value.source is not None and value.source.dtype is value.dtype:
        facts.parents = (value.source,)
    return tensor


def learn_size(value: Unknown, tensor: Any, dim: int) -> None:
    """Settles a size that the program read before a layer showed what it must be."""
    shape, size = value.parts.get(("attribute", "shape")), shapes.size_of(tensor, dim)
    if not isinstance(shape, Unknown) or not is_int(size):
        return
    rank = 0 if facts_of(tensor).rank_guessed else tensor.dim()
    for key, read in shape.parts.items():
        if type(key) is tuple and key[0] == "item" and isinstance(read, Unknown):
            index, count = (*key[1:], rank)[:2]  # unpacking tells the rank
            if dim in (index, index - count):
                read.binding = size
