"""An argument that a function no longer takes, such as a scheduler's `verbose`."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial

from torchwise.model import Fix
from torchwise.rules.kit import (
    File,
    Flag,
    argument,
    error,
    hint,
    on_name,
    patterns,
    phrase,
    safe,
    unsafe,
)
from torchwise.rules.kit.apis import KEYWORDS, Api
from torchwise.rules.kit.guards import is_guarded


def _keywords_by_function() -> dict[str, list[tuple[Api, int | None]]]:
    """Each with its position, if it may be given by one."""
    found: dict[str, list[tuple[Api, int | None]]] = {}
    for api in KEYWORDS:
        for function, position in api.of.items():
            entry = (api, position if position >= 0 else None)
            found.setdefault(f"{api.module}.{function}", []).append(entry)
    return found


_BY_FUNCTION = _keywords_by_function()
_SUPER = ("super()", "super(A, B)")


def _check(code: str, file: File, node: ast.expr, function: str) -> Iterator[Flag]:
    for call in _calls(file, node):
        for api, position in _BY_FUNCTION[function]:
            value = argument(call, api.name, position)
            if value is None or api.code(file.versions) != code or is_guarded(file, call):
                continue
            keyword = file.parent(value)
            place = keyword if isinstance(keyword, ast.keyword) else value
            name = f"{function.rpartition('.')[2]}({api.name}=...)"
            fix = _fix(file, call, place, api, position)
            flag = error if code == "removed-api" else hint
            yield flag(place, api.message(file.versions, name), fix)


def _calls(file: File, node: ast.expr) -> Iterator[ast.Call]:
    """Its call, or the `super().__init__(...)` of a class that has it as the only base."""
    if call := file.call_of(node):
        yield call
    base = parent if isinstance(parent := file.parent(node), ast.Subscript) else node
    owner = file.parent(base)
    if isinstance(owner, ast.ClassDef) and owner.bases == [base]:
        for call in file.calls_named("__init__"):
            receiver = getattr(call.func, "value", call)
            is_super = any(patterns.match(file, each, receiver) for each in _SUPER)
            if is_super and file.class_of(call) is owner:
                yield call


def _fix(file: File, call: ast.Call, place: ast.AST, api: Api, position: int | None) -> Fix | None:
    if api.use:
        rename = file.edit("rename", place, name=api.use)
        clashes = argument(call, api.use) is not None
        return None if clashes else unsafe(phrase("use", code=api.use), rename)
    if place in call.args[:-1]:
        return None
    removal = file.edit("remove-argument", call, name=api.name, position=position)
    # Until it is removed, the argument may still do something.
    gone = api.code(file.versions) == "removed-api"
    return (safe if gone and api.exact else unsafe)(phrase("remove", code=api.name), removal)


removed = on_name("removed-api", _BY_FUNCTION)(partial(_check, "removed-api"))
deprecated = on_name("deprecated-api", _BY_FUNCTION)(partial(_check, "deprecated-api"))
