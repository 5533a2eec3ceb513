"""Modules that are put together, or called, in a way that cannot work."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

import torch
from torch import nn

from ...core import findings
from ...core.context import ctx, say
from ...interp import classes
from ...tensors import modules
from ...tensors.events import may_call_module, may_set_on_module, members_refused, mode_is_a_tensor
from ..common import advice
from . import no_forward, super_init

if TYPE_CHECKING:
    from ...core.call import Call


@may_call_module.answer
def can_be_called(module: nn.Module, call: Call) -> bool:
    if not modules.is_initialised(module):
        super_init.make_up_for(module)
        return False
    if type(module).forward is not nn.Module.forward or "forward" in vars(module):
        return True
    if isinstance(module, (nn.ModuleList, nn.ModuleDict)):
        no_forward.report_container(module, call)
    elif not classes.is_opaque(type(module)) and not ctx.has_escaped(module):
        no_forward.report_class(type(module))
    return False


@may_set_on_module.answer
def can_be_assigned(module: nn.Module, name: str, value: object) -> bool:
    if not modules.is_initialised(module) and isinstance(value, (nn.Module, nn.Parameter)):
        super_init.make_up_for(module)
    is_plain = isinstance(value, torch.Tensor) and not isinstance(value, nn.Parameter)
    if not is_plain or name not in vars(module).get("_parameters", ()):
        return True
    statement, fixes = ctx.frame.statement, []
    if isinstance(statement, ast.Assign) and not modules.stack():
        given = ctx.frame.site(statement.value)
        fixes = [advice.replace(say("fix.wrap-parameter"), given, "${torch.nn:Parameter}($0)")]
    message = say("api.tensor-for-parameter", name=name)
    findings.error("parameter-assignment", message, raises=TypeError, fixes=fixes)
    return False


@members_refused.answer
def check_members(call: Call, members: list[object]) -> None:
    """What a container is built from, or extended by."""
    is_sequential = isinstance(call.args[0], nn.Sequential) and call.name == "__init__"
    if not is_sequential and len(members) == 1 and isinstance(members[0], list):
        members = members[0]
    for member in members:
        if member is not None and not isinstance(member, (nn.Module, dict, str, int)):
            _report_member(call, member, is_sequential)
            return


def _report_member(call: Call, member: object, is_sequential: bool) -> None:
    site, kind, mend = call.site_of(member), type(member).__name__, None
    if isinstance(member, (list, tuple)) and is_sequential and site and len(call.sites) == 1:
        mend = advice.replace(
            say("fix.unpack"), call.site, f"{call.site.callee.code}(*{site.code})"
        )
    elif isinstance(member, type):
        kind, mend = f"class {member.__name__}", advice.instantiate(site, member)
    elif callable(member):
        kind = "function"
    message = say("api.not-a-module", name=call.callee, kind=kind)
    findings.error("not-a-module", message, raises=TypeError, site=site, fixes=[mend])


@mode_is_a_tensor.answer
def report_train_argument(call: Call) -> None:
    findings.error("train-mode-argument", say("api.train-argument"), raises=ValueError)
