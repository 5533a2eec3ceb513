"""Questions about the code around a place."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from .sites import Site, Source, syntax_cache

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
ATOMS = (ast.Name, ast.Constant, ast.Call, ast.Attribute, ast.Subscript)


@syntax_cache
def _parents(source: Source) -> dict[ast.AST, ast.AST]:
    return {child: node for node in ast.walk(source.tree) for child in ast.iter_child_nodes(node)}


def parent(site: Site) -> ast.AST | None:
    return _parents(site.source).get(site.node)


def outwards(site: Site) -> Iterator[ast.AST]:
    """The node and all that hold it, up to the module."""
    node, parents = site.node, _parents(site.source)
    while node is not None:
        yield node
        node = parents.get(node)


def statements(site: Site) -> list[ast.stmt]:
    """The statements that hold it within its function, innermost first."""
    found = []
    for node in outwards(site):
        if isinstance(node, DEFINITIONS) and node is not site.node:
            break
        if isinstance(node, ast.stmt):
            found.append(node)
    return found


def block(statement: Site) -> list[ast.stmt]:
    """The statement with those before and after it at the same depth."""
    holder = parent(statement)
    blocks = (getattr(holder, field, []) for field in ("body", "orelse", "finalbody"))
    return next((each for each in blocks if isinstance(each, list) and statement.node in each), [])


def stretch(first: Site, last: ast.stmt) -> Site:
    """One place for the statements from `first` to `last`."""
    whole = ast.copy_location(ast.Pass(), first.node)
    whole.end_lineno, whole.end_col_offset = last.end_lineno, last.end_col_offset
    return first.at(whole)


def function(site: Site) -> Site | None:
    holders = (each for each in outwards(site) if each is not site.node)
    return next((site.at(each) for each in holders if isinstance(each, ast.FunctionDef)), None)


def conditions(site: Site) -> list[ast.If]:
    """The `if` statements that hold it within its function, innermost first."""
    return [each for each in statements(site)[1:] if isinstance(each, ast.If)]


def assigned_target(value: Site) -> Site | None:
    """The `x` of `x = value`."""
    statement = parent(value)
    if isinstance(statement, ast.Assign) and statement.value is value.node:
        return value.at(statement.targets[0])
    return None


def is_whole_statement(expression: Site) -> bool:
    return isinstance(parent(expression), ast.Expr)


def is_main_guard(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and "__name__" in names(node.test)


def is_operation(node: ast.AST | None, operator: type[ast.operator]) -> bool:
    return isinstance(getattr(node, "op", None), operator)


def period(condition: Site) -> Site | None:
    """The `n` of `if step % n == 0`."""
    for node in ast.walk(condition.node.test):
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod):
            return condition.at(node.right)
    return None


def last_name(node: ast.AST | None) -> str:
    """The `c` of `a.b.c`; empty for what is no name."""
    return getattr(node, "attr", None) or getattr(node, "id", "")


@syntax_cache
def names(node: ast.AST) -> frozenset[str]:
    """Every variable and attribute that is named in it."""
    return frozenset(filter(None, map(last_name, ast.walk(node))))


def assigned_variables(root: ast.AST) -> set[str]:
    variables = (each for each in ast.walk(root) if isinstance(each, ast.Name))
    return {each.id for each in variables if isinstance(each.ctx, ast.Store)}


def is_plain_name(node: ast.AST | None) -> bool:
    """It can be written a second time without doing anything twice."""
    return isinstance(node, ast.Name) or (
        isinstance(node, ast.Attribute) and is_plain_name(node.value)
    )


def as_operand(site: Site) -> str:
    """Its code, in parentheses where an operator could split it."""
    return site.code if isinstance(site.node, ATOMS) else f"({site.code})"


def environment_step(statement: ast.AST | None) -> ast.AST | None:
    """The callee in `state, reward, done = env.step(action)`. No optimizer returns that much."""
    if isinstance(statement, ast.Assign) and len(getattr(statement.targets[0], "elts", ())) > 2:
        callee = getattr(statement.value, "func", None)
        return callee if last_name(callee) == "step" else None
    return None
