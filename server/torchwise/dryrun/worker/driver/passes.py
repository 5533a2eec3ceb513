"""Runs the program once for each side of what cannot be known, and keeps what all agree on."""

from __future__ import annotations

import contextlib
from typing import NamedTuple

from ..core.context import Exited, OutOfBudget, ctx, say
from ..core.events import pass_ended, program_ended
from ..core.findings import Findings, Found
from ..core.request import Request
from ..core.sites import Json
from ..interp import branches, entry
from ..tensors import dispatch
from . import notes, probes, recording, replays

MAX_PASSES = 12
CHEAP_PASS = 15_000  # steps; a dearer program is replayed only to test a finding
WARM_UP = """
import torch
model = torch.nn.Sequential(torch.nn.Conv2d(1, 2, 3), torch.nn.BatchNorm2d(2), torch.nn.ReLU())
optimizer = torch.optim.SGD(model.parameters(), lr=1)
(model(torch.randn(2, 1, 4, 4)) + 1).mean().backward()
"""


def warm_up() -> None:
    """Torch imports much on first use. That should be over before the clock and the guard start."""
    path = "/warm-up/main.py"
    explore(Request(path, "/warm-up", overlays={path: WARM_UP}, seconds=300))


class Pass(NamedTuple):
    found: list[Found]
    visited: set[int]
    decisions: branches.Decisions


def explore(request: Request) -> Json:
    deadline = ctx.clock() + request.seconds
    files: set[str] = set()
    gathered = notes.Gathered()
    trace = recording.Trace() if request.trace else None
    passes: list[Pass] = []

    def one_pass(flipped: bool, kept: branches.Sides | None = None) -> Json | None:
        ctx.begin(request, len(passes), flipped, deadline, files)
        ctx.state(branches.Decisions).sides.update(kept or {})
        cut_short = _walk()
        gathered.add_pass()
        if trace and not kept:
            trace.add_pass()
        passes.append(Pass(ctx.state(Findings).found, ctx.visited, ctx.state(branches.Decisions)))
        return cut_short

    cut_short = one_pass(flipped=False)
    wanted = min(ctx.passes_wanted, MAX_PASSES) if ctx.is_script else 1
    has_more = ctx.is_script and ctx.skipped_calls and ctx.steps < CHEAP_PASS
    while len(passes) < wanted and not cut_short:
        cut_short = one_pass(flipped=False)
    is_doubtful = any(found.after_decision for each in passes for found in each.found)
    is_doubtful |= bool(trace and ctx.decisions)  # a proof needs both sides
    replayed = False
    if is_doubtful or (has_more and not cut_short):
        deadline = max(deadline, ctx.clock() + request.seconds / 2)
        replayed = one_pass(flipped=True) is None or bool(cut_short)
        for flipped, kept in replays.aims(passes) if replayed and not cut_short else ():
            one_pass(flipped, kept)
    ctx.begin(request, 0, False, deadline, files)  # lets go of the last pass's objects
    return {
        "findings": _agreed(passes, replayed),
        "files": sorted(files),
        "cut_short": cut_short,
        "trace": trace and trace.as_json(),
        **gathered.as_json(),
    }


def _walk() -> Json | None:
    """Says why, if it did not reach the end."""
    try:
        with dispatch.data_free():
            with contextlib.suppress(Exited):
                entry.execute(ctx.request.entry)
            program_ended.emit()
            probes.probe_unchecked_models()
    except OutOfBudget:
        return say("worker.out-of-time")
    except MemoryError:
        return say("worker.out-of-memory")
    finally:
        pass_ended.emit()
    return None


def _agreed(passes: list[Pass], replayed: bool) -> list[Json]:
    """A pass may combine sides that never occur together, so another that gets by refutes it."""
    messages = [{found.key: found.data["message"] for found in each.found} for each in passes]

    def is_refuted(found: Found) -> bool:
        return any(
            (found.must_recur or found.statement in other.visited)
            and said.get(found.key) != found.data["message"]
            for other, said in zip(passes, messages)
        )

    agreed: dict[object, Json] = {}
    for each in passes:
        for found in each.found:
            if not found.after_decision or (replayed and not is_refuted(found)):
                agreed.setdefault(found.key, found.data)
    return list(agreed.values())
