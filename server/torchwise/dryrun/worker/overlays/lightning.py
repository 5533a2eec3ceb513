"""Lightning: its modules, and one short epoch of each stage, with the hooks in their real order."""

from __future__ import annotations

import contextlib
import itertools
import types
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import nn

from ..api import (
    AttributeDict,
    Elided,
    Lazy,
    OverlayObject,
    Unknown,
    answers,
    attributes,
    calls,
    code_skipped,
    ctx,
    devices,
    facts_of,
    first_unknown,
    frames,
    functions,
    is_int,
    is_unknown,
    iteration,
    loops,
    model_probed,
    modules,
    not_followed,
    provides,
    spelled,
    spread,
    tensors_in,
    unknown_values,
    words,
)
from .pytorch import loaders, switches
from .pytorch.transfer import on_device

PACKAGES = "lightning lightning.pytorch pytorch_lightning"
CORE = f"{PACKAGES} lightning.pytorch.core pytorch_lightning.core"

answers(None, *spelled(PACKAGES, "seed_everything"))


def _arguments_of(frame: frames.Frame, function: frames.Definition) -> dict[str, object]:
    names, rest = frame.scope.names, function.site.node.args.kwarg
    given = {name: names[name] for name in function.keywords[1:] if name in names}
    return {**given, **iteration.entries(names.get(rest.arg, {}))} if rest else given


class _WithHyperparameters(OverlayObject):
    @property
    def hparams(self) -> AttributeDict:
        return vars(self).setdefault("_hparams", ctx.mark_incomplete(AttributeDict()))

    def save_hyperparameters(
        self, *chosen: object, ignore: object = None, **options: object
    ) -> None:
        ignored = iteration.collect(spread([ignore]))
        if ctx.is_incomplete(ignored) or first_unknown(ignored) is not None:
            return
        found = self._chosen(chosen)
        self.hparams.update({name: each for name, each in found.items() if name not in ignored})

    def _chosen(self, chosen: tuple[object, ...]) -> dict[str, object]:
        if chosen and isinstance(chosen[0], (dict, types.SimpleNamespace)):
            return chosen[0] if isinstance(chosen[0], dict) else vars(chosen[0])
        if not all(isinstance(each, str) for each in chosen):
            return {}
        given: dict[str, object] = {}
        for frame in ctx.frames():  # a subclass's argument wins over its parent's
            if frame.receiver is self and frame.function and frame.function.__name__ == "__init__":
                given.update(_arguments_of(frame, frame.function))
        return {name: each for name, each in given.items() if name in chosen or not chosen}


@provides(*spelled(CORE, "LightningDataModule"))
class DataModule(_WithHyperparameters):
    def __init__(self, *args: object, **kwargs: object) -> None:
        pass


@provides(*spelled(CORE, "LightningModule"))
class LightningModule(_WithHyperparameters, nn.Module):
    def __init__(self, *args: object, **kwargs: object) -> None:
        nn.Module.__init__(self)

    @property
    def device(self) -> object:
        weight = next(self.parameters(), None)
        label = None if weight is None or nn.parameter.is_lazy(weight) else facts_of(weight).device
        return devices.as_value(label)

    def _nothing(self, *args: object, **kwargs: object) -> None:
        return None

    log = log_dict = print = _nothing

    def manual_backward(self, loss: object, *args: object, **kwargs: object) -> None:
        attributes.call_method(loss, "backward", *args, **kwargs)

    def toggle_optimizer(self, *args: object, **kwargs: object) -> object:
        doubt_gradients(self)
        return contextlib.nullcontext()

    toggled_optimizer = toggle_optimizer

    def freeze(self) -> object:
        attributes.call_method(self, "requires_grad_", False)
        return attributes.call_method(self, "eval")

    def unfreeze(self) -> object:
        attributes.call_method(self, "requires_grad_", True)
        return attributes.call_method(self, "train")


def doubt_gradients(model: nn.Module) -> None:
    """With several optimizers, Lightning freezes the weights of all but the one in use."""
    for parameter in model.parameters():
        facts_of(parameter).grad_guessed = True


DEVICES = {"cpu": "cpu", "gpu": "cuda", "cuda": "cuda"}
TRANSFER_HOOKS = words("on_before_batch_transfer transfer_batch_to_device on_after_batch_transfer")
# With one of these, an epoch may end early or be shared out, and have another last batch.
SHORTENING = words(
    """fast_dev_run overfit_batches max_steps limit_train_batches limit_val_batches
    limit_test_batches strategy num_nodes"""
)


class Stage(NamedTuple):
    name: str  # as in `on_validation_start`
    short_name: str  # as in `val_dataloader`
    step: str


