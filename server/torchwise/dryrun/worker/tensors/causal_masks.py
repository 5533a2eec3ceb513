"""Torch's attention layers do not use a causal mask, so its device does not matter."""

from __future__ import annotations

import inspect

import torch
from torch import nn

from ..core.call import Call
from . import dispatch
from .facts import facts_of

LAYERS = (
    nn.MultiheadAttention, nn.Transformer, nn.TransformerEncoder, nn.TransformerDecoder,
    nn.TransformerEncoderLayer, nn.TransformerDecoderLayer,
)  # fmt: skip
# For each mask: the prefixes of the padding mask and of the `is_causal` that go with it.
PREFIXES = {
    "attn_mask": "",
    "mask": "src_",
    "src_mask": "src_",
    "tgt_mask": "tgt_",
    "memory_mask": "memory_",
}


def dropped(layer: nn.Module | None, call: Call) -> list[torch.Tensor]:
    """See `multi_head_attention_forward`: it needs the mask only for padding, or for weights."""
    if not isinstance(layer, LAYERS):
        return []
    kind = next(each for each in LAYERS if isinstance(layer, each))
    try:
        bound = inspect.signature(kind.forward).bind(layer, *call.args, **call.kwargs)
    except TypeError:
        return []
    bound.apply_defaults()
    given, found = bound.arguments, []
    for name, prefix in PREFIXES.items():
        mask, hint = given.get(name), given.get(prefix + "is_causal", given.get("is_causal"))
        is_needed = given.get(prefix + "key_padding_mask") is not None or given.get("need_weights")
        if isinstance(mask, torch.Tensor) and not is_needed:
            if hint or (hint is None and _may_be_causal(mask)):
                found.append(mask)
    return found


def _may_be_causal(mask: torch.Tensor) -> bool:
    value = facts_of(mask).known_value
    if value is None or mask.dim() != 2:
        return mask.dim() == 2
    with dispatch.really():
        causal = torch.full(value.shape, -torch.inf).triu(1)
        return torch.equal(value, causal.to(value.dtype))
