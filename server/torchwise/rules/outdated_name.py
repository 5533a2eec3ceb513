"""A function, class or module that was removed, is deprecated, or has a public twin."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import partial

from torchwise.model import Edit
from torchwise.rules.kit import File, Flag, Rule, is_spread, patterns, phrase, safe, unsafe
from torchwise.rules.kit.apis import NAMES, Api, entry_for
from torchwise.rules.kit.file import per_file
from torchwise.rules.kit.guards import is_guarded
from torchwise.source.names import module_of

_DOTTED = re.compile(r"\w+(\.\w+)+")


def _check(code: str, file: File, node: ast.AST) -> Iterator[Flag]:
    # With several star imports, `eig` may well be the one of `torch.linalg`.
    if isinstance(node, ast.expr) and file.resolve(node, NAMES) and (name := file.meaning(node)):
        yield from _check_use(code, file, node, NAMES[name])


def _check_use(code: str, file: File, node: ast.expr, api: Api) -> Iterator[Flag]:
    parent = file.parent(node)
    if isinstance(parent, ast.Attribute) and f"{api.name}.{parent.attr}" in NAMES:
        return
    if api.code(file.versions) != code or (api.called and not file.call_of(node)):
        return
    if _import_tells(file, node, api) or _is_patched(file, api) or is_guarded(file, node):
        return
    yield _flag(file, node, api, api.name, _migration(file, node, api))


def _flag(file: File, node: ast.AST, api: Api, name: str, edits: list[Edit]) -> Flag:
    # One edit of an import statement migrates all its names.
    others = _imported(file.outline.statement(node)) if isinstance(node, ast.alias) else []
    apis = [api, *(entry for _, each in others if (entry := entry_for(each)) and entry.same)]
    offer = safe if all(each.is_safe(file.versions) for each in apis) else unsafe
    fix = offer(phrase("use", code=api.use), *edits)
    removed = api.code(file.versions) == "removed-api"
    message = api.message(file.versions, name)
    return Flag("error" if removed else "hint", node, message, (fix,) if edits else ())


def _import_tells(file: File, node: ast.expr, api: Api) -> bool:
    """The import of this name is flagged in its place, or is guarded."""
    root = node
    while isinstance(root, ast.Attribute):
        root = root.value
    bindings = file.names.bindings(root.id, root) if isinstance(root, ast.Name) else []
    if root is node and any(not each.imported for each in bindings):
        return True  # an alias, flagged where it was made
    for statement in file.names.imports:
        for _, name in _imported(statement):
            if not f"{api.name}.".startswith(f"{name}.") or not (entry := entry_for(name)):
                continue
            own = any(each.statement is statement for each in bindings)
            if own and (is_guarded(file, statement) or _is_told_at_import(file, entry)):
                return True
    return False


def _is_told_at_import(file: File, api: Api) -> bool:
    """Where each use needs an edit of its own, or can work, the uses are flagged instead."""
    if api.code(file.versions) == "removed-api":
        return not (api.called or api.stub)
    return not (api.called or api.add or api.rewrite)


@per_file
def _is_patched(file: File, api: Api) -> bool:
    """The program puts the name back by itself."""
    nodes = file.nodes_named(api.name.rpartition(".")[2])
    stored = (each for each in nodes if isinstance(getattr(each, "ctx", None), ast.Store))
    if any(isinstance(each, ast.Attribute) and file.meaning(each) == api.name for each in stored):
        return True
    module = entry_for(api.name.rpartition(".")[0]) or api
    quoted = re.escape(module.name)
    return "modules" in file.words and bool(re.search(rf"modules\W+{quoted}\b", file.document.text))


def _migration(file: File, node: ast.expr, api: Api) -> list[Edit]:
    for pattern, replacement in api.rewrite:
        if found := patterns.match_around(file, pattern, node):
            return [found.edit(replacement)]
    if api.same:
        return _respelt(file, node, api)
    call = file.call_of(node)
    if not api.add:
        return []
    if call is None:
        if node not in getattr(file.parent(node), "decorator_list", ()):
            return []
        added = ", ".join(f"{name}={value}" for name, value in api.add.items())
        return [file.edit("replace", node, f"{_slot(api.use)}({added})")]
    if "0" in api.add and (call.args or is_spread(call)):
        return []
    return _respelt(file, node, api) + [_added(file, call, *each) for each in api.add.items()]


def _added(file: File, call: ast.Call, key: str, value: str) -> Edit:
    """`key` is a keyword or a position."""
    if key.isdigit():
        return file.edit("set-argument", call, value, position=int(key))
    return file.edit("set-argument", call, value, key)


def _respelt(file: File, node: ast.expr, api: Api) -> list[Edit]:
    module, _, name = api.use.rpartition(".")
    if isinstance(node, ast.Attribute) and module == api.name.rpartition(".")[0]:
        return [file.edit("rename", node, name=name)]
    if _DOTTED.fullmatch(api.use):
        return [file.edit("replace", node, _slot(api.use))]
    shadowed = file.names.bindings(api.use, node)
    return [] if shadowed else [file.edit("replace", node, api.use)]


def _slot(dotted: str) -> str:
    module, _, name = dotted.rpartition(".")
    return f"${{{dotted}:}}" if dotted == "collections.abc" else f"${{{module}:{name}}}"


def _imported(statement: ast.stmt) -> list[tuple[ast.alias, str]]:
    prefix = f"{module_of(statement)}." if isinstance(statement, ast.ImportFrom) else ""
    return [(alias, prefix + alias.name) for alias in getattr(statement, "names", ())]


def _check_imports(code: str, file: File, _: ast.AST) -> Iterator[Flag]:
    for statement in file.names.imports:
        outdated = {
            alias: (name, api)
            for alias, name in _imported(statement)
            if (api := entry_for(name))
            and api.code(file.versions)
            and _is_told_at_import(file, api)
        }
        for alias, (name, api) in outdated.items():
            if api.code(file.versions) != code:
                continue
            if _is_patched(file, api) or is_guarded(file, statement):
                continue
            twins = {each: entry for each, (_, entry) in outdated.items() if entry.same}
            edits = _reimported(file, statement, twins) if alias in twins else []
            yield _flag(file, alias, api, api.name if api.same else name.removesuffix(".*"), edits)


def _reimported(file: File, statement: ast.stmt, twins: dict[ast.alias, Api]) -> list[Edit]:
    """Binds the same names to their successors, so other modules may still import them."""
    if not isinstance(statement, ast.ImportFrom):
        return []
    kept = ", ".join(ast.unparse(alias) for alias in statement.names if alias not in twins)
    lines = [f"from {module_of(statement)} import {kept}"] if kept else []
    for alias, api in twins.items():
        local = alias.asname or alias.name
        module, _, name = api.use.rpartition(".")
        if _DOTTED.fullmatch(api.use):
            renaming = "" if local == name else f" as {local}"
            lines.append(f"from {module} import {name}{renaming}")
        elif local != api.use:
            lines.append(f"{local} = {api.use}")
    imports_first = sorted(lines, key=lambda line: not line.startswith("from "))
    return [file.edit("replace-statement", statement, "\n".join(imports_first))]


def _rules(code: str, fields: tuple[str, ...]) -> tuple[Rule, Rule]:
    names = [name for name, api in NAMES.items() if any(getattr(api, each) for each in fields)]
    words = frozenset(name.rpartition(".")[2] for name in names)
    uses = Rule(code, words, partial(_check, code), imported=True)
    return uses, Rule(code, frozenset(), partial(_check_imports, code), when=words)


removed_use, removed_import = _rules("removed-api", ("removed",))
deprecated_use, deprecated_import = _rules("deprecated-api", ("deprecated", "removed"))
private_use, private_import = _rules("private-api", ("public",))
