"""The peak memory of one training step, by replaying the backward pass over sizes alone."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import nn
from torch.autograd.graph import Node

from ...core.tensor_info import TensorInfo
from ...tensors import graph

# Their gradient is the incoming one, or a view of it.
PASSES_ON = (
    "View", "UnsafeView", "Reshape", "T", "Transpose", "Permute", "Squeeze", "Unsqueeze", "Add",
    "Alias", "Clone", "Expand", "Cat", "Stack", "Sum",
)  # fmt: skip
# Values that a recurrent layer keeps for each hidden unit and time step.
RECURRENT_VALUES = {"LSTM": 7, "GRU": 7}
CPU_LSTM_VALUES = 16  # oneDNN's workspace
FUSED_NODES = range(-4, 7)  # around the softmax of `scaled_dot_product_attention`


class Change(NamedTuple):
    """Bytes that are taken (or given back), by whether they grow with the batch."""

    batched: int
    fixed: int


def size(tensor: torch.Tensor) -> int:
    return int(tensor.numel() * tensor.element_size())


def _storage(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def _incoming(node: Node) -> int:
    found = getattr(node, "_input_metadata", ())
    return sum(
        math.prod(each.shape) * getattr(each, "dtype", torch.float32).itemsize for each in found
    )


def recurrent_bytes(sources: list[TensorInfo]) -> int:
    """The dry run does not unroll recurrent layers, so its graph lacks their gates."""
    runs = {id(e.call): e for e in sources if isinstance(e.layer, nn.RNNBase) and e.name != "move"}
    total = 0
    for facts in runs.values():
        layer = facts.layer
        if facts.call is None or not facts.requires_grad or not facts.parents:
            continue
        is_one_dnn = layer.mode == "LSTM" and facts.device != "cuda"
        per_unit = CPU_LSTM_VALUES if is_one_dnn else RECURRENT_VALUES.get(layer.mode, 1)
        units = layer.hidden_size * layer.num_layers * (1 + layer.bidirectional)
        total += math.prod(facts.parents[0].shape[:-1]) * units * per_unit * facts.dtype.itemsize
    return total


class Backward:
    """What a graph holds at the end of the forward pass, and how that changes node by node."""

    def __init__(
        self, loss: torch.Tensor, weights: list[torch.Tensor], keeps_gradients: bool, gates: int
    ) -> None:
        nodes = graph.nodes([loss])
        self._leaves = {each for each in nodes if type(each).__name__ == "AccumulateGrad"}
        self._nodes = sorted(set(nodes) - self._leaves, key=lambda each: -each._sequence_nr())
        self._weights = set(map(_storage, weights))
        self._keeps_gradients = keeps_gradients
        # `meta` spells attention out; a real device does not keep its table of scores.
        self._scores = {
            node._sequence_nr() + offset: _incoming(node)
            for node in self._nodes
            if type(node).__name__.startswith("SafeSoftmax")
            for offset in FUSED_NODES
        }
        self._released = self._last_uses()
        self.saved = sum(self._released.values()) + gates
        self._changes = list(self._replay())

    def _last_uses(self) -> dict[Node, int]:
        last: dict[int, tuple[Node, int]] = {}
        for node in self._nodes:
            for number, saved in graph.saved_by([node]):
                tensor = saved.tensor
                if _storage(tensor) in self._weights or size(tensor) == self._scores.get(number):
                    continue
                held = tensor.untyped_storage().nbytes()
                held = min(held, size(tensor)) if tensor.grad_fn is None else held  # data, sliced
                is_halved = saved.autocast and tensor.dtype is torch.float32
                last[_storage(tensor)] = node, held // 2 if is_halved else held
        released: dict[Node, int] = {}
        for node, held in last.values():
            released[node] = released.get(node, 0) + held
        return released

    def _leaf_behind(self, node: Node) -> Node | None:
        """The leaf whose gradient this node only transposes, if any."""
        while node not in self._leaves and len(node.next_functions) == 1:
            if not type(node).__name__.startswith(("TBack", "Transpose", "View")):
                return None
            node = node.next_functions[0][0]
        return node if node in self._leaves else None

    def _replay(self) -> Iterator[Change]:
        waiting: dict[Node, int] = {}
        shared = 0  # a gradient that two branches share until one of them computes
        for node in self._nodes:
            if self._leaf_behind(node) is not None:
                continue
            own, batched, fixed, brief = waiting.pop(node, 0), 0, 0, 0
            passes_on = type(node).__name__.partition("Backward")[0] in PASSES_ON
            for following, _ in node.next_functions:
                leaf = following and self._leaf_behind(following)
                if leaf is not None:
                    is_first = leaf not in waiting and not self._keeps_gradients
                    waiting[leaf] = 0
                    fixed += size(leaf.variable) * is_first
                    brief += size(leaf.variable) * (not is_first)
                elif following is not None and following not in waiting:
                    needed = _incoming(following)
                    is_fused = needed == self._scores.get(following._sequence_nr())
                    waiting[following] = 0 if is_fused else needed
                    batched += waiting[following]
            if passes_on:
                yield Change(min(batched - own, 0), fixed)
                yield Change(-self._released.get(node, 0), 0)
                shared += max(batched - own, 0)
            else:
                yield Change(batched + shared, fixed + brief)
                yield Change(-own - self._released.get(node, 0), -brief)
                shared = 0

    def peak(self, scale: float = 1.0) -> int:
        """The most bytes held at once, for a batch that is `scale` times as large."""
        held = most = self.saved * scale
        for change in self._changes:
            held += change.batched * scale + change.fixed
            most = max(most, held)
        return int(most)
