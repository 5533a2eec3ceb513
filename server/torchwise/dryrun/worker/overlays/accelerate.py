"""Accelerate. Sizes pass through it; devices, dtypes and the loop's order do not."""

from __future__ import annotations

from collections.abc import Iterator

from ..api import OverlayObject, attributes, ctx, not_followed, provides, unknown_values
from .pytorch import loaders, switches
from .pytorch.transfer import on_device
from .standard import iterators


class _PreparedLoader(OverlayObject):
    def __init__(self, loader: loaders.DataLoader) -> None:
        self._loader = loader
        self.dataset = loader.dataset

    def __iter__(self) -> Iterator[object]:
        return iterators.mapped(self._loader, lambda batch: on_device(batch, None))


def _prepared(value: object) -> object:
    unknown_values.escape(value)
    return _PreparedLoader(value) if isinstance(value, loaders.DataLoader) else value


@provides("accelerate.Accelerator")
class Accelerator(OverlayObject):
    def __init__(self, *args: object, **kwargs: object) -> None:
        precision = ctx.call.get(2, "mixed_precision")
        if precision is not None and not (isinstance(precision, str) and precision == "no"):
            # It holds inside the `forward` of each prepared model, and here from now on.
            switches.possible_autocast().__enter__()

    def autocast(self, *args: object, **kwargs: object) -> switches.Autocast:
        return switches.possible_autocast()

    def prepare(self, *values: object, **options: object) -> object:
        if ctx.call.more_args:
            return not_followed(ctx.call)
        prepared = tuple(map(_prepared, values))
        return prepared[0] if len(prepared) == 1 else prepared

    def prepare_model(self, value: object, *args: object, **kwargs: object) -> object:
        return _prepared(value)

    prepare_data_loader = prepare_model

    def backward(self, loss: object, **options: object) -> None:
        attributes.call_method(loss, "backward", **options)

    def unwrap_model(self, model: object, *args: object, **kwargs: object) -> object:
        return model
