"""Layers and weights that a module uses, and `parameters()` does not list."""

from __future__ import annotations

import ast

import torch
from torch import nn

from ...core.context import ctx, say
from ...core.findings import edit, fix
from ...core.sites import Site
from ...interp import attributes
from ...tensors import modules
from ...tensors.facts import facts_of
from ..common import report, unregistered, untraced_code
from ..common.trace import Moment, Trace, at_end, ids_of, records
from ..common.unregistered import contents

COPIES = ("to", "cuda", "float", "double", "half", "type")


@at_end
def _check(trace: Trace) -> None:
    if trace.of("other-step") or not all(each.is_whole for each in records()):
        return
    forwards = {id(each.subject): each for each in trace.of("forward")[::-1]}
    listed = ids_of(p for each in forwards.values() for p in each.subject.parameters())
    optimized = ids_of(p for each in records() for p in each.parameters)
    for moment in forwards.values():
        if optimized and not moment.touches(optimized):
            continue  # a model that is not trained anyway
        for module in moment.subject.modules():
            if not attributes.overrides(module, "parameters") and not ctx.has_escaped(module):
                for name in modules.info(module).stores.keys() & vars(module).keys():
                    _check_attribute(moment, module, name, listed | optimized)


def _is_left_out(member: object, known: frozenset[int], is_trained: bool) -> bool:
    if isinstance(member, nn.Module):
        parts = member.modules() if modules.is_initialised(member) else ()
        if not any(modules.info(each).calls for each in parts):
            return False
        weights = [each for each in member.parameters() if each.requires_grad]
    else:
        weights = [member] if isinstance(member, nn.Parameter) and member.requires_grad else []
    if not weights or not known.isdisjoint(map(id, weights)) or any(map(ctx.has_escaped, weights)):
        return False
    reached = (each.subject.leaves for each in ctx.state(Trace).of("backward") if each.subject)
    return not is_trained or any(not ids_of(weights).isdisjoint(map(id, e)) for e in reached)


def _check_attribute(moment: Moment, module: nn.Module, name: str, known: frozenset[int]) -> None:
    value, site = vars(module)[name], modules.info(module).stores[name]
    written = getattr(site.node, "value", None)
    if site.source.installed or written is None:
        return
    if isinstance(value, torch.Tensor):
        return _check_tensor(moment, site, name, value, known)
    if isinstance(written, (ast.List, ast.Tuple)) and len(written.elts) == 1:
        if not isinstance(written.elts[0], ast.Call):
            return  # the usual way to keep a teacher or a parent out of the model
    members = [each for each in contents(value) if _is_left_out(each, known, bool(records()))]
    if not members or untraced_code.may_call(".add_param_group", ".add_module"):
        return
    holder = unregistered.Holder(value, site)
    if isinstance(members[0], nn.Module):
        is_flat = any(each is members[0] for each in contents(value, 1))
        mend, made = is_flat and unregistered.register(holder), modules.info(members[0]).site
    else:
        kind = "ParameterDict" if isinstance(value, dict) else "ParameterList"
        change = edit("replace", site.at(written), f"${{torch.nn:{kind}}}($0)")
        mend, made = fix(say("fix.use", code=f"nn.{kind}"), change), None
    report.warn(
        "unregistered-module",
        moment,
        say("weights.unregistered", name=name, kind=type(value).__name__),
        site=site,
        causes=[(made, say("weights.built-here"))],
        fixes=[mend or None],
    )


def _check_tensor(
    moment: Moment, site: Site, name: str, value: torch.Tensor, known: frozenset[int]
) -> None:
    """`nn.Parameter(...).to(device)` is a plain copy; `requires_grad=True` registers nothing."""
    facts, written = facts_of(value), site.at(site.node.value)
    if not value.requires_grad or not records() or id(value) in known or ctx.has_escaped(value):
        return
    if id(facts) not in ctx.state(Trace).reached or facts.call is None or facts.call.enclosing:
        return
    if untraced_code.is_named(".grad") or facts.site is None or not site.holds(facts.site):
        return
    inner = facts.call.args[0] if facts.name in COPIES else value
    if not inner.is_leaf or id(inner) in known:
        return
    if isinstance(inner, nn.Parameter) and 0 in facts.call.sites:
        change = edit("replace", facts.site, facts.call.sites[0].code)
        mend = fix(say("fix.remove-cut", name=facts.name), change)
    else:
        change = edit("replace", written, "${torch.nn:Parameter}($0)")
        mend = fix(say("fix.wrap-parameter"), change)
    message = say("weights.plain-tensor", name=name)
    report.warn("parameter-not-optimized", moment, message, site=site, fixes=[mend])
