"""Lightning's modules. `lightning_trainer` calls their hooks."""

from __future__ import annotations

import contextlib
import types
from typing import Any

from torch import nn

from ..core import frames
from ..core.context import ctx
from ..core.registry import OverlayObject, answers, provides, spelled
from ..core.values import first_unknown, spread
from ..interp import attributes, iteration
from ..tensors import devices
from ..tensors.facts import facts_of
from .settings_objects import Settings

PACKAGES = "lightning lightning.pytorch pytorch_lightning"
CORE = f"{PACKAGES} lightning.pytorch.core pytorch_lightning.core"

answers(None, *spelled(PACKAGES, "seed_everything"))


def _arguments_of(frame: frames.Frame, function: frames.Definition) -> dict[str, Any]:
    names, rest = frame.scope.names, function.site.node.args.kwarg
    given = {name: names[name] for name in function.keywords[1:] if name in names}
    return {**given, **iteration.entries(names.get(rest.arg, {}))} if rest else given


class _WithHyperparameters(OverlayObject):
    @property
    def hparams(self) -> Any:
        return vars(self).setdefault("_hparams", ctx.mark_incomplete(Settings()))

    def save_hyperparameters(self, *chosen: Any, ignore: Any = None, **options: Any) -> None:
        ignored = iteration.collect(spread([ignore]))
        if ctx.is_incomplete(ignored) or first_unknown(ignored) is not None:
            return
        found = self._chosen(chosen)
        self.hparams.update({name: each for name, each in found.items() if name not in ignored})

    def _chosen(self, chosen: tuple[Any, ...]) -> dict[str, Any]:
        if chosen and isinstance(chosen[0], (dict, types.SimpleNamespace)):
            return chosen[0] if isinstance(chosen[0], dict) else vars(chosen[0])
        if not all(isinstance(each, str) for each in chosen):
            return {}
        given: dict[str, Any] = {}
        for frame in ctx.frames():  # a subclass's argument wins over its parent's
            if frame.receiver is self and frame.function and frame.function.__name__ == "__init__":
                given.update(_arguments_of(frame, frame.function))
        return {name: each for name, each in given.items() if name in chosen or not chosen}


@provides(*spelled(CORE, "LightningDataModule"))
class DataModule(_WithHyperparameters):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass


@provides(*spelled(CORE, "LightningModule"))
class LightningModule(_WithHyperparameters, nn.Module):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        nn.Module.__init__(self)

    @property
    def device(self) -> Any:
        weight = next(self.parameters(), None)
        label = None if weight is None or nn.parameter.is_lazy(weight) else facts_of(weight).device
        return devices.as_value(label)

    def _nothing(self, *args: Any, **kwargs: Any) -> None:
        return None

    log = log_dict = print = _nothing

    def manual_backward(self, loss: Any, *args: Any, **kwargs: Any) -> None:
        attributes.call_method(loss, "backward", *args, **kwargs)

    def toggle_optimizer(self, *args: Any, **kwargs: Any) -> Any:
        doubt_gradients(self)
        return contextlib.nullcontext()

    toggled_optimizer = toggle_optimizer

    def freeze(self) -> Any:
        attributes.call_method(self, "requires_grad_", False)
        return attributes.call_method(self, "eval")

    def unfreeze(self) -> Any:
        attributes.call_method(self, "requires_grad_", True)
        return attributes.call_method(self, "train")


def doubt_gradients(model: nn.Module) -> None:
    """With several optimizers, Lightning freezes the weights of all but the one in use."""
    for parameter in model.parameters():
        facts_of(parameter).grad_guessed = True
