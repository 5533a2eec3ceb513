"""Calls of a module that has no `forward`: a mere container, or a class that misspells it."""

from __future__ import annotations

import ast
import difflib
from typing import TYPE_CHECKING

from torch import nn

from ...core import findings, syntax
from ...core.context import say
from ...core.findings import Cause, edit, fix
from ...core.sites import Site
from ...tensors import modules, origins
from ..common import advice, user_methods
from ..common.advice import Fix

if TYPE_CHECKING:
    from ...core.call import Call


def report_container(container: object, call: Call) -> None:
    created = modules.info(container).created
    is_list = isinstance(container, nn.ModuleList)
    findings.error(
        "container-called",
        say("api.container-called", name=call.callee, kind=type(container).__name__),
        raises=NotImplementedError,
        causes=[(created.site if created else None, say("cause.built-here"))],
        fixes=[_loop_over(call.site), _use_sequential(created)] if is_list else [],
    )


def _loop_over(call: Site) -> Fix:
    """For `x = self.layers(x, ...)`."""
    target = syntax.assigned_target(call)
    passed = [call.at(each).code for each in getattr(call.node, "args", ())]
    if target is None or passed[:1] != [target.code] or call.node.keywords:
        return None
    code = f"for layer in {call.callee.code}:\n    {target.code} = layer({', '.join(passed)})"
    return fix(say("fix.loop-over"), edit("replace-statement", call, code))


def _use_sequential(created: Call | None) -> Fix:
    if created is None or not isinstance(created.site.node, ast.Call):
        return None
    given = created.sites.get(1)
    if given is None:
        members = ""
    elif isinstance(given.node, ast.List) and "\n" not in given.code:
        members = given.code[1:-1]
    else:
        members = "*" + given.code
    code = f"${{torch.nn:Sequential}}({members})"
    return advice.replace(say("fix.use-sequential"), created.site, code)


def report_class(kind: type) -> None:
    methods = user_methods.own_methods(kind)
    plainly = {name.lower().strip("_"): site for name, site in methods.items()}
    misspelt = [plainly[each] for each in difflib.get_close_matches("forward", plainly, 1, 0.75)]
    causes: list[Cause] = [(each, say("api.meant", name="forward")) for each in misspelt]
    causes += [
        (method.at(node), say("api.indented-too-far", name=method.node.name))
        for method in methods.values()
        for node in ast.walk(method.node)
        if isinstance(node, ast.FunctionDef) and node.name == "forward"
    ]
    findings.error(
        "forward-missing",
        say("api.no-forward", name=kind.__name__),
        raises=NotImplementedError,
        causes=[*causes, origins.defined(kind)],
        fixes=[advice.rename(each.headline, "forward") for each in misspelt],
        once=kind,
    )
