"""What each of torch's layers asks of its input."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import nn

from ...core.codes import Code
from ...core.dims import Dim
from ...core.values import spread
from ...tensors import modules, shapes

ATTENTION = (
    nn.MultiheadAttention,
    nn.TransformerEncoder,
    nn.TransformerEncoderLayer,
    nn.TransformerDecoderLayer,
)


class Need(NamedTuple):
    ranks: tuple[int, ...]  # empty for any; the usual one is last
    dim: int = -1  # counted from the right, except for the channels of a norm
    size: Dim | None = None  # of that dimension
    setting: str = ""  # the argument of the layer that gives the size
    code: Code | None = None  # of the problem, where the size is another
    weight: torch.Tensor | None = None  # whose dtype the input must have


def of_layer(layer: nn.Module) -> Need | None:
    dims, weight = _spatial_dims(layer), layer._parameters.get("weight")
    rank_of_weight = 0 if weight is None else weight.dim()
    if isinstance(layer, nn.Linear) and rank_of_weight == 2:
        return of_linear(weight)
    if isinstance(layer, nn.modules.conv._ConvNd) and rank_of_weight > 2:
        return of_convolution(weight, layer.groups, layer.transposed)
    if isinstance(layer, (nn.RNNBase, nn.RNNCellBase)):
        ranks = (2, 3) if isinstance(layer, nn.RNNBase) else (1, 2)
        size = _setting(layer, "input_size")
        return Need(ranks, -1, size, "input_size", "rnn-input-size", next(layer.parameters()))
    if isinstance(layer, ATTENTION):
        return _of_attention(layer)
    name = type(layer).__name__
    if dims and "Pool" in name and "Unpool" not in name:
        return Need(() if "Adaptive" in name else (dims + 1, dims + 2))
    return _of_norm(layer, dims, weight)


def of_linear(weight: torch.Tensor) -> Need:
    return Need((), -1, _weight_size(weight, 1), "in_features", "linear-input-size", weight)


def of_convolution(weight: torch.Tensor, groups: int, is_transposed: bool = False) -> Need:
    dims = weight.dim() - 2
    size = _weight_size(weight, 0) if is_transposed else _weight_size(weight, 1, groups)
    return Need((dims + 1, dims + 2), -dims - 1, size, "in_channels", "conv-input-channels", weight)


def _of_norm(layer: nn.Module, dims: int, weight: torch.Tensor) -> Need | None:
    code: Code = "norm-feature-size"
    if isinstance(layer, nn.modules.batchnorm._BatchNorm):
        ranks = {0: (2, 3, 4, 5), 1: (2, 3)}.get(dims, (dims + 2,))
        has_size = layer.affine or layer.track_running_stats
        size = _setting(layer, "num_features") if has_size else None
        return Need(ranks, 1, size, "num_features", code, weight)
    if isinstance(layer, nn.modules.instancenorm._InstanceNorm):
        size = _setting(layer, "num_features") if layer.affine else None
        return Need((dims + 1, dims + 2), -dims - 1, size, "num_features", code)
    if isinstance(layer, nn.GroupNorm):
        size = _setting(layer, "num_channels") if layer.affine else None
        return Need((2, 3, 5, 4), 1, size, "num_channels", code, weight)
    if isinstance(layer, nn.LayerNorm) and len(layer.normalized_shape) == 1:
        (given,) = spread([modules.setting(layer, "normalized_shape", layer.normalized_shape)])
        return Need((), -1, Dim.of(given), "normalized_shape", code, weight)
    return None


def _of_attention(layer: nn.Module) -> Need | None:
    for attention in layer.modules():
        if isinstance(attention, nn.MultiheadAttention):
            weight = attention.out_proj.weight
            setting = "embed_dim" if layer is attention else "d_model"
            return Need(
                (2, 3), -1, _weight_size(weight, 0), setting, "attention-input-size", weight
            )
    return None


def _setting(layer: nn.Module, name: str) -> Dim:
    return Dim.of(modules.setting(layer, name, getattr(layer, name)))


def _weight_size(weight: torch.Tensor, dim: int, factor: int = 1) -> Dim:
    return shapes.dims_of(weight)[dim] * factor


def _spatial_dims(layer: nn.Module) -> int:
    """2 for a `MaxPool2d`, and 0 where the name does not say."""
    name = next(
        base.__name__ for base in type(layer).__mro__ if base.__module__.startswith("torch")
    )
    return int(name[-2]) if name.endswith(("1d", "2d", "3d")) else 0
