"""The program's classes. They are real classes, whose methods are interpreted."""

from __future__ import annotations

import abc
import ast
import dataclasses
import enum
import types
import typing
from collections.abc import Collection

from ..core.call import Call
from ..core.context import ctx
from ..core.frames import Frame, Scope
from ..core.registry import words
from ..core.sites import Site
from ..core.values import Unknown, is_unknown
from . import attributes, calls, expressions, functions, statements, targets
from .events import bases_with_unknown, instance_created
from .handlers import DataHandler, handler_for, handler_of

# Hooks that would run at moments of real Python's choosing, or under our own bookkeeping.
DROPPED = words(
    "__del__ __getattribute__ __subclasshook__ __slots__ __class__ __module__ __qualname__"
)
DROPPED |= {"__setstate__", "__deepcopy__"}  # copies are made for our own snapshots too
PLAIN_METACLASSES = (type, abc.ABCMeta, enum.EnumMeta)
MODULE_NAME = "<program>"


class Opaque:
    """Takes the place of a base class that is not followed: any attribute may exist."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        super().__init__()


class Classes:
    def __init__(self) -> None:
        self.sites: dict[type, Site] = {}
        self.opaque: set[type] = set()


def site_of(kind: type) -> Site | None:
    return ctx.state(Classes).sites.get(kind)


def is_interpreted(kind: type) -> bool:
    return kind.__module__ == MODULE_NAME


def mark_opaque(kind: type) -> None:
    ctx.state(Classes).opaque.add(kind)


def is_opaque(kind: type) -> bool:
    return issubclass(kind, Opaque) or not ctx.state(Classes).opaque.isdisjoint(kind.__mro__)


def annotate(frame: Frame, name: str, annotation: ast.expr) -> None:
    """Only what a dataclass needs to know: annotations themselves are never evaluated."""
    written = ast.dump(annotation)
    kind: object = object
    if "ClassVar" in written:
        kind = typing.ClassVar
    elif "InitVar" in written:
        kind = dataclasses.InitVar
    elif "KW_ONLY" in written:
        kind = getattr(dataclasses, "KW_ONLY", object)
    annotations = frame.scope.names.setdefault("__annotations__", {})
    if isinstance(annotations, dict):
        annotations[name] = kind


def define(frame: Frame, node: ast.ClassDef) -> None:
    bases = [expressions.evaluate(frame, each) for each in node.bases]
    bases = [handler_of(each).as_base(each) for each in bases]
    keywords = {each.arg: expressions.evaluate(frame, each.value) for each in node.keywords}
    body = Frame(frame.source, Scope(frame.scope.closure, is_class=True), frame)
    ctx.frame = body
    try:
        statements.finish(body, node.body)
    finally:
        ctx.frame = frame
    frame.node = node
    kind = build(node.name, bases, body.scope.names)
    if isinstance(kind, type):
        if not any(keywords.get("metaclass", type) is each for each in PLAIN_METACLASSES):
            mark_opaque(kind)
        ctx.state(Classes).sites[kind] = frame.site(node)
    targets.bind(frame, node.name, statements.decorate(frame, node, kind))


def build(name: str, bases: list[object], names: dict[str, object]) -> object:
    prefix = "_" + name.lstrip("_")
    namespace = {
        prefix + key if key.startswith("__") and not key.endswith("__") else key: value
        for key, value in names.items()
        if key not in DROPPED
    }
    annotations = namespace.get("__annotations__")
    fields = annotations if isinstance(annotations, dict) else {}
    if isinstance(hook := namespace.get("__init_subclass__"), functions.Function):
        namespace["__init_subclass__"] = classmethod(hook)
    if isinstance(hook := namespace.get("__new__"), functions.Function):
        namespace["__new__"] = staticmethod(hook)
    namespace["__module__"] = MODULE_NAME
    if any(map(_is_final, bases)):
        return ctx.unknown_because("class", name=name)
    if any(base is typing.NamedTuple for base in bases):
        bases = [calls.named_tuple(name, fields, namespace)]
        namespace = {key: value for key, value in namespace.items() if key not in fields}

    def fill(table: dict[str, object]) -> None:
        for key, value in namespace.items():
            table[key] = value

    try:
        kind = types.new_class(name, _real_bases(bases, namespace), {}, fill)
    except Exception:
        return ctx.unknown_because("class", name=name)
    for value in names.values():
        for function in _functions_in(value):
            if function.owner is None or function.closure.parent:
                function.owner = kind
    return kind


def _is_final(base: object) -> bool:
    """Metaclasses and subclasses of data are not followed."""
    if not isinstance(base, type):
        return False
    return issubclass(base, type) or isinstance(handler_for(base), DataHandler)


def _real_bases(bases: list[object], names: Collection[str]) -> tuple[type, ...]:
    known = [base for base in bases if isinstance(base, type) and base is not object]
    hidden = [base for base in bases if not isinstance(base, type)]
    if all(is_unknown(base) and base.name.startswith("typing") for base in hidden):
        return tuple(known)
    if any(issubclass(base, Opaque) for base in known):
        return tuple(known)
    return bases_with_unknown.ask(known, names) or (*known, Opaque)


def _functions_in(value: object, depth: int = 3) -> list[functions.Function]:
    """The functions behind a class attribute, through descriptors and decorators."""
    if isinstance(value, (staticmethod, classmethod)):
        return _functions_in(value.__func__)
    if isinstance(value, property):
        return _functions_in(value.fget) + _functions_in(value.fset)
    if isinstance(value, calls.Wrapper):
        return _functions_in(value.inner)
    if not isinstance(value, functions.Function):
        return []
    captured = value.closure.names.values() if depth and value.closure.parent else ()
    inner = [each for each in captured if isinstance(each, functions.Function) and not each.owner]
    return [value, *(found for each in inner for found in _functions_in(each, depth - 1))]


def instantiate(call: Call) -> object:
    """Calls a class of the program's own, following its `__init__` with the call's places."""
    kind = call.function
    if isinstance(kind, enum.EnumMeta) or issubclass(kind, (tuple, str, int, BaseException)):
        return calls.natively(call)
    if any("__new__" in vars(base) for base in kind.__mro__ if is_interpreted(base)):
        instance = calls.perform(call.redirected(kind.__new__, kind))
        if not isinstance(instance, kind):
            return instance
    else:
        kind.__abstractmethods__ = frozenset()
        instance = kind.__new__(kind)
    outcome = calls.perform(call.redirected(attributes.get(instance, "__init__")))
    if is_unknown(outcome) and outcome.why:  # it raised, and the object is half built
        return Unknown(like=outcome)
    instance_created.emit(instance, call)
    return instance
