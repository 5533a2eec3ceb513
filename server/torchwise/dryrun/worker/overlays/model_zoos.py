"""torchvision's and timm's models are interpreted. Their registries and downloads are modelled."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from torch import nn

from ..core import registry
from ..core.call import Call
from ..core.context import ctx
from ..core.registry import Overlay, OverlayObject, answers, overlay, provide, provides, spelled
from ..core.values import MISSING, Deferred, Unknown, is_unknown
from ..interp import attributes, calls, expressions, functions, imports, iteration, sources
from .fallback import not_followed
from .standard.decorators import IDENTITY

VISION = "torchvision.models"
TIMM_REGISTRY = "timm.models timm.models._registry timm.models.registry"
ENTRY_POINT = re.compile(r"^@register_model\s+def (\w+)", re.MULTILINE)
# Arguments of timm's builder that never reach the model's class.
BUILDER_OPTIONS = (
    "model_cls", "variant", "pretrained", "pretrained_cfg", "pretrained_cfg_overlay", "model_cfg",
    "feature_cfg", "pretrained_strict", "pretrained_filter_fn", "cache_dir", "kwargs_filter",
    "pretrained_model_args", "features_only", "pruned",
)  # fmt: skip

registry.followed |= {VISION, "torchvision.ops", "timm"}
# Their parts that are about data, training or compiled operators.
registry.unfollowed |= registry.words(
    """timm.data timm.optim timm.scheduler timm.utils torchvision.models.detection
    torchvision.models.quantization torchvision.models.feature_extraction"""
)


@provides(f"{VISION}._api.Weights")
class Weights(OverlayObject):
    def __init__(self, url: Any, transforms: Any, meta: Any) -> None:
        self.meta = meta

    def get_state_dict(self, *args: Any, **kwargs: Any) -> Any:
        return ctx.unknown_because("file")


@provides(f"{VISION}._api.WeightsEnum")
class WeightsEnum(OverlayObject):
    @classmethod
    def verify(cls, given: Any) -> Any:
        return vars(cls).get(given.rpartition(".")[2], Unknown()) if type(given) is str else given


@overlay(f"{VISION}._utils.handle_legacy_interface")
def _legacy_interface(options: Call) -> Any:
    """Lets a builder take positional arguments, and `pretrained=True` for its usual weights."""

    def around(call: Call) -> Any:
        if isinstance(call.function, functions.Function):
            call.kwargs.update(zip(call.function.keywords, call.args))
            call.args, call.sites = [], {k: v for k, v in call.sites.items() if isinstance(k, str)}
        for name, (old_name, usual) in options.kwargs.items():
            given = call.kwargs.pop(old_name, call.kwargs.get(name, MISSING))
            if type(given) is bool and not isinstance(usual, Weights):
                usual = Unknown()
            if given is not MISSING:
                call.kwargs[name] = (usual if given else None) if type(given) is bool else given
        return calls.perform(call)

    return Overlay("decorator", lambda call: calls.Wrapper(call.get(0), around, binds=False))


answers(IDENTITY, f"{VISION}._api.register_model")
answers(None, "torchvision.utils._log_api_usage_once")


def _builder(name: Any) -> Any:
    is_name = isinstance(name, str) and name.isidentifier()
    return attributes.get(imports.absolute(VISION), name) if is_name else Unknown(like=name)


class _Builders(OverlayObject):
    """`models.__dict__`, where scripts look up an architecture."""

    def __getitem__(self, name: Any) -> Any:
        return _builder(name)

    def __iter__(self) -> Iterator[Any]:
        return iteration.iterate(Unknown("str"))


provide(f"{VISION}.__dict__", Deferred(_Builders))


@overlay(f"{VISION}.get_model")
def _get_model(call: Call) -> Any:
    name = call.get(0, "name")
    building = call.redirected(_builder(name.lower() if isinstance(name, str) else name))
    building.args = []
    building.kwargs.pop("name", None)
    return calls.perform(building)


class Registered:
    def __init__(self) -> None:
        self.builders: dict[str, Any] = {}


@overlay(*spelled(TIMM_REGISTRY, "register_model"))
def _register(call: Call) -> Any:
    builder = call.get(0)
    if isinstance(builder, functions.Function):
        ctx.state(Registered).builders[builder.__name__] = builder
    return builder


overlay(*spelled(TIMM_REGISTRY, "generate_default_cfgs"))(lambda call: call.get(0))
answers(None, *spelled(TIMM_REGISTRY, "register_model_deprecations"))
answers(True, *spelled("timm.layers timm.layers.config", "use_fused_attn"))
overlay(
    *spelled(
        "timm.layers timm.layers.weight_init timm.models.layers",
        "trunc_normal_ trunc_normal_tf_ variance_scaling_ lecun_normal_",
    ),
    *spelled("timm.models._features_fx timm.layers._fx", "register_notrace_module"),
    *spelled("timm.models._features_fx timm.layers._fx", "register_notrace_function"),
)(lambda call: call.get(0, "tensor"))


@lru_cache(maxsize=2)
def _entry_points(folder: str, *_: int) -> dict[str, str]:
    """The file of each architecture. Searching the text is far cheaper than interpreting it."""
    return {
        name: file[:-3]
        for file in sorted(os.listdir(folder))
        if file.endswith(".py")
        for name in ENTRY_POINT.findall(sources.read_text(os.path.join(folder, file), True) or "")
    }


def _timm_builder(name: str) -> Any:
    builders, package = ctx.state(Registered).builders, imports.absolute("timm.models")
    if name not in builders and isinstance(package, imports.SourceModule) and package.folder:
        file = _entry_points(package.folder, os.stat(package.folder).st_mtime_ns).get(name)
        module = package.child(file) if file else None
        return module.find(name) if module else None
    return builders.get(name)


@overlay(*spelled("timm timm.models timm.models._factory timm.models.factory", "create_model"))
def _create_model(call: Call) -> Any:
    given = call.get(0, "model_name")
    name, _, tag = given.partition(".") if isinstance(given, str) else ("", "", "")
    builder = _timm_builder(name) if name else None
    if builder is None or call.hides_arguments or len(call.args) > 2:
        return not_followed(call)
    building = call.redirected(builder)
    ours = ("model_name", "checkpoint_path", "scriptable", "exportable", "no_jit")
    passed = {k: v for k, v in call.kwargs.items() if v is not None and k not in ours}
    building.args, building.sites = [], {k: v for k, v in call.sites.items() if k in passed}
    building.kwargs = {"pretrained_cfg": tag or None, **passed, "pretrained": False}
    return calls.perform(building)


def _weights_settings(variant: str, tag: Any) -> Any:
    """The entry of the calling file's `default_cfgs`. Without a tag, the first with weights."""
    table = expressions.look_up(ctx.frame.scope.module, "default_cfgs")
    table = {} if table is MISSING else table
    if not isinstance(table, dict) or not (tag is None or isinstance(tag, str)):
        return None
    wanted = f"{variant}.{tag}" if tag else variant
    keys = [key for key in table if wanted in (key.rstrip("*"), key.partition(".")[0])]
    if not all(isinstance(table[key], dict) for key in keys) or (tag and not keys):
        return None

    def rank(key: str) -> tuple[bool, bool]:
        sources = (table[key].get(each) for each in ("url", "file", "hf_hub_id"))
        has_weights = any(is_unknown(each) or each for each in sources)
        return (has_weights and key == variant) or key.endswith("*"), has_weights

    return table[max(keys, key=rank)] if keys else {}


