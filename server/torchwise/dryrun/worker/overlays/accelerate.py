"""Accelerate. Sizes pass through it; devices, dtypes and the loop's order do not."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..api import OverlayObject, attributes, ctx, not_followed, provides, unknown_values
from .pytorch import loaders, switches
from .pytorch.transfer import on_device
from .standard import iterators


class _PreparedLoader(OverlayObject):
    def __init__(self, loader: loaders.DataLoader) -> None:
        self._loader = loader
        self.dataset = loader.dataset

    def __iter__(self) -> Iterator[Any]:
        return iterators.mapped(self._loader, lambda batch: on_device(batch, None))


def _prepared(value: Any) -> Any:
    unknown_values.escape(value)
    return _PreparedLoader(value) if isinstance(value, loaders.DataLoader) else value


@provides("accelerate.Accelerator")
class Accelerator(OverlayObject):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        precision = ctx.call.get(2, "mixed_precision")
        if precision is not None and not (isinstance(precision, str) and precision == "no"):
            # It holds inside the `forward` of each prepared model, and here from now on.
            switches.possible_autocast().__enter__()

    def autocast(self, *args: Any, **kwargs: Any) -> switches.Autocast:
        return switches.possible_autocast()

    def prepare(self, *values: Any, **options: Any) -> Any:
        if ctx.call.more_args:
            return not_followed(ctx.call)
        prepared = tuple(map(_prepared, values))
        return prepared[0] if len(prepared) == 1 else prepared

    def prepare_model(self, value: Any, *args: Any, **kwargs: Any) -> Any:
        return _prepared(value)

    prepare_data_loader = prepare_model

    def backward(self, loss: Any, **options: Any) -> None:
        attributes.call_method(loss, "backward", **options)

    def unwrap_model(self, model: Any, *args: Any, **kwargs: Any) -> Any:
        return model
