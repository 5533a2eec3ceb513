"""Fills in what the dry run cannot know from what the agent saw at a real crash.

`request.observed` has the user's frames as `runtime.record.Frame`, outermost first, and the last
also has the crash's `layer` and `index`, and the `texts` of the files as they ran. Only unknowns
and stand-ins are replaced. What the dry run knows by itself stands, which is how it sees the effect
of a fix.
"""

from __future__ import annotations

import ast
import math
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from difflib import SequenceMatcher
from typing import Any

import torch
from torch import nn

from ..core.call import Call
from ..core.context import ctx
from ..core.dims import SampledShape
from ..core.frames import Frame
from ..core.sites import Json, Site, Source
from ..core.values import MISSING, TracedInt, Unknown, is_int, is_unknown, resolve, traced_int
from ..interp import attributes, expressions, unknown_values
from ..interp.events import before_statement, value_stored
from ..tensors import arrays, modules, shapes, unknowns
from ..tensors.events import module_called
from ..tensors.facts import attach, facts_of

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class Observed:
    def __init__(self) -> None:
        self.frames: list[Json] = list(ctx.request.observed)
        self._statements: dict[Source, dict[ast.stmt | None, list[Json]]] = {}
        self.stores: dict[int, tuple[object, Site]] = {}  # where each unknown was assigned
        devices = (each["device"] for seen in self.frames for each in seen["values"].values())
        # Our machine has GPUs. If the real one had none, its devices would only mislead.
        self.has_devices = any(each.startswith("cuda") for each in devices)

    def statements(self, source: Source) -> dict[ast.stmt | None, list[Json]]:
        if source not in self._statements:
            found = self._statements[source] = {}
            for seen in self.frames:
                if os.path.normcase(seen["path"]) == os.path.normcase(source.path):
                    found.setdefault(_statement_of(seen, source), []).append(seen)
        return self._statements[source]


@before_statement.answer
def _refine_values(frame: Frame, statement: ast.stmt) -> None:
    for seen in ctx.state(Observed).statements(frame.source).get(statement, ()):
        named = {each.id for each in ast.walk(statement) if isinstance(each, ast.Name)}
        for name, site in frame.argument_sites.items():
            given = frame.scope.names.get(name)
            ctx.state(Observed).stores.setdefault(id(given), (given, site))
        places = [
            (value, *_resolve(frame, ast.parse(spelt, mode="eval").body))
            for spelt, value in seen["values"].items()
            if spelt.replace("[", ".").partition(".")[0] in named | {"self"}
        ]
        if _is_on_the_way() and all(_is_same_module(held, value) for value, held, _ in places):
            for value, held, put in places:
                refined = _refined(held, value)
                if refined is not held:
                    put(refined)


@module_called.listen
def _before_layer(module: nn.Module, call: Call) -> None:
    """The layer that failed may lie inside a container, where its input has no name."""
    layer = ctx.request.observed and ctx.request.observed[-1].get("layer")
    if not layer or type(module).__name__ != layer["module"]["type"]:
        return
    observed = ctx.state(Observed)
    frame = next((each for each in ctx.frames() if not each.source.installed), ctx.frame)
    here = observed.statements(frame.source).get(frame.statement, ())
    if observed.frames[-1] in here and _is_on_the_way():
        if _is_same_module(module, layer["module"]) and len(call.args) == len(layer["inputs"]):
            _rebuild(module, layer["module"]["settings"])
            call.args = [_refined(resolve(x), seen) for x, seen in zip(call.args, layer["inputs"])]


@value_stored.listen
def _note_store(target: Site, value: object, _: object) -> None:
    if ctx.request.observed and is_unknown(value):
        statement = ctx.frame.statement
        is_whole = isinstance(statement, ast.Assign) and statement.targets == [target.node]
        site = target.at(statement.value) if is_whole else target
        ctx.state(Observed).stores.setdefault(id(value), (value, site))


