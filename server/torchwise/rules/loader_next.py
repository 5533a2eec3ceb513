"""`iter(loader).next()`, the Python 2 spelling that loaders dropped in torch 1.13."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from torchwise.rules.kit import (
    File,
    Flag,
    error,
    hint,
    kinds,
    on_method,
    patterns,
    phrase,
    safe,
    unsafe,
)
from torchwise.rules.kit.apis import Api
from torchwise.rules.kit.guards import is_guarded

_API = Api("torch.utils.data.DataLoader", removed="1.13", use="next(iterator)")


def _check(code: str, file: File, call: ast.Call, method: ast.Attribute) -> Iterator[Flag]:
    if call.args or call.keywords or _API.code(file.versions) != code:
        return
    matches = [x and patterns.match(file, "iter(X)", x) for x in _values(file, method.value)]
    iterables = [each.parts["X"] for each in matches if each]
    if len(iterables) < len(matches) or is_guarded(file, call):
        return
    guessed = [each for each in iterables if not _is_a_loader(file, each)]
    # Other iterables may well have a `next` method of their own.
    if not all("loader" in file.quote(each).lower() for each in guessed):
        return
    if guessed and "next" in _own_methods(file):
        return
    edit = file.edit("replace", call, f"next({file.hole(method.value)})")
    shadowed = file.names.bindings("next", call)
    title = phrase("use", code=f"next({file.quote(method.value)})")
    fix = None if shadowed else (unsafe if guessed else safe)(title, edit)
    flag = error if code == "removed-api" else hint
    yield flag(call, _API.message(file.versions, "iter(loader).next()"), fix)


def _values(file: File, node: ast.expr) -> list[ast.expr | None]:
    return [node] if isinstance(node, ast.Call) else kinds.origins(file, node)


def _is_a_loader(file: File, node: ast.expr) -> bool:
    return all(
        isinstance(each, ast.Call) and file.meaning(each.func) == _API.name
        for each in _values(file, node)
    )


def _own_methods(file: File) -> set[str]:
    return {each.name for each in file.outline.of_kind(ast.FunctionDef)}


@on_method("removed-api", {"next"}, when={"torch"})
def removed(file: File, call: ast.Call, method: ast.Attribute) -> Iterator[Flag]:
    return _check("removed-api", file, call, method)


@on_method("deprecated-api", {"next"}, when={"torch"})
def deprecated(file: File, call: ast.Call, method: ast.Attribute) -> Iterator[Flag]:
    return _check("deprecated-api", file, call, method)
