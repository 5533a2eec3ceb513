"""Gives the program a library's names, and the attributes of the modules that a library builds."""

from __future__ import annotations

import types

from torch import nn

from ..core import registry
from ..core.values import MISSING
from ..interp import attributes, calls, events
from ..tensors import modules
from . import marshalling, references
from .library import Library, Rule, Unfollowed, is_declared, libraries, library_of, rule_for
from .library_calls import lose_track_of


@events.library_name.answer
def _name(dotted: str) -> object:
    package, _, path = dotted.partition(".")
    return references.look_up(libraries[package], path) if package in libraries else MISSING


@events.library_attribute.answer
def _attribute(holder: object, subject: object, name: str) -> object:
    kind = subject if isinstance(subject, type) else type(subject)
    if not issubclass(kind, nn.Module) or not any(map(library_of, kind.__mro__)):
        return MISSING
    owner = attributes.owner_of(holder, name)
    library = library_of(owner)
    if owner is None or (holder is subject and name in attributes.own(subject)):
        return _stored(subject, name) if isinstance(subject, nn.Module) else MISSING
    if library is None:
        return MISSING
    if not hasattr(type(vars(owner)[name]), "__get__"):
        return MISSING  # a constant of the class
    is_torchs = name not in ("forward", "__init__") and registry.method_handler(kind, name)
    if is_torchs or name in ("__setattr__", "__getattr__"):
        return MISSING  # such as `to` and `train`, which the library only wraps
    return _member(holder, subject, kind, library, name)


def _member(holder: object, subject: object, kind: type, library: Library, name: str) -> object:
    found = rule_for(kind, name)
    rule = found[1] if found else library.modules.rule(name)
    path = f"{kind.__name__}.{name}"
    if rule and rule.is_attribute:
        getter = references.Reference(library, path, rule, subject, lambda: getattr(holder, name))
        return calls.invoke(getter) if subject is not kind else getter.unknown()
    defined = vars(attributes.owner_of(holder, name))[name]
    is_method = isinstance(defined, (types.FunctionType, classmethod, staticmethod))
    if rule and is_method:
        return references.Reference(library, path, rule, subject, getattr(holder, name))
    unlisted = references.Reference(library, path, Rule())
    if is_method and isinstance(subject, nn.Module):
        lose_track_of(subject, Unfollowed("not-followed", name=unlisted.name))
    return unlisted.unknown()


def _stored(module: nn.Module, name: str) -> object:
    value = vars(module).get(name, MISSING)
    library = library_of(type(value))
    if library and is_declared(type(value)):
        return marshalling.held(library, value)
    forwards = library_of(attributes.owner_of(module, "__getattr__"))
    if forwards and not _has(module, name) and modules.is_initialised(module):
        # A wrapper hands on the attributes of what it wraps.
        for wrapped in list(module.children())[:1]:
            return attributes.find(wrapped, name)
    return MISSING


def _has(module: nn.Module, name: str) -> bool:
    own = vars(module)
    return name in own or any(
        name in own.get(e, ()) for e in ("_modules", "_parameters", "_buffers")
    )
