"""What goes wrong only in the copies that `DataParallel` makes of a model at each step."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import TYPE_CHECKING

from torch import nn

from ...core import findings
from ...core.context import ctx, say
from ...core.findings import Cause, edit, fix
from ...core.sites import Site
from ...interp.lazy import Listing
from ...overlays.events import next_called
from ...overlays.pytorch import parallel
from ...tensors import modules
from ...tensors.events import module_called, parameters_flattened
from ..common import advice
from ..common.advice import Fix

if TYPE_CHECKING:
    from ...core.call import Call


class Flattened:
    def __init__(self) -> None:
        self.layers: dict[int, Site | None] = {}  # in this step, and the flag that guards it


def _wrapper() -> nn.Module | None:
    """The `DataParallel` that is being called, if it makes copies."""
    for module, _ in modules.stack():
        if parallel.makes_replicas(module):
            return module
    return None


def _wrapped_here(wrapper: nn.Module) -> Cause:
    return modules.info(wrapper).site, say("replica.made-here")


@next_called.listen
def _first_parameter(iterator: object, call: Call) -> None:
    wrapper = _wrapper()
    if wrapper is None or not isinstance(iterator, Listing) or "parameters" not in iterator.name:
        return
    if len(call.args) > 1 or not any(iterator.module is each for each in wrapper.modules()):
        return
    findings.error(
        "parameters-in-replica",
        say("replica.no-parameters", code=call.site.quote),
        raises=StopIteration,
        causes=[_wrapped_here(wrapper)],
        fixes=[_name_weight(iterator, call)],
    )


def _name_weight(listing: Listing, call: Call) -> Fix:
    """`self.fc.weight` for `next(self.parameters())`."""
    name = next((name for name, _ in listing.module.named_parameters()), None)
    owner = call.sites[0].receiver if 0 in call.sites else None
    if name is None or owner is None or listing.name != "parameters":
        return None
    path = "".join(f"[{part}]" if part.isdigit() else f".{part}" for part in name.split("."))
    return advice.use(owner.code + path, call.site, "neutral")


def _words(nodes: Sequence[ast.AST], context: type) -> set[str]:
    """The attributes that are read, or set, also by way of `hasattr` and `setattr`."""
    parts = [each for node in nodes for each in ast.walk(node)]
    plain = {x.attr for x in parts if isinstance(x, ast.Attribute) and isinstance(x.ctx, context)}
    return plain | {x.value for x in parts if isinstance(x, ast.Constant) and type(x.value) is str}


def _once_only_guard() -> Site | None:
    """The `if` around the call, when its body also sets the flag that it tests."""
    function = ctx.frame.function
    for node in ast.walk(function.site.node) if function else ():
        if isinstance(node, ast.If) and ctx.frame.statement in node.body:
            if _words([node.test], ast.Load) & _words(node.body, ast.Store):
                return ctx.frame.site(node)
    return None


@parameters_flattened.listen
def _note_flattened(layer: nn.Module) -> None:
    if _wrapper() is not None:
        ctx.state(Flattened).layers[id(layer)] = _once_only_guard()


@module_called.listen
def _recurrent_layer(module: nn.Module, call: Call) -> None:
    flattened = ctx.state(Flattened).layers
    if isinstance(module, nn.DataParallel):
        flattened.clear()
    wrapper = _wrapper()
    if wrapper is None or not isinstance(module, nn.RNNBase) or ctx.has_escaped(module):
        return
    guard = flattened.get(id(module))
    if id(module) in flattened and guard is None:
        return
    code = f"{call.site.callee.code}{call.suffix}.flatten_parameters()"
    mend = edit("insert-before", call.site, code)
    findings.report(
        "rnn-not-flattened",
        "warning",
        say("replica.flattened-once" if guard else "replica.not-flattened", name=call.callee),
        causes=[
            (guard and guard.at(guard.node.test), say("replica.flag-copied")),
            _wrapped_here(wrapper),
        ],
        fixes=[fix(say("fix.flatten-parameters"), mend, claim="neutral")],
        once=call.site,
    )
