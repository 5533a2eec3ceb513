"""The pretend machine, which has GPUs, and the settings of torch that hold for all of it."""

from __future__ import annotations

import contextlib

import torch

from ...core import registry
from ...core.call import Call
from ...core.context import ctx
from ...core.dims import Dim
from ...core.registry import Overlay, answers, constructs, method, overlay, spelled
from ...core.values import Unknown, is_unknown
from ...tensors import creation, devices, roles

GPUS = 2

answers(True, *spelled("torch.cuda torch.accelerator torch.backends.cudnn", "is_available"))
answers(True, "torch.cuda.is_bf16_supported")
answers(False, *spelled("torch.backends.mps torch.mps torch.xpu", "is_available is_built"))
answers(0, "torch.cuda.current_device", "torch.accelerator.current_device_index")
answers(torch.device("cuda"), "torch.accelerator.current_accelerator")
answers(None, *spelled("torch.cuda", "synchronize empty_cache"))
answers(None, *spelled("torch.cuda", "manual_seed manual_seed_all"))
answers(None, *spelled("torch", "set_float32_matmul_precision use_deterministic_algorithms"))
answers(None, *spelled("torch", "set_num_threads set_printoptions"))
overlay("torch.manual_seed", "torch.Generator")(lambda call: Unknown())
overlay("torch.cuda.device")(lambda call: contextlib.nullcontext())
overlay("torch.get_default_dtype")(lambda call: torch.get_default_dtype())


class DefaultDtype:
    def __init__(self) -> None:
        self.is_known = True


@overlay("torch.cuda.set_device")
def _set_device(call: Call) -> None:
    roles.note(call.get(0, "device"), "device")


@overlay("torch.cuda.device_count", "torch.accelerator.device_count")
def _count(call: Call) -> Unknown:
    return any_count()


def any_count() -> Unknown:
    """Of GPUs, or of the processes that drive them."""
    return Unknown("int", dim=Dim.unknown(GPUS))


@overlay("torch.set_default_dtype", "torch.set_default_tensor_type", "torch.set_default_device")
def _set_default(call: Call) -> None:
    given = call.get(0)
    if call.name == "set_default_device":
        ctx.state(devices.Devices).chosen[:] = [] if given is None else [devices.label(given)]
        return
    ctx.state(DefaultDtype).is_known = not is_unknown(given)
    if is_unknown(given) and call.name == "set_default_tensor_type":
        ctx.state(devices.Devices).of_tensor_type = None
    if isinstance(given, str):
        given = getattr(torch.cuda if "cuda" in given else torch, given.rpartition(".")[2], None)
    if isinstance(given, type) and given in creation.LEGACY:
        given, ctx.state(devices.Devices).of_tensor_type = creation.LEGACY[given]
    if isinstance(given, torch.dtype) and given.is_floating_point:
        torch.set_default_dtype(given)


@constructs(torch.device)
def _device(call: Call) -> torch.device | Unknown:
    given, index = call.get(0, "type", call.get(None, "device")), call.get(1, "index")
    is_numbered = index is not None and isinstance(given, str) and given == "cuda"
    kind = devices.gpu(index) if is_numbered else devices.label(given)
    if kind:
        return torch.device(kind)
    unknown = roles.note(Unknown(), "device")
    for name in ("__enter__", "__exit__"):
        unknown.parts["attribute", name] = Overlay(name, _device_block)
    return unknown


@method(torch.device, "__enter__ __exit__")
def _device_block(call: Call) -> object:
    chosen, device = ctx.state(devices.Devices).chosen, call.get(0, default=Unknown())
    if call.name == "__exit__":
        del chosen[-1:]
        return None
    chosen.append(devices.label(device))
    return device


registry.pure.add("torch.utils.tensorboard")
