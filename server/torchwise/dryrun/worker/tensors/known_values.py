"""Small constant tensors keep their data."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch
from torch import nn

from ..core.call import Call
from . import dispatch, names
from .facts import facts_of, tensors_in

if TYPE_CHECKING:
    from .substitutes import Extra

MAX_ELEMENTS = 4096


def _with_data(value: object) -> Any:
    if isinstance(value, torch.Tensor):
        return facts_of(value).known_value.clone()
    if isinstance(value, (list, tuple)):
        return (list if isinstance(value, list) else tuple)(map(_with_data, value))
    return {key: _with_data(each) for key, each in value.items()} if type(value) is dict else value


def compute(
    call: Call,
    operands: list[torch.Tensor],
    results: list[torch.Tensor],
    layer: nn.Module | None,
    extra: Extra,
) -> list[torch.Tensor] | None:
    if layer is not None or extra.has_made_up_values or call.name in names.RANDOM or not results:
        return None
    if any(each.numel() > MAX_ELEMENTS or each.requires_grad for each in results):
        return None
    if any(facts_of(each).known_value is None for each in operands):
        return None
    if dispatch.mode.made_up_size or dispatch.mode.made_up_number:
        return None
    try:
        with dispatch.really(), torch.no_grad():
            args = _with_data(call.args)
            values = tensors_in(call.function(*args, **_with_data(call.kwargs))) or args[:1]
    except Exception:
        return None
    same = [each.shape for each in values] == [each.shape for each in results]
    return values if same and not any(each.is_meta for each in values) else None