TRAINING = Stage("train", "train", "training_step")
VALIDATION = Stage("validation", "val", "validation_step")
TEST = Stage("test", "test", "test_step")


def _own_function(owner: object, name: str) -> functions.Function | None:
    function = getattr(type(owner), name, None)
    while isinstance(function, calls.Wrapper):
        function = function.inner
    return function if isinstance(function, functions.Function) else None


def _hook(owner: object, name: str, *args: object, default: object = None) -> object:
    """Calls the program's own method with as many of `args` as it takes."""
    if not attributes.overrides(owner, name):
        return default
    function = _own_function(owner, name)
    if function and not function.site.node.args.vararg:
        missing = max(len(function.required) - 1 - len(args), 0)
        args = (*args, *(Unknown() for _ in range(missing)))[: len(function.positional) - 1]
    return attributes.call_method(owner, name, *args)


@provides(*spelled(PACKAGES, "Trainer"))
class Trainer(OverlayObject):
    def __init__(self, *args: object, **kwargs: object) -> None:
        self._call = ctx.call

    def fit(self, *args: object, **kwargs: object) -> object:
        call = ctx.call
        training = call.get(1, "train_dataloaders", call.get(None, "train_dataloader"))
        stages = {TRAINING: training, VALIDATION: call.get(2, "val_dataloaders")}
        return self._start("fit", stages)

    def validate(self, *args: object, **kwargs: object) -> object:
        return self._start("validate", {VALIDATION: ctx.call.get(1, "dataloaders")})

    def test(self, *args: object, **kwargs: object) -> object:
        return self._start("test", {TEST: ctx.call.get(1, "dataloaders")})

    def _start(self, purpose: str, stages: dict[Stage, object]) -> object:
        call = ctx.call
        model, data = call.get(0, "model"), call.get(None, "datamodule")
        if not isinstance(model, LightningModule) or not modules.is_initialised(model):
            return not_followed(call)
        if isinstance(call.get(1), DataModule):
            data, stages = call.get(1), dict.fromkeys(stages)
        _Session(self, model, data).perform(purpose, stages)
        return Unknown()