def _statement_of(seen: Json, source: Source) -> ast.stmt | None:
    """By its text and then its line, since a fix under test may have changed both."""

    def likeness(place: tuple[int, ast.stmt]) -> tuple[float, int]:
        text = source.lines[place[0] - 1].strip()
        alike = SequenceMatcher(None, seen["source"], text).ratio() if seen["source"] else 0
        return alike, -abs(place[0] - seen["line"])

    wanted = None if seen["function"].startswith("<") else seen["function"]
    lines = [
        (line, statement)
        for function, statement in _walk(source.tree, "<module>")
        if wanted in (None, function)
        for line in range(statement.lineno, _last_own_line(statement) + 1)
        if abs(line - seen["line"]) < 10
    ]
    return max(lines, key=likeness)[1] if lines else None


def _walk(node: ast.AST, function: str) -> Iterator[tuple[str, ast.stmt]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt):
            yield function, child
        if not isinstance(child, ast.expr):
            yield from _walk(child, child.name if isinstance(child, FUNCTIONS) else function)


def _last_own_line(statement: ast.stmt) -> int:
    body = getattr(statement, "body", None)
    return body[0].lineno - 1 if body else statement.end_lineno or statement.lineno


def _is_on_the_way() -> bool:
    """False where a function of the crash's stack now stands at another of its statements."""
    observed = ctx.state(Observed)
    for frame in ctx.frames() if not ctx.probing else ():
        name = frame.function.__name__ if frame.function else "<module>"
        statements = observed.statements(frame.source)
        is_watched = any(seen["function"] == name for each in statements.values() for seen in each)
        if is_watched and frame.statement not in statements:
            return False
    return True


def _is_same_module(held: object, seen: Json) -> bool:
    """One `forward` serves many blocks, and the values were seen in one of them."""
    if not isinstance(held, nn.Module) or not seen["path"] or not modules.stack():
        return True
    # Either side may have a wrapper, such as DDP, that the other lacks.
    root = modules.stack()[0][0]
    theirs = "." + seen["path"]
    ours = ["." + name for name, each in root.named_modules(remove_duplicate=False) if each is held]
    return not ours or any(x.endswith(theirs) or theirs.endswith(x) or x == "." for x in ours)


def _resolve(frame: Frame, node: Any) -> tuple[object, Callable[[object], None]]:
    """What `x`, `self.w` or `batch['x']` holds, and how to replace it. It calls nothing."""
    table: Any = {}
    if isinstance(node, ast.Name):
        scope: Any = frame.scope.holder(node.id)
        while scope.parent and node.id not in scope.names:
            scope = scope.parent
        table, key = scope.names, node.id
        held = expressions.look_up(frame.scope, key)
    else:
        holder = _resolve(frame, node.value)[0]
        is_item = isinstance(node, ast.Subscript)
        key = node.slice.value if is_item else node.attr
        if is_unknown(holder):
            held = (unknown_values.item_of if is_item else unknown_values.attribute)(holder, key)
        elif is_item and isinstance(holder, (list, tuple)):
            held = holder[key] if is_int(key) and key < len(holder) else MISSING
            table = holder if isinstance(holder, list) else {}
        else:
            stored = attributes.own(holder)
            tables = (
                [holder] if is_item else [stored, stored.get("_modules"), stored.get("_buffers")]
            )
            table = next((each for each in tables if isinstance(each, dict) and key in each), {})
            held = table.get(key, MISSING)
    return resolve(held), lambda value: table.__setitem__(key, value)


def _refined(held: object, seen: Json) -> object:
    if seen["kind"] == "module" and isinstance(held, nn.Module):
        _rebuild(held, seen["settings"])
    elif seen["kind"] == "tensor" and isinstance(held, torch.Tensor):
        return _refined_tensor(held, seen)
    elif is_unknown(held):
        site = ctx.state(Observed).stores.get(id(held), (held, ctx.here()))[1]
        if seen["kind"] == "number":
            held.binding = _number(seen["number"], site)
        elif seen["kind"] == "tensor" and hasattr(torch, seen["dtype"]):
            held.binding = _tensor_for(held, seen, site)
        elif seen["kind"] == "array" and arrays.torch_dtype(seen["dtype"]) is not None:
            held.binding = arrays.blank(seen["shape"], seen["dtype"], "observed")
            held.binding.facts.site, held.binding.facts.call = site, None
    return resolve(held)


