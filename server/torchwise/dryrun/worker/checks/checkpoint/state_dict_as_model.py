"""A state dict, or the result of `load_state_dict`, that is used as if it were the model."""

from __future__ import annotations

import ast

from torch import nn

from ...core import findings, syntax
from ...core.call import Call
from ...core.context import say
from ...core.findings import edit, fix
from ...core.sites import Site
from ...core.values import Unknown
from ...interp.events import before_unknown_call
from ...overlays.pytorch import checkpoints
from ...tensors import modules
from ..common.advice import Fix


def check(value: object, name: str, site: Site) -> bool:
    """Whether `value` is one, and `name` an attribute of models. Reports it if so."""
    history = checkpoints.history(value) if isinstance(value, dict) else []
    if not history or not (name == "__call__" or hasattr(nn.Module, name)):
        return False
    findings.error(
        "state-dict-as-model",
        say("checkpoint.not-a-model", name=site.quote),
        raises=AttributeError,
        causes=history,
        fixes=[_load_into_model(value)],
        once=id(value),
    )
    return True


def _load_into_model(state_dict: object) -> Fix:
    record = checkpoints.record_of(state_dict)
    created = None if record.model is None else modules.info(record.model).created
    if created is None or record.loaded is None:
        return None
    loading = record.loaded.site
    target = syntax.assigned_target(loading)
    if target is None:
        return None
    code = f"{target.code} = {created.site.code}\n{target.code}.load_state_dict({loading.code})"
    return fix(say("fix.load-into-model"), edit("replace-statement", loading, code))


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