class _Session:
    """One call of `fit`, `validate` or `test`."""

    def __init__(self, trainer: Trainer, model: LightningModule, data: object) -> None:
        self.trainer, self.model, self.data, self.call = trainer, model, data, ctx.call
        self.options = options = trainer._call
        self.callbacks = iteration.collect(spread([options.get(None, "callbacks")]))
        accelerator, gpus = options.get(None, "accelerator"), options.get(None, "gpus")
        # Left to itself, it takes a GPU in one version and the CPU in another.
        named = DEVICES.get(accelerator) if isinstance(accelerator, str) else None
        self.device = "cuda" if is_int(gpus) and gpus else named
        self.changes_dtypes = self._is_set("precision", "plugins")

    def _is_set(self, *options: str) -> bool:
        return any(self.options.get(None, name) is not None for name in options)

    def notify(self, name: str, *args: object) -> None:
        for callback in self.callbacks:
            _hook(callback, name, self.trainer, self.model, *args)
        _hook(self.model, name, *args)

    def perform(self, purpose: str, stages: dict[Stage, object]) -> None:
        code_skipped.emit()  # the trainer and its callbacks do more than the trace shows
        self.callbacks += iteration.collect(spread([_hook(self.model, "configure_callbacks")]))
        for owner in (self.data, self.model):
            _hook(owner, "prepare_data")
        _hook(self.data, "setup", purpose)
        self.notify("setup", purpose)
        _hook(self.model, "configure_model")
        if self.call.get(None, "ckpt_path") is not None:
            self.notify("on_load_checkpoint", Unknown())
        modules.move(self.model, Unknown() if self.changes_dtypes else None, self.device, self.call)
        with switches.possible_autocast() if self.changes_dtypes else contextlib.nullcontext():
            if purpose == "fit":
                self._fit(stages[TRAINING], stages[VALIDATION])
            else:
                ((stage, given),) = stages.items()
                self._evaluate(stage, self._loader(stage, given))
        self._doubt_modes()
        modules.move(self.model, None, None, self.call)
        _hook(self.data, "teardown", purpose)
        self.notify("teardown", purpose)

    def _fit(self, training: object, validation: object) -> None:
        """It leaves the modes of the layers as the program set them."""
        unknown_values.escape(_hook(self.model, "configure_optimizers"), depth=3)
        step = _own_function(self.model, TRAINING.step)
        if step and "optimizer_idx" in step.keywords:
            doubt_gradients(self.model)
        self.notify("on_fit_start")
        validation = self._loader(VALIDATION, validation)
        if validation is not None:  # its steps are left out, as many skip their work there
            self.notify("on_sanity_check_start")
            self.notify("on_sanity_check_end")
        training = self._loader(TRAINING, training)
        for name in ("on_train_start", "on_train_epoch_start"):
            self.notify(name)
        self._epoch(TRAINING, training)
        self._evaluate(VALIDATION, validation)
        self._doubt_modes()
        for name in ("on_train_epoch_end", "on_train_end", "on_fit_end"):
            self.notify(name)

    def _evaluate(self, stage: Stage, loader: object) -> None:
        if loader is None:
            return
        modes = {each: each.training for each in self.model.modules()}
        with switches.GradMode(False):
            attributes.call_method(self.model, "eval")
            for moment in ("model_eval", "start", "epoch_start"):
                self.notify(f"on_{stage.name}_{moment}")
            self._epoch(stage, loader)
            for moment in ("epoch_end", "end"):
                self.notify(f"on_{stage.name}_{moment}")
        for module, was_training in modes.items():
            module.training = was_training
        self.notify(f"on_{stage.name}_model_train")

    def _doubt_modes(self) -> None:
        """Versions differ in which modes they leave behind."""
        for each in self.model.modules():
            modules.info(each).mode_guessed = True

    def _loader(self, stage: Stage, given: object) -> object:
        limit = self.options.get(None, f"limit_{stage.short_name}_batches")
        is_off = isinstance(limit, (int, float)) and limit == 0
        if is_off or not attributes.overrides(self.model, stage.step):
            return None
        if given is not None:
            return given
        name = f"{stage.short_name}_dataloader"
        source = self.data if is_unknown(self.data) else _hook(self.model, name)
        return _hook(self.data, name, default=source)

    def _batches(self, loader: object) -> Iterator[object]:
        if not isinstance(loader, loaders.DataLoader):
            return iter([Unknown(like=loader), Elided()])
        ctx.mark_escaped(loader)  # the trainer gives it a sampler, and tells that the epoch
        counts = [self.options.get(None, name, 1) for name in ("devices", "gpus")]
        is_shared_out = not all(is_int(each) and each <= 1 for each in counts)
        batches = iteration.iterate(loader)
        if is_shared_out or self._is_set(*SHORTENING):
            return iter([*itertools.islice(batches, 1), Elided()])
        return batches

    def _epoch(self, stage: Stage, loader: object) -> None:
        if loader is None:
            return
        rounds = loops.rounds(ctx.frame, self.call.site.node, Lazy(None, self._batches(loader)))
        for index, batch in enumerate(rounds):
            if type(batch) is Elided:
                continue
            code_skipped.emit()
            moved = self._moved(batch)
            self.notify(f"on_{stage.name}_batch_start", moved, index)
            result = _hook(self.model, stage.step, moved, index)
            if stage is TRAINING:
                self._learn(result)
            self.notify(f"on_{stage.name}_batch_end", Unknown(), moved, index)

    def _moved(self, batch: object) -> object:
        owners = (self.model, self.data)
        if any(attributes.overrides(owner, name) for owner in owners for name in TRANSFER_HOOKS):
            return Unknown()
        moved = on_device(batch, self.device)
        if self.changes_dtypes:
            for tensor in tensors_in(moved):
                facts_of(tensor).dtype_guessed |= tensor.is_floating_point()
        return moved

    def _learn(self, result: object) -> None:
        loss = result.get("loss") if isinstance(result, dict) else result
        is_automatic = getattr(self.model, "automatic_optimization", True) is True
        has_own_backward = attributes.overrides(self.model, "backward")
        if isinstance(loss, torch.Tensor) and is_automatic and not has_own_backward:
            self.notify("on_before_zero_grad", Unknown())
            self.notify("on_before_backward", loss)
            attributes.call_method(loss, "backward")
            self.notify("on_after_backward")
            self.notify("on_before_optimizer_step", Unknown())
            for name in ("configure_gradient_clipping", "optimizer_step", "optimizer_zero_grad"):
                _hook(self.model, name)
            for parameter in self.model.parameters():
                parameter.grad = None


@model_probed.listen
def _probe_training_step(model: object) -> None:
    # These may build or replace layers, from data that a probe does not have.
    is_unfinished = any(attributes.overrides(model, name) for name in ("setup", "configure_model"))
    if isinstance(model, LightningModule) and not is_unfinished:
        _hook(model, TRAINING.step, ctx.unknown_because("probed", name="batch"), Unknown("int"))
