"""What `torch.load` and `load_state_dict` are given, and what is done with their results."""

from __future__ import annotations

import ast
import types
from typing import TYPE_CHECKING, Any

import torch
from torch import nn

from ...core import findings, syntax
from ...core.context import ctx, say
from ...core.findings import edit, fix
from ...core.values import Unknown
from ...interp import attributes, classes
from ...overlays.events import (
    before_checkpoint_read,
    before_state_dict_loaded,
    state_dict_is_a_model,
    state_dict_not_loaded,
)
from ...overlays.pytorch import checkpoints
from ...tensors import arrays, modules, origins
from ...tensors.events import before_unknown_call
from .. import advice
from ..advice import Fix
from . import state_dict_keys, state_dict_sizes

if TYPE_CHECKING:
    from ...core.call import Call


@before_state_dict_loaded.answer
def check(module: Any, given: dict[Any, Any], strict: bool, call: Call) -> None:
    if any(map(_customises_loading, module.modules())):
        return
    is_whole = modules.is_whole(module) and not ctx.is_incomplete(given)
    if not (is_whole and state_dict_keys.differ(module, given, strict, call)):
        state_dict_sizes.check(module, given, call)


def _customises_loading(module: Any) -> bool:
    has_hook = attributes.overrides(module, "_load_from_state_dict")
    return has_hook or modules.info(module).keys_guessed


@state_dict_is_a_model.answer
def report_model_as_state_dict(given: Any, call: Call) -> None:
    findings.error(
        "model-as-state-dict",
        say("checkpoint.a-model", name=origins.name_of(call, given)),
        raises=TypeError,
        causes=checkpoints.history(given),
        fixes=[advice.append(".state_dict()", call.site_of(given))],
    )


@state_dict_not_loaded.answer
def report_not_loaded(given: Any, call: Call) -> None:
    """`load_state_dict` is given a path, or a `state_dict` that was not called."""
    if callable(given):
        findings.error("argument-type", say("checkpoint.a-method"), raises=TypeError)
        return
    title = say("fix.insert", code="torch.load")
    loaded = advice.replace(title, call.site_of(given), "${torch:load}($0)")
    findings.error("argument-type", say("checkpoint.a-path"), raises=TypeError, fixes=[loaded])


@before_checkpoint_read.answer
def check_loadable(stored: Any, call: Call) -> None:
    """From torch 2.6 on, `load` takes only tensors and plain containers unless told otherwise."""
    restricts = call.get(None, "weights_only", torch.__version__ >= "2.6") is True
    if call.name != "load" or not restricts:
        return
    if any("safe_globals" in each.text for each in ctx.sources):
        return
    entries = stored.value.values() if isinstance(stored.value, dict) else ()
    kind = next(filter(None, map(_refused_type, [stored.value, *entries])), None)
    if kind is not None:
        # The program wrote the file itself, so its pickle can be trusted.
        trusting = edit("set-argument", call.site, "False", name="weights_only")
        findings.error(
            "weights-only-refused",
            say("checkpoint.refused", kind=kind),
            raises=Exception,
            causes=[(stored.saved.site, say("checkpoint.saved-here"))],
            fixes=[fix(say("fix.trust-own-file"), trusting)],
        )


def _refused_type(value: Any) -> str | None:
    if isinstance(value, nn.Module) or classes.is_interpreted(type(value)):
        return type(value).__name__
    if isinstance(value, types.SimpleNamespace):
        return "Namespace"
    return "numpy.ndarray" if isinstance(value, arrays.Array) else None


@before_unknown_call.answer
def check_load_result(callee: Unknown) -> None:
    """`model = model.load_state_dict(...)` loses the model."""
    result, name = callee.owner or (callee, "forward")
    loading = result.loaded_by
    if loading and hasattr(nn.Module, name) and isinstance(loading.statement, ast.Assign):
        target = loading.site.at(loading.statement.targets[0]).code
        findings.error(
            "state-dict-as-model",
            say("checkpoint.load-result", name=target),
            raises=AttributeError,
            causes=[(loading.site, say("checkpoint.loaded-here"))],
            fixes=[_keep_model(loading, target)],
            once=loading.site,
        )


def _keep_model(loading: Call, target: str) -> Fix:
    owner = loading.sites.get(0)
    if owner is None or 1 not in loading.sites or syntax.assigned_target(loading.site) is None:
        return None
    code = target + loading.site.code.removeprefix(owner.code)
    if owner.code != target:
        code = f"{target} = {owner.code}\n{code}"
    return fix(say("fix.keep-model"), edit("replace-statement", loading.site, code))
