"""Processes that are spawned: each imports the script again, and gets its work by pickle."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterable, Iterator

from ...core import findings, syntax
from ...core.call import Call
from ...core.context import ctx, say
from ...core.findings import Cause, edit, fix
from ...core.registry import OverlayObject
from ...core.sites import Site
from ...core.values import is_int, is_unknown
from ...interp import attributes, calls, classes, functions
from ...overlays.events import loader_started, processes_spawned
from ...overlays.pytorch import parallel
from ...overlays.pytorch.loaders import DataLoader
from ..common.advice import Fix

SPAWNS_BY_DEFAULT = sys.platform in ("win32", "darwin") or sys.version_info >= (3, 14)
OWN_PICKLING = ("__getstate__", "__reduce__", "__reduce_ex__")


def _severity(call: Call) -> tuple[findings.Severity | None, Site | None]:
    """An error where the program asks for spawn. A default may be another where it really runs."""
    context = call.get(11, "multiprocessing_context")
    method = context.parts.get("start method", context) if is_unknown(context) else context
    if method is not None:
        spawns = isinstance(method, str) and method != "fork"
        return "error" if spawns else None, call.site_of(context)
    chosen = ctx.state(parallel.World).start_method
    if chosen is not None:
        return "error", chosen.site
    is_chosen = any("set_start_method" in each.text for each in ctx.sources)
    return "warning" if SPAWNS_BY_DEFAULT and not is_chosen else None, None


@loader_started.listen
def _loader(loader: DataLoader, call: Call) -> None:
    severity, asked = _severity(call)
    if severity is None or not is_int(loader.num_workers) or loader.num_workers < 1:
        return
    if call.site.source.installed:
        return
    why = (asked, say("spawn.asked-here"))
    built = call.site, say("spawn.workers-here" if asked else "spawn.workers-by-default")
    _check_guard(severity, [built, why])
    parts = (loader.collate_fn, call.get(10, "worker_init_fn"), loader.dataset)
    for part in parts:
        for name, site in _unpicklable(part, set()):
            findings.report(
                "unpicklable-worker-part",
                severity,
                say("spawn.unpicklable", name=name),
                site=site,
                causes=[(call.site_of(part), say("spawn.sent-here")), built, why],
                once=site,
            )
            return


@processes_spawned.listen
def _processes(call: Call) -> None:
    _check_guard("error", [(call.site, say("spawn.asked-here"))])


def _check_guard(severity: findings.Severity, causes: list[Cause]) -> None:
    frames = [each for each in ctx.frames() if each.statement is not None]
    places = [each.site(each.statement) for each in frames]
    top = places[-1]
    if top.source.path != ctx.request.entry or not top.source.path.endswith(".py"):
        return
    if any(syntax.is_main_guard(node) for each in places for node in syntax.outwards(each)):
        return
    body = top.source.tree.body
    first = syntax.statements(top)[-1]
    is_guarded_above = any(map(syntax.is_main_guard, body[: body.index(first)]))
    if is_guarded_above or top.source.path.endswith("__main__.py"):
        return
    findings.report(
        "missing-main-guard",
        severity,
        say("spawn.unguarded"),
        site=frames[-1].site(frames[-1].node),
        causes=causes,
        fixes=[_guard_fix(top, body[body.index(first) :])],
        once=top.source,
    )


def _guard_fix(top: Site, rest: list[ast.stmt]) -> Fix:
    """What is defined or set up above stays in reach of the workers."""
    if any(isinstance(each, syntax.DEFINITIONS) or syntax.is_main_guard(each) for each in rest):
        return None
    header = 'if __name__ == "__main__":'
    whole = syntax.stretch(top.at(rest[0]), rest[-1]).node
    earlier = top.source.tree.body[: -len(rest)]
    setters = [
        e for e in earlier if isinstance(e, ast.Expr) and "set_start_method" in syntax.names(e)
    ]
    return fix(say("spawn.guard"), *(edit("wrap", top.at(e), header) for e in (*setters, whole)))


def _is_out_of_reach(site: Site) -> bool:
    """Pickle finds a function or a class by its name in a freshly imported module."""
    holders = list(syntax.outwards(site))[1:]
    return not site.source.installed and (
        isinstance(site.node, ast.Lambda)
        or any(isinstance(each, ast.FunctionDef) or syntax.is_main_guard(each) for each in holders)
    )


def _unpicklable(value: object, seen: set[int]) -> Iterator[tuple[str, Site]]:
    if id(value) in seen or len(seen) > 500:
        return
    seen.add(id(value))
    inner: Iterable[object] = ()
    if isinstance(value, functions.Function):
        is_wrapper = len(value.attributes) > 1 or getattr(value.site.node, "decorator_list", None)
        if not is_wrapper and _is_out_of_reach(value.site):
            yield value.__name__.strip("<>"), value.site
    elif isinstance(value, calls.Wrapper):
        inner = [value.inner] if not value.binds else []
    elif isinstance(value, (list, tuple, dict)):
        inner = list(value.values() if isinstance(value, dict) else value)[:20]
    elif classes.is_interpreted(type(value)) or isinstance(value, OverlayObject):
        if any(attributes.overrides(value, name) for name in OWN_PICKLING):
            return
        site = classes.site_of(type(value))
        if site is not None and _is_out_of_reach(site):
            yield type(value).__name__, site
        inner = attributes.own(value).values()
    for each in inner:
        yield from _unpicklable(each, seen)
