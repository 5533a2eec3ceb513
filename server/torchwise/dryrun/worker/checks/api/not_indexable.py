"""Subscripts of what has no items: a model, its `parameters()`, a method or a loader."""

from __future__ import annotations

import ast

import torch
from torch import nn

from ...core import findings
from ...core.context import ctx, say
from ...core.values import is_int
from ...interp import calls, classes
from ...interp.events import item_missing
from ...interp.lazy import Listing
from ...overlays.pytorch import loaders
from ...tensors import modules
from ..common import advice


@item_missing.listen
def _check(holder: object, key: object) -> None:
    node = ctx.frame.node
    if not isinstance(node, ast.Subscript):
        return
    site, owner = ctx.frame.site(node), ctx.frame.site(node.value)
    message = say("api.no-items", name=owner.quote)
    if isinstance(holder, Listing):
        listed = advice.replace(say("fix.pass", code=f"list({owner.quote})"), owner, "list($0)")
        findings.report("model-indexed", "error", message, fixes=[listed])
    elif isinstance(holder, nn.Module) and not hasattr(type(holder), "__getitem__"):
        if not classes.is_opaque(type(holder)) and not isinstance(holder, modules.UnknownModule):
            findings.report("model-indexed", "error", message)
    elif isinstance(holder, calls.Method) and isinstance(holder.receiver, torch.Tensor):
        called = advice.use(f"{owner.code}({site.at(node.slice).code})", site)
        message = say("api.method-indexed", name=owner.quote)
        findings.report("method-not-called", "error", message, fixes=[called])
    elif type(holder) is loaders.DataLoader:
        first = advice.replace(say("fix.first-batch"), site, f"next(iter({owner.code}))")
        fixes = [first] if is_int(key) and key == 0 else []
        findings.report("loader-not-indexable", "error", message, fixes=fixes)
