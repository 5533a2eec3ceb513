"""Moves a batch to a device, as the libraries that run a loop do."""

from __future__ import annotations

from ...core.values import Unknown
from ...tensors import nested


def on_device(batch: object, device: str | None) -> object:
    """They also look into dataclasses, and call `to` on whatever has it."""
    plain = (int, float, str, type(None))
    return nested.on_device(batch, device, lambda e: e if isinstance(e, plain) else Unknown())