def _number(value: int, site: Site) -> TracedInt:
    node, parts = site.node, (0, 0)
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
        # From `2 * width` we learn `width`, so that a fix can keep the name.
        left, right = (getattr(each, "value", None) for each in (node.left, node.right))
        if type(left) is int and left:
            parts = (left, value // left)
        elif type(right) is int and right:
            parts = (value // right, right)
    number = traced_int(value, site, parts)
    number.is_from_file = True
    return number


def _tensor_for(unknown: Unknown, seen: Json, site: Site) -> torch.Tensor:
    tensor = unknowns.as_tensor(unknown, seen["shape"], getattr(torch, seen["dtype"]))
    facts = facts_of(tensor)
    facts.site, facts.name = site, "observed"
    return _completed(tensor, seen)


def _refined_tensor(tensor: torch.Tensor, seen: Json) -> torch.Tensor:
    facts, shape = facts_of(tensor), tuple(seen["shape"])
    if isinstance(tensor, nn.Parameter) or not hasattr(torch, seen["dtype"]):
        return tensor
    if not facts.rank_guessed:
        if len(shape) != tensor.dim():
            return tensor
        known = (size if facts.is_sure(dim) else None for dim, size in enumerate(facts.shape))
        shape = tuple(real if own is None else own for own, real in zip(known, shape))
    dtype = getattr(torch, seen["dtype"]) if facts.dtype_guessed else tensor.dtype
    if not facts.is_certain or dtype is not tensor.dtype:
        name = "with_shape" if dtype is tensor.dtype else "observed"
        tensor = shapes.with_shape(tensor, shape, dtype, rank_guessed=False, name=name)
    return _completed(tensor, seen)


def _completed(tensor: torch.Tensor, seen: Json) -> torch.Tensor:
    facts, observed = facts_of(tensor), ctx.state(Observed)
    facts.dtype_guessed = False
    if facts.device is None and observed.has_devices:
        facts.device = seen["device"].partition(":")[0]
    index = observed.frames[-1].get("index")
    if index and facts.known_bounds is None and not tensor.is_floating_point():
        if math.prod(seen["shape"]) == index["count"]:
            facts.bounds, facts.stamp = (index["least"], index["most"]), len(facts.memory.writes)
    return tensor


def _rebuild(layer: nn.Module, settings: Json) -> None:
    """Gives a layer that was built with samples the sizes that it really had."""
    built = modules.info(layer).built
    if not built or built.rebuilt is None or layer._modules:
        return
    site = built.call.site
    as_run = ctx.request.observed[-1]["texts"].get(site.source.path)
    if as_run is not None and " ".join(site.code.split()) not in " ".join(as_run.split()):
        return  # a fix under test has changed its arguments
    given = dict(built.settings)
    for name, value in given.items():
        real = settings.get(name)
        if is_unknown(value) and real is not None:
            given[name] = _number(real, built.site_of(name) or site) if type(real) is int else real
        elif is_unknown(value) and name in ("dropout", "eps", "momentum", "p"):
            given[name] = 0.1  # no shape depends on it
    try:
        sized = type(layer)(**given)
    except Exception:  # another setting is still unknown
        return
    weights = {**layer._parameters, **layer._buffers}
    for name, weight in {**sized._parameters, **sized._buffers}.items():
        if weight is not None and weights.get(name) is not None:
            facts, shape = facts_of(weights[name]), tuple(weight.shape)
            weights[name].data, weights[name].grad = weight.data.to(facts.dtype), None
            attach(weights[name], replace(facts, shape=shape, sampled=SampledShape.known(shape)))
    vars(layer).update({name: vars(sized)[name] for name in given if name in vars(sized)})
    built.settings, built.rebuilt = given, None
