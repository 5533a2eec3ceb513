"""Attributes of tensors."""

from __future__ import annotations

import torch

from ..core.call import Call
from ..core.context import ctx
from ..core.values import MISSING, Unknown
from . import conversion, devices, ops, roles, shapes
from .events import gradient_missing
from .facts import CONFUSED, facts_of, has_facts

VIEWS = ("T", "mT", "H", "mH", "real", "imag", "data")
NOT_KEPT = ("grad_fn", "is_leaf", "is_meta", "_version", "_base", "names", "is_mps")


def read(tensor: torch.Tensor, name: str) -> object:
    facts = facts_of(tensor)
    if name == "shape":
        return shapes.shape_of(tensor)
    if name == "ndim":
        return conversion.rank_of(tensor)
    if name == "dtype":
        is_known = not facts.dtype_guessed and not facts.autocast
        return tensor.dtype if is_known else roles.note(Unknown(), "dtype")
    if name == "device":
        return devices.as_value(facts.device)
    if name in ("is_cuda", "is_cpu"):
        return Unknown() if facts.device in (None, CONFUSED) else name == f"is_{facts.device}"
    if name == "requires_grad":
        return tensor.requires_grad or (Unknown("bool") if facts.grad_guessed else False)
    if name == "grad":
        return _gradient(tensor)
    if name in VIEWS:
        call = Call(lambda x: getattr(x, name), [tensor], {}, name=name)
        call.sites[0] = call.site.at(getattr(call.site.node, "value", call.site.node))
        return ops.perform(call)
    return Unknown() if name in NOT_KEPT else MISSING


class Gradients:
    def __init__(self) -> None:
        self.hidden = False  # a backward pass ran that we could not follow


def _gradient(tensor: torch.Tensor) -> object:
    gradient = tensor.grad if tensor.is_leaf else None
    if gradient is None:
        unsure = ctx.state(Gradients).hidden or facts_of(tensor).grad_guessed or ctx.probing
        if unsure or ctx.has_escaped(tensor):
            return Unknown()
        gradient_missing.emit(tensor)
    return gradient


def write(tensor: torch.Tensor, name: str, value: object) -> None:
    if name == "requires_grad":
        conversion.set_requires_grad(tensor, value)
    elif name == "data":
        conversion.replace_data(tensor, value)
    elif name == "grad":
        if tensor.is_leaf and value is None:
            tensor.grad = None
        else:
            ctx.mark_escaped(tensor)
    elif not hasattr(torch.Tensor, name) and not name.startswith("_torchwise"):
        setattr(tensor, name, value)


def of_holder(holder: object, value: object) -> object:
    """A tensor that a distribution computed on first use, like its other ones in all but size."""
    if isinstance(value, torch.Tensor) and not has_facts(value):
        known = [each for each in vars(holder).values() if isinstance(each, torch.Tensor)]
        like = next((each for each in known if has_facts(each) and each.shape == value.shape), None)
        if like is not None:
            return shapes.like(like)
    return Unknown("shape") if isinstance(value, torch.Size) else value
