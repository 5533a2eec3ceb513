"""The methods that the program's own classes define."""

from __future__ import annotations

import ast

from torch import nn

from ...core import syntax
from ...core.context import say
from ...core.findings import edit, fix
from ...core.sites import Site
from ...interp import functions
from .advice import Advice

MISSPELT_INIT = ("init", "int", "inti", "ini")  # without the underscores


def own_methods(kind: type) -> dict[str, Site]:
    """Those that the program defines."""
    return {
        name: value.site
        for base in kind.__mro__[::-1]
        for name, value in vars(base).items()
        if isinstance(value, functions.Function)
    }


def misspelt_init(module: nn.Module) -> Advice:
    """Empty unless its class has an `_init_`, `__int__` or the like in place of `__init__`."""
    methods = own_methods(type(module))
    name = next((each for each in methods if each.strip("_").lower() in MISSPELT_INIT), None)
    if name is None or "__init__" in methods:
        return Advice([], [])
    site = methods[name]
    attributes = (node for node in ast.walk(site.node) if isinstance(node, ast.Attribute))
    places = [site.headline, *(site.at(node) for node in attributes if node.attr == name)]
    edits = [edit("rename", each, name="__init__") for each in places]
    renamed = fix(say("fix.rename", name="__init__"), *edits)
    return Advice([(site, say("api.meant", name="__init__"))], [renamed])


def is_own_object(site: Site) -> bool:
    """Whether it is the `self` of the method that it stands in, under whatever name."""
    method = syntax.function(site)
    if method is None or not isinstance(syntax.parent(method), ast.ClassDef):
        return False
    return [getattr(site.node, "id", None)] == [each.arg for each in method.node.args.args[:1]]
