"""`__file__` in a notebook, which has none."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from torchwise.rules.kit import File, Flag, error, on_word, phrase, unsafe, warning
from torchwise.rules.kit.guards import is_guarded
from torchwise.rules.kit.paths import working_folder


@on_word("dunder-file-undefined", {"__file__"})
def check(file: File, node: ast.AST) -> Iterator[Flag]:
    if not (file.notebook and isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)):
        return
    # Cells run in any order, so a definition anywhere counts.
    if "__file__" in file.names.bound_in(file.outline.tree) or file.names.bindings(node.id, node):
        return
    if is_guarded(file, node):
        return
    fix = None
    if rewrite := working_folder(file, node):
        found, code = rewrite
        fix = unsafe(phrase("use", code=found.preview(code)), found.edit(code))
    runs = file.outline.scope(node) is file.outline.tree
    yield (error if runs else warning)(node, phrase("dunder-file"), fix)
