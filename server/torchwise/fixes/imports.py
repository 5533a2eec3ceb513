"""How a file spells a library's name, and the import that it needs for that."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterator
from itertools import dropwhile, takewhile

from torchwise.fixes.draft import Draft, Rank
from torchwise.source.names import Binding
from torchwise.source.outline import FUNCTIONS

_CUSTOMARY = {
    "numpy": ("np", "import numpy as np"),
    "torch.distributed": ("dist", "import torch.distributed as dist"),
    "torch.nn": ("nn", "from torch import nn"),
    "torch.nn.functional": ("F", "import torch.nn.functional as F"),
}
# Submodules that come with their package. Others, such as `torch.utils.checkpoint`, do not.
_LOADED_WITH_PARENT = re.compile(
    r"os\.path|numpy\.(random|linalg)|torchvision\.(datasets|io|models[\w.]*|ops|utils)"
    r"|torchvision\.transforms(\.functional)?|torch\.utils(\.data(\.distributed)?)?"
    r"|torch\.(amp|autograd|backends|compiler|cuda|distributed|fft|func|hub|jit|library|linalg"
    r"|multiprocessing|nn|optim|special|testing)(\.[\w.]+)?"
)
_MUST_STAY_ON_TOP = re.compile(r"#!|#.*coding[:=]|# ?%")


def spell(draft: Draft, module: str, name: str, place: ast.AST) -> str:
    wanted = f"{module}.{name}".rstrip(".")
    spellings = [
        local + wanted[len(meaning) :]
        for local, meaning in _in_scope(draft, place)
        if f"{wanted}.".startswith(f"{meaning}.")
        and (len(meaning) >= len(module) or _is_loaded(draft, module))
    ]
    if spellings:
        return min(spellings, key=lambda spelling: spelling.count("."))
    local, meaning, statement = next(
        (local, meaning, statement)
        for local, meaning, statement in _ways_to_import(module, name)
        if _is_free(draft, local, meaning, place)
    )
    if late := _late_import(draft, module, place):
        draft.import_after(late, statement)
        return local + wanted[len(meaning) :]
    draft.imported[local] = meaning
    if statement not in draft.import_statements:
        draft.import_statements.add(statement)
        _add(draft, statement, module, place)
    return local + wanted[len(meaning) :]


def _in_scope(draft: Draft, place: ast.AST) -> Iterator[tuple[str, str]]:
    aliases = (alias for statement in draft.names.imports for alias in statement.names)
    for local in dict.fromkeys(alias.asname or alias.name.partition(".")[0] for alias in aliases):
        bindings = draft.names.bindings(local, place)
        meanings = {binding.imported for binding in bindings}
        if len(meanings) == 1 and any(_has_run(draft, binding, place) for binding in bindings):
            yield local, meanings.pop() or "?"
    for local, meaning in draft.imported.items():
        if _is_free(draft, local, meaning, place):
            yield local, meaning


def _has_run(draft: Draft, binding: Binding, place: ast.AST) -> bool:
    """An import below the place, in another branch or for type checkers alone is of no use."""
    outline, statement = draft.outline, binding.statement
    path = [child for _, child in outline.ancestors(place)]
    while (
        isinstance(parent := outline.parent(statement), (ast.Try, ast.With)) and parent not in path
    ):
        statement = parent
    sibling = next((each for each in path if each in outline.block(statement)), None)
    if sibling is None:
        return False
    later = any(isinstance(each, FUNCTIONS) for each in path[1 : path.index(sibling) + 1])
    return later or draft.offsets(statement) < draft.offsets(sibling)


def _is_loaded(draft: Draft, module: str) -> bool:
    imported = (
        alias.name
        for statement in draft.outline.tree.body
        if isinstance(statement, ast.Import)
        for alias in statement.names
    )
    return bool(_LOADED_WITH_PARENT.fullmatch(module)) or module in imported


def _ways_to_import(module: str, name: str) -> Iterator[tuple[str, str, str]]:
    """The name that each way binds, what that means, and the statement."""
    first, root = name.partition(".")[0], module.partition(".")[0]
    by_name = (first, f"{module}.{first}", f"from {module} import {first}")
    if module in _CUSTOMARY:
        yield _CUSTOMARY[module][0], module, _CUSTOMARY[module][1]
    if first[:1].isupper() and module != "torch":
        yield by_name
    loaded = root == "torch" and _LOADED_WITH_PARENT.fullmatch(module)
    yield root, root, f"import {root if loaded else module}"
    if first:
        yield by_name
    alias = module.rpartition(".")[2]
    while True:
        alias += "_"
        yield alias, module, f"import {module} as {alias}"


def _is_free(draft: Draft, local: str, meaning: str, place: ast.AST) -> bool:
    at_the_top = draft.names.bound_in(draft.outline.tree).get(local, [])
    bindings = [*draft.names.bindings(local, place), *at_the_top]
    same = all(binding.imported == meaning for binding in bindings)
    return same and draft.imported.get(local, meaning) == meaning


def _late_import(draft: Draft, module: str, place: ast.AST) -> ast.stmt | None:
    """The import to follow where the file's first ones would load a library earlier than now.

    The lines between may prepare it, as by setting `os.environ` or `sys.path`.
    """
    if _is_standard(module):
        return None
    outline, root = draft.outline, module.partition(".")[0]
    have_run = [each for each in draft.names.imports if _has_run(draft, Binding(each), place)]
    loading = [each for each in have_run if root in _packages(each)]
    at_the_top = [each for each in have_run if outline.parent(each) is outline.tree]
    anchor = min(loading, key=lambda each: each not in at_the_top, default=None)
    anchor = anchor or max(at_the_top, key=draft.offsets, default=None)
    return None if anchor in _first_imports(outline.tree.body) else anchor


def _packages(statement: ast.Import | ast.ImportFrom) -> set[str]:
    is_plain = isinstance(statement, ast.Import)
    modules = [each.name for each in statement.names] if is_plain else [_module(statement)]
    return {each.partition(".")[0] for each in modules}


def _first_imports(statements: list[ast.stmt]) -> list[ast.stmt]:
    return list(takewhile(_is_import, dropwhile(lambda each: not _is_import(each), statements)))


def _add(draft: Draft, statement: str, module: str, place: ast.AST) -> None:
    body = draft.outline.tree.body
    top = [child for _, child in draft.outline.ancestors(place)][-1]
    use = draft.logical_line(draft.offsets(top)[0]).begin
    above = [each for each in body if draft.offsets(each)[0] < use]
    group = _first_imports(above)
    standard = _is_standard(module)
    leading = [each for each in group if not standard or _is_standard(_module(each))]
    if leading:
        end = draft.logical_line(draft.offsets(leading[-1])[0]).stop
        draft.insert(end, draft.newline + statement, Rank.IMPORT)
    elif group:
        begin = draft.logical_line(draft.offsets(group[0])[0]).begin
        draft.insert(_past_mark(draft, begin), statement + draft.newline, Rank.IMPORT)
    elif above and ast.get_docstring(draft.outline.tree) is not None:
        end = draft.logical_line(draft.offsets(body[0])[0]).stop
        draft.insert(end, draft.newline + statement, Rank.IMPORT)
    else:
        draft.insert(_above_comments(draft, body[0]), statement + draft.newline, Rank.IMPORT)


def _above_comments(draft: Draft, statement: ast.stmt) -> int:
    document = draft.document
    line = document.position(draft.offsets(statement)[0])[0]
    while (above := document.line(line - 1)).startswith("#") and not _MUST_STAY_ON_TOP.match(above):
        line -= 1
    return _past_mark(draft, document.offset(line, 1))


def _past_mark(draft: Draft, offset: int) -> int:
    return offset + draft.text.startswith("\ufeff", offset)


def _is_import(statement: ast.stmt) -> bool:
    return isinstance(statement, (ast.Import, ast.ImportFrom))


def _module(statement: ast.stmt) -> str:
    if isinstance(statement, ast.Import):
        return statement.names[0].name
    return "" if getattr(statement, "level", 1) else getattr(statement, "module", "")


def _is_standard(module: str) -> bool:
    return module.partition(".")[0] in sys.stdlib_module_names
