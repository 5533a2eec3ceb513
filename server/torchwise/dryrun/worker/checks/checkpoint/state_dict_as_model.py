"""A loaded state dict that is used as if it were the model."""

from __future__ import annotations

from typing import Any

from torch import nn

from ...core import findings, syntax
from ...core.context import say
from ...core.findings import edit, fix
from ...core.sites import Site
from ...overlays.pytorch import checkpoints
from ...tensors import modules
from ..advice import Fix


def check(value: Any, name: str, site: Site) -> bool:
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


def _load_into_model(state_dict: dict[Any, Any]) -> Fix:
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
