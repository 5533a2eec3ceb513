"""torchvision's transforms: the classes and the functions, in both versions."""

from __future__ import annotations

import copy
from collections.abc import Callable

import torch
from torch import nn

from ...api import (
    HEIGHT,
    Call,
    Handler,
    OverlayObject,
    Unknown,
    calls,
    ctx,
    fix,
    is_unknown,
    iteration,
    overlay,
    provide,
    resolve,
    say,
    shapes,
)
from .. import pillow
from . import faults, operations
from .faults import V1, V2
from .operations import Step

Operation = Callable[[object, Step], object]
# Each row: what they do, their settings in order, the classes, and the functions.
TABLE: list[tuple[Operation, str, str, str]] = [
    (operations.resize, "size interpolation max_size", "Resize", "resize"),
    (operations.crop, "size", "CenterCrop RandomCrop RandomResizedCrop", "center_crop"),
    (operations.crop, "top left height width", "", "crop"),
    (operations.crop, "top left height width size", "", "resized_crop"),
    (operations.pad, "padding", "Pad", "pad"),
    (operations.rotate, "angle interpolation expand", "RandomRotation", "rotate"),
    (operations.grayscale, "num_output_channels", "Grayscale", "rgb_to_grayscale to_grayscale"),
    (operations.to_tensor, "", "ToTensor", "to_tensor"),
    (operations.to_bytes, "", "PILToTensor ToImage", "pil_to_tensor to_image"),
    (operations.to_pil, "mode", "ToPILImage", "to_pil_image"),
    (operations.to_dtype, "dtype", "ConvertImageDtype ToDtype", "convert_image_dtype to_dtype"),
    (operations.normalize, "mean std", "Normalize", "normalize"),
    (operations.erase, "", "RandomErasing", ""),
    (
        operations.same,
        "",
        """RandomHorizontalFlip RandomVerticalFlip ColorJitter RandomAffine RandomPerspective
        RandomGrayscale GaussianBlur RandomInvert RandomPosterize RandomSolarize RandomEqualize
        RandomAdjustSharpness RandomAutocontrast AutoAugment RandAugment TrivialAugmentWide AugMix
        ElasticTransform""",
        """hflip vflip affine perspective gaussian_blur invert posterize solarize equalize
        autocontrast adjust_brightness adjust_contrast adjust_saturation adjust_hue adjust_gamma
        adjust_sharpness""",
    ),
]
ONLY_IN_V2 = ("ToImage", "ToDtype", "to_image", "to_dtype")


def _settings(order: str, args: list[object], kwargs: dict[str, object]) -> dict[str, object]:
    given = {**dict(zip(order.split(), args)), **kwargs}
    if "output_size" in given:
        given["size"] = given["output_size"]
    return {name: resolve(value) for name, value in given.items()}


class Transform(OverlayObject, nn.Module):
    """A module, as most of the real ones are, so that it may stand in a `Sequential`."""

    _is_v2 = False

    def __init__(self, *args: object, **kwargs: object) -> None:
        nn.Module.__init__(self)
        self._call = ctx.call

    def forward(self, *inputs: object, **named: object) -> object:
        """Several inputs are v2's samples with masks or boxes, which are not followed."""
        given = [*inputs, *named.values()]
        if len(given) != 1 or ctx.call.more_args or ctx.has_escaped(self):
            return Unknown()
        return self._transform(resolve(given[0]))

    def _transform(self, image: object) -> object:
        raise NotImplementedError


class Simple(Transform):
    _order = ""
    _operation: Operation

    def _transform(self, image: object) -> object:
        settings = _settings(self._order, self._call.args, self._call.kwargs)
        settings.update({k: v for k, v in vars(self).items() if k in self._order.split()})
        step = Step(type(self).__name__, settings, self._call, self._is_v2)
        return type(self)._operation(image, step)


class Lambda(Transform):
    def _transform(self, image: object) -> object:
        is_selective = len(self._call.args) > 1
        return Unknown() if is_selective else calls.invoke(self._call.get(0, "lambd"), image)


class Compose(Transform):
    def __init__(self, *args: object, **kwargs: object) -> None:
        super().__init__()
        self.transforms = self._call.get(0, "transforms")

    def _transform(self, image: object) -> object:
        steps = iteration.collect(self.transforms)
        if ctx.is_incomplete(steps):
            return Unknown()
        for step in steps:
            if isinstance(step, type) and issubclass(step, Transform):
                if step.__name__ == "ToTensor" and not step._is_v2:
                    faults.not_called(step, self._call.site_of(step))
                return Unknown()
            image = calls.invoke(step, image)
        return self._noting_the_cure(image) if isinstance(image, pillow.Image) else image

    def _noting_the_cure(self, image: pillow.Image) -> pillow.Image:
        picture = copy.copy(pillow.picture_of(image))
        listing = self._call.site_of(self.transforms)
        addition = faults.appended(listing, faults.to_tensor_code(self._is_v2))
        picture.to_tensor = [fix(say("image.add-to-tensor"), addition)]
        return pillow.Image(picture)


class Chance(Compose):
    """Which of its transforms run is left to chance, so only those that change no size count."""

    def _transform(self, image: object) -> object:
        steps = iteration.collect(self.transforms)
        is_neutral = not ctx.is_incomplete(steps) and all(
            isinstance(each, Simple) and type(each)._operation is operations.same for each in steps
        )
        step = Step(type(self).__name__, {}, self._call, self._is_v2)
        return operations.same(image, step) if is_neutral else Unknown(like=image)


def _function(name: str, operation: Operation, order: str, is_v2: bool) -> Handler:
    def apply(call: Call) -> object:
        if not call.args:
            return Unknown()
        step = Step(name, _settings(order, call.args[1:], call.kwargs), call, is_v2)
        return operation(call.get(0), step)

    return apply


def _register(package: str, is_v2: bool) -> None:
    def add_class(name: str, base: type, **members: object) -> None:
        kind = type(name, (base,), {"__module__": __name__, "_is_v2": is_v2, **members})
        provide(f"{package}.{name}", kind)
        if not is_v2:
            provide(f"{package}.transforms.{name}", kind)

    for operation, order, classes, functions in TABLE:
        for name in classes.split():
            if is_v2 or name not in ONLY_IN_V2:
                add_class(name, Simple, _order=order, _operation=operation)
        for name in functions.split():
            if is_v2 or name not in ONLY_IN_V2:
                overlay(f"{package}.functional.{name}")(_function(name, operation, order, is_v2))
    add_class("Compose", Compose)
    add_class("Lambda", Lambda)
    for name in ("RandomApply", "RandomChoice", "RandomOrder"):
        add_class(name, Chance)


_register(V1, is_v2=False)
_register(V2, is_v2=True)


@overlay("torchvision.io.read_image", "torchvision.io.decode_image")
def _read_image(call: Call) -> object:
    mode = call.get(1, "mode")
    name = mode.name.rpartition(".")[2] if is_unknown(mode) else mode
    channels = {"RGB": 3, "GRAY": 1}.get(name) if isinstance(name, str) else None
    sizes = [channels or pillow.ANY_CHANNELS, HEIGHT, HEIGHT]
    # A 16-bit PNG gives another dtype.
    return shapes.stand_in(sizes, torch.uint8, name=call.name, device="cpu", dtype_guessed=True)
