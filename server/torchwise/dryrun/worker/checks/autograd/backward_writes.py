"""Tensors that backward needs, but that were changed in place after they were saved."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING, Any

from ...core import findings, syntax
from ...core.context import say
from ...core.findings import edit, fix
from ...core.sites import Site
from ...core.tensor_info import TensorInfo
from ...overlays.events import before_saved_used
from ...tensors import graph, origins
from ...tensors.facts import facts_of, has_facts
from .. import advice
from ..advice import Fix

if TYPE_CHECKING:
    from ...core.call import Call


@before_saved_used.answer
def check(saved: list[graph.Saved], call: Call) -> None:
    reported = set()
    for each in saved:
        write = _first_write(each)
        if write is not None and write.site not in reported:
            reported.add(write.site)
            _report(each, write, call)


def _first_write(saved: graph.Saved) -> TensorInfo | None:
    tensor = saved.tensor
    if tensor._version == saved.version:
        return None
    for each in (tensor, tensor._base):
        if each is not None and has_facts(each):
            writes = facts_of(each).memory.writes
            later = (facts for version, facts in writes if version > saved.version)
            return next((facts for facts in later if not _is_through_data(facts)), None)
    return None


def _is_through_data(write: TensorInfo) -> bool:
    """`x.data` shares its memory with `x`, but counts its own versions."""
    chain = origins.earliest(write, lambda each: each.memory is write.memory)
    return write.name != "step" and any(each.name == "data" for each in chain)


def _report(saved: graph.Saved, write: TensorInfo, backward: Call) -> None:
    needed = (saved.site, say("autograd.saved-here"))
    if write.name == "step":
        causes = [(write.site, say("autograd.stepped-here")), needed]
        message = say("autograd.stepped")
        findings.error("inplace-on-saved-tensor", message, causes=causes, once=write.site)
        return
    site = origins.setting_site(write.layer, "inplace") or write.site
    findings.error(
        "inplace-on-saved-tensor",
        say("autograd.overwritten", line=saved.site.node.lineno),
        site=site,
        causes=[
            needed,
            (backward.site, say("autograd.fails-here")),
            (write.site, say("autograd.written-here")),
        ],
        fixes=out_of_place_fixes(write.call, write.layer) if write.call else [],
        once=site,
    )


def out_of_place_fixes(call: Call, layer: Any = None) -> list[Fix]:
    site, title = call.site, say("fix.out-of-place")
    setting = origins.setting_site(layer, "inplace") or call.sites.get("inplace")
    if setting:
        return [advice.replace(title, setting, "False")]
    if isinstance(site.node, ast.AugAssign):
        target = site.at(site.node.target)
        if isinstance(target.node, ast.Subscript):
            return [_clone_first(target, site)]
        return [fix(title, edit("replace-statement", site, _spelled_out(site)))]
    fixes = []
    if site.receiver and not isinstance(call.statement, ast.Expr):
        plain = site.callee.node.attr.rstrip("_")
        if hasattr(call.args[0], plain):
            fixes.append(fix(title, edit("rename", site.callee, name=plain)))
    return [*fixes, _clone_first(site.receiver or site, site)]


def _spelled_out(augmented: Site) -> str:
    """`x = x + y` for `x += y`."""
    node = augmented.node
    _, symbol, _ = ast.unparse(ast.BinOp(ast.Name("a"), node.op, ast.Name("b"))).split()
    name = augmented.at(node.target).code
    return f"{name} = {name} {symbol} {syntax.as_operand(augmented.at(node.value))}"


def _clone_first(target: Site, write: Site) -> Fix:
    while isinstance(target.node, ast.Subscript):
        target = target.at(target.node.value)
    if not isinstance(target.node, (ast.Name, ast.Attribute)):
        return None
    copied = edit("insert-before", write, f"{target.code} = {target.code}.clone()")
    return fix(say("fix.clone", name=target.code), copied)
