"""Layers that a module keeps in a plain list or dict, where torch cannot see them."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import nn

from ...core.context import say
from ...core.findings import Cause
from ...core.sites import Site
from ...tensors import modules
from . import advice
from .advice import Advice, Fix


class Holder(NamedTuple):
    container: object
    site: Site  # the statement that made it an attribute


def contents(value: object, depth: int = 3) -> Iterator[nn.Module | torch.Tensor]:
    """The modules and tensors in plain containers."""
    if isinstance(value, (nn.Module, torch.Tensor)):
        yield value
    elif depth and isinstance(value, (list, tuple, dict)):
        for each in list(value.values() if isinstance(value, dict) else value)[:200]:
            yield from contents(each, depth - 1)


def _layers(container: object) -> list[nn.Module]:
    return [each for each in contents(container, 1) if isinstance(each, nn.Module)]


def holders(module: nn.Module) -> list[Holder]:
    registered = {id(each) for each in module.modules()}
    stores = modules.info(module).stores
    return [
        Holder(value, stores[name])
        for name, value in vars(module).items()
        if name in stores and isinstance(value, (list, tuple, dict))
        if not registered.issuperset(map(id, _layers(value)))
    ]


def holder_of(layer: nn.Module) -> Holder | None:
    """Among those of the modules that are being called."""
    for module, _ in modules.stack():
        for holder in holders(module):
            if any(layer in member.modules() for member in _layers(holder.container)):
                return holder
    return None


def explain(found: list[Holder]) -> Advice:
    causes: list[Cause] = [(each.site, say("device.not-registered")) for each in found]
    return Advice(causes, [register(each) for each in found])


def register(holder: Holder) -> Fix:
    if not isinstance(holder.site.node, (ast.Assign, ast.AnnAssign)):
        return None
    value = holder.site.at(holder.site.node.value)
    kind = "ModuleDict" if isinstance(holder.container, dict) else "ModuleList"
    inner = "" if value.code in ("[]", "{}", "list()", "dict()") else "$0"
    return advice.replace(say("fix.register", kind=kind), value, f"${{torch.nn:{kind}}}({inner})")
