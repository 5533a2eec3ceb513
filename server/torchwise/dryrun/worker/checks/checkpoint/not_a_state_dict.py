"""`load_state_dict` is given a model, a path or a method."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...core import findings
from ...core.context import say
from ...overlays.events import state_dict_is_a_model, state_dict_not_loaded
from ...overlays.pytorch import checkpoints
from ...tensors import origins
from ..common import advice

if TYPE_CHECKING:
    from ...core.call import Call


@state_dict_is_a_model.answer
def report_model_as_state_dict(given: object, call: Call) -> None:
    findings.error(
        "model-as-state-dict",
        say("checkpoint.a-model", name=origins.name_of(call, given)),
        raises=TypeError,
        causes=checkpoints.history(given),
        fixes=[advice.append(".state_dict()", call.site_of(given))],
    )


@state_dict_not_loaded.answer
def report_not_loaded(given: object, call: Call) -> None:
    """`load_state_dict` is given a path, or a `state_dict` that was not called."""
    if callable(given):
        findings.error("argument-type", say("checkpoint.a-method"), raises=TypeError)
        return
    title = say("fix.insert", code="torch.load")
    loaded = advice.replace(title, call.site_of(given), "${torch:load}($0)")
    findings.error("argument-type", say("checkpoint.a-path"), raises=TypeError, fixes=[loaded])
