"""Which expressions hold the rank of the process, or say whether it is the first.

The dry run plays one rank, and the code of the others does not run. So the rank is followed through
the syntax: from where torch or a launcher gives it, along assignments, arguments and returns.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Literal, Optional

from ...core import syntax
from ...core.context import ctx
from ...core.registry import words
from ...core.sites import Site, Source, syntax_cache
from . import intent

Meaning = Literal["rank", "first", "others"]  # the last two are tests that only these ranks pass
Variable = tuple[Optional[ast.AST], str]  # the function that it is local to, and its name

VARIABLES = words("RANK LOCAL_RANK SLURM_PROCID OMPI_COMM_WORLD_RANK")  # of the environment
# Of torch and its launcher's flag, Lightning, Accelerate and Transformers.
GIVEN: dict[str, Meaning] = {
    **dict.fromkeys(words("get_rank local_rank global_rank process_index"), "rank"),
    **dict.fromkeys(words("is_main_process is_local_main_process is_global_zero"), "first"),
    "is_world_process_zero": "first",
}
FIRST_RANKS = ("0", "-1, 0", "0, -1")  # -1 stands for a run that is not distributed
COMPARISONS: dict[type, Meaning] = {
    ast.Eq: "first", ast.In: "first", ast.NotEq: "others", ast.NotIn: "others", ast.Gt: "others",
}  # fmt: skip
MAX_HANDOVERS = 6


@syntax_cache
def _locals(function: ast.FunctionDef) -> set[str]:
    parameters = {each.arg for each in ast.walk(function.args) if isinstance(each, ast.arg)}
    shared = (each.names for each in ast.walk(function) if isinstance(each, ast.Global))
    return (parameters | syntax.assigned_variables(function)).difference(*shared)


def _variable(site: Site) -> Variable:
    """Attributes and globals go by their last name alone, as other files import them."""
    name = syntax.last_name(site.node)
    holders = syntax.outwards(site) if isinstance(site.node, ast.Name) else ()
    functions = (each for each in holders if isinstance(each, ast.FunctionDef))
    return next((each for each in functions if name in _locals(each)), None), name


@syntax_cache
def _handovers(source: Source) -> tuple[list[tuple[Variable, Site]], list[Site]]:
    """What each variable gets and each function returns; and the calls."""
    root, calls = Site(source, source.tree), []
    stores: list[tuple[Variable, Site]] = []
    for node in ast.walk(source.tree):
        if isinstance(node, ast.Call):
            calls.append(root.at(node))
        elif isinstance(node, ast.Return) and node.value:
            function = syntax.function(root.at(node))
            stores += [((None, function.node.name), root.at(node.value))] if function else []
        elif isinstance(node, (ast.Assign, ast.AnnAssign)) and node.value:
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                pairs = zip(getattr(target, "elts", ()), getattr(node.value, "elts", ()))
                for each, value in (*pairs, (target, node.value)):
                    if syntax.last_name(each):
                        stores.append((_variable(root.at(each)), root.at(value)))
    return stores, calls


@syntax_cache
def _callables(source: Source) -> dict[str, tuple[ast.FunctionDef, list[str]]]:
    """By the name that calls it: the function, and the parameters that the call fills."""
    found = {}
    for node in ast.walk(source.tree):
        if isinstance(node, ast.FunctionDef):
            holder = syntax.parent(Site(source, node))
            is_method = isinstance(holder, ast.ClassDef)
            name = node.name
            if isinstance(holder, ast.ClassDef) and name == "__init__":
                name = holder.name
            found[name] = node, [each.arg for each in node.args.args[is_method:]]
    return found


class Ranks:
    def __init__(self) -> None:
        self._source_count = 0
        self._meanings: dict[Variable, Meaning] = {}
        self._callables: dict[str, tuple[ast.FunctionDef, list[str]]] = {}

    def update(self) -> None:
        if self._source_count == len(ctx.sources):
            return
        self._source_count, stores = len(ctx.sources), []
        for source in ctx.sources:
            self._callables.update(_callables(source))
        for assignments, calls in map(_handovers, ctx.sources):
            stores += assignments
            for call in calls:
                stores += self._arguments(call)
                self._meanings.update(dict.fromkeys(self._taken_as_rank(call), "rank"))
        for _ in range(MAX_HANDOVERS):
            count = len(self._meanings)
            for variable, value in stores:
                if variable not in self._meanings and (found := self.of(value)):
                    self._meanings[variable] = found
            if len(self._meanings) == count:
                break

    def _arguments(self, call: Site) -> list[tuple[Variable, Site]]:
        name = syntax.last_name(call.node.func)
        if name not in self._callables:
            return []
        function, parameters = self._callables[name]
        named = ((each.arg, each.value) for each in call.node.keywords)
        given = (*zip(parameters, call.node.args), *named)
        return [((function, parameter), call.at(value)) for parameter, value in given]

    def _taken_as_rank(self, call: Site) -> Iterator[Variable]:
        name, named = syntax.last_name(call.node.func), {x.arg: x.value for x in call.node.keywords}
        if name == "init_process_group" and syntax.last_name(named.get("rank")):
            yield _variable(call.at(named["rank"]))
        elif name == "spawn":
            started = syntax.last_name(call.node.args[0] if call.node.args else named.get("fn"))
            if started in self._callables:
                function, parameters = self._callables[started]
                yield from ((function, each) for each in parameters[:1])

    def of(self, site: Site) -> Meaning | None:
        node = site.node
        if isinstance(node, ast.BoolOp):
            wanted: Meaning = "first" if isinstance(node.op, ast.And) else "others"
            return wanted if wanted in (self.passed_by(site.at(x)) for x in node.values) else None
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            side = self.passed_by(site.at(node.operand))
            return side and ("others" if side == "first" else "first")
        if isinstance(node, ast.Compare):
            if self.of(site.at(node.left)) != "rank":
                return None
            is_first = ast.unparse(node.comparators[0]).strip("[]()") in FIRST_RANKS
            return COMPARISONS.get(type(node.ops[0])) if is_first else None
        if isinstance(node, ast.IfExp):
            return self.of(site.at(node.body)) or self.of(site.at(node.orelse))
        keys = [node.slice] if isinstance(node, ast.Subscript) else []
        keys += node.args[:1] if isinstance(node, ast.Call) else []
        if any(isinstance(each, ast.Constant) and each.value in VARIABLES for each in keys):
            return "rank"
        if keys and syntax.last_name(site.callee.node) == "int":
            return self.of(site.at(keys[0]))
        return self._of_name(site.callee)

    def _of_name(self, site: Site) -> Meaning | None:
        if not isinstance(site.node, (ast.Name, ast.Attribute)):
            return None
        function, name = _variable(site)
        return self._meanings.get((function, name)) or (None if function else GIVEN.get(name))

    def passed_by(self, test: Site) -> Meaning | None:
        meaning = self.of(test)
        return "others" if meaning == "rank" else meaning


def _ranks() -> Ranks:
    ranks = ctx.state(Ranks)
    ranks.update()
    return ranks


def first_rank_side(test: Site) -> bool | None:
    """The side that only the first rank takes, if the test is about that."""
    side = _ranks().passed_by(test)
    return None if side is None else side == "first"


def may_depend_on_rank(expression: Site) -> bool:
    parts = map(expression.at, ast.walk(expression.node))
    return intent.may_be_rank(syntax.names(expression.node)) or any(map(_ranks().of, parts))
