"""A collective that only the first rank reaches, and in which it waits for the others for ever."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import Any

from ...core import findings, syntax
from ...core.context import ctx, say
from ...core.findings import edit, fix
from ...core.sites import Site
from ...overlays.events import collective_called
from ..common import untraced_code

RANK = re.compile(r"(?i)(^|_)rank$")
FIRST = re.compile(
    r"(?i)^(is_)?(main|master|primary|chief)_(process|rank|proc)$|^is_(main|master|primary|rank_?(0|zero))$"
)
FIRST_RANKS = ("0", "-1, 0", "0, -1")  # -1 stands for a run that is not distributed
GROUP_POSITIONS = {"barrier": 0, "reduce": 3, "gather": 3, "scatter": 3, "reduce_scatter": 3}


def _first_rank_side(test: Any) -> bool | None:
    """The side that only the first rank takes, if the test is about that."""
    if isinstance(test, ast.BoolOp):
        wanted = isinstance(test.op, ast.And)
        return wanted if wanted in map(_first_rank_side, test.values) else None
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        side = _first_rank_side(test.operand)
        return None if side is None else not side
    subject = test.left if isinstance(test, ast.Compare) else test
    name = syntax.last_name(getattr(subject, "func", subject))
    if subject is test:
        return True if FIRST.search(name) else False if RANK.search(name) else None
    compared = ast.unparse(test.comparators[0]).strip("[]()")
    if not RANK.search(name) or compared not in FIRST_RANKS:
        return None
    sides = {ast.Eq: True, ast.In: True, ast.NotEq: False, ast.NotIn: False, ast.Gt: False}
    return sides.get(type(test.ops[0]))


def _leaves(block: list[Any]) -> bool:
    return bool(block) and isinstance(block[-1], (ast.Return, ast.Continue))


def _forks(site: Site) -> Iterator[tuple[Any, list[Any]]]:
    """Each test that keeps the other ranks from this place, with what they run instead."""
    chain = syntax.statements(site)
    for node in chain:
        holder = syntax.parent(site.at(node))
        block = syntax.block(site.at(node))
        for earlier in block[: block.index(node)] if block else ():
            if isinstance(earlier, ast.If) and _leaves(earlier.body):
                if _first_rank_side(earlier.test) is False:
                    yield earlier, earlier.body
        if isinstance(holder, ast.If) and _first_rank_side(holder.test) is (block is holder.body):
            others = holder.orelse if block is holder.body else holder.body
            function = syntax.function(site)
            rest = function.node.body if function and _leaves(block) else []
            yield holder, [*others, *(each for each in rest if each.lineno > holder.lineno)]


def _asks_for_rank(test: ast.expr) -> bool:
    return any("rank" in name.lower() or FIRST.search(name) for name in syntax.names(test))


def _is_met_elsewhere(name: str) -> bool:
    """`if rank != 0: barrier()` before the work pairs with `if rank == 0: barrier()` after it."""
    for source in ctx.sources:
        for node in ast.walk(source.tree):
            if isinstance(node, ast.If) and _asks_for_rank(node.test):
                side = _first_rank_side(node.test)
                if name in untraced_code.words_of(node.orelse if side else node.body):
                    return True
    return False


@collective_called.listen
def _collective(call: Any) -> None:
    if "group" in call.kwargs or len(call.args) > GROUP_POSITIONS.get(call.name, 2):
        return
    for frame in ctx.frames():
        if frame.statement is None or frame.source.installed:
            continue
        site = frame.site(frame.node)
        for test, others in _forks(site):
            if call.name in untraced_code.words_of(others) or _is_met_elsewhere(call.name):
                return
            findings.report(
                "collective-on-one-rank",
                "warning",
                say("ranks.one-rank", name=call.name),
                causes=[
                    (site.at(test.test), say("ranks.only-first")),
                    (site, say("ranks.reached-here")),
                ],
                fixes=[_lift(call.site, test)],
                once=test,
            )
            return


def _lift(site: Site, test: Any) -> Any:
    """Only the first or the last statement can leave without changing the order."""
    statement = syntax.statements(site)[0]
    if not isinstance(statement, ast.Expr) or statement not in (test.body[0], test.body[-1]):
        return None
    is_first = statement is test.body[0]
    if len(test.body) < 2 or isinstance(test.test, ast.BoolOp) or (site.node.args and not is_first):
        return None
    moved = edit("move-before" if is_first else "move-after", site, anchor=site.at(test))
    return fix(say("ranks.every-rank"), moved)