@overlay(*spelled("timm.models timm.models._builder timm.models.helpers", "build_model_with_cfg"))
def _build(call: Call) -> Any:
    variant, tag = call.get(1, "variant"), call.get(3, "pretrained_cfg")
    settings = _weights_settings(variant, tag) if isinstance(variant, str) else None
    changes, dropped = call.get(None, "pretrained_cfg_overlay"), call.get(None, "kwargs_filter")
    is_plain = all(call.get(None, each, False) is False for each in ("features_only", "pruned"))
    if settings is None or not is_plain or is_unknown(changes) or is_unknown(dropped):
        return ctx.unknown_because("argument", name=call.callee)
    settings = {"input_size": (3, 224, 224), "num_classes": 1000, **settings, **(changes or {})}
    defaults = {"num_classes": settings["num_classes"], "in_chans": settings["input_size"][0]}
    if settings.get("fixed_input_size"):
        defaults["img_size"] = settings["input_size"][-2:]
    if call.get(None, "model_cfg") is not None:
        defaults["cfg"] = call.kwargs["model_cfg"]
    building = call.redirected(call.get(0, "model_cls"))
    building.args, building.sites = [], {}
    building.kwargs = {
        name: value
        for name, value in {**defaults, **call.kwargs}.items()
        if name not in (*BUILDER_OPTIONS, *(dropped or ()))
    }
    built = calls.perform(building)
    if isinstance(built, nn.Module):
        ctx.mark_incomplete(vars(built))  # the real builder adds attributes
        vars(built).update(
            dict.fromkeys(("pretrained_cfg", "default_cfg"), ctx.mark_incomplete(settings))
        )
    return built
