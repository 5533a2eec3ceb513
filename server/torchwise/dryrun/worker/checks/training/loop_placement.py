"""An optimizer in the wrong loop: stepped only after the batches, or rebuilt for each one."""

from __future__ import annotations

import ast

from ...core import syntax
from ...core.context import say
from ...core.findings import edit, fix
from ...core.frames import ActiveLoop
from ..common import batch_loops, report, untraced_code
from ..common.advice import Fix
from ..common.trace import Moment, Trace, at_end, by_place, is_followed


@at_end
def _check_steps(trace: Trace) -> None:
    for step, *later in by_place(each for each in trace.of("step") if is_followed(each.subject)):
        if later:
            _check_rebuilt(trace, step, later[0])
        passes = [each for each in trace.of("backward") if each.index < step.index and each.ids]
        forwards = [e for e in trace.of("forward") if e.index < step.index and e.touches(step.ids)]
        loop = batch_loops.batch_loop(trace, forwards[-1]) if forwards and passes else None
        if not loop or isinstance(loop.node, ast.While) or loop in step.rounds or loop.count < 2:
            continue
        if any(each.is_inside(loop) for each in trace.of("step", "other-step", "own-step")):
            continue
        if untraced_code.may_call(".step", ".backward", loop=loop) or untraced_code.is_named(
            ".grad", loop=loop
        ):
            continue
        own = [each for each in forwards if loop in each.rounds]
        if own[-1].detail.is_learnt_from(trace) and _drops_early_batches(trace, own, passes, step):
            report.warn(
                "missing-step",
                step,
                say("loop.last-batch-only", step=step.site.quote),
                causes=[
                    (passes[-1].site, say("loop.computed-here")),
                    (loop.frame.site(loop.node.iter), say("loop.batches-here")),
                ],
                fixes=[into_loop(step, loop)] if loop in passes[-1].rounds else [],
            )


def _drops_early_batches(
    trace: Trace, forwards: list[Moment], passes: list[Moment], step: Moment
) -> bool:
    loop = batch_loops.batch_loop(trace, forwards[-1])
    assert loop
    if loop not in passes[-1].rounds:
        first = (each for each in forwards if each.rounds[loop] == 1)
        return not any(each.detail.is_learnt_from(trace) for each in first)
    clears = (each for each in trace.of("clear") if loop in each.rounds and each.ids == step.ids)
    return any(not each.conditions(loop) for each in clears)


def into_loop(moment: Moment, loop: ActiveLoop) -> Fix:
    if loop.frame is not moment.stack[-1][0] or moment.scaler:
        return None
    if isinstance(loop.node, ast.comprehension):
        return None
    moved = edit("move-after", moment.site, anchor=loop.frame.site(loop.node.body[-1]))
    return fix(say("loop.move-into-batches"), moved)


def _check_rebuilt(trace: Trace, first: Moment, second: Moment) -> None:
    if first.subject is second.subject or first.ids is None or first.ids != second.ids:
        return
    built = next(each for each in trace.of("optimizer") if each.subject is first.subject)
    optimizer = first.subject.optimizer
    has_state = type(optimizer).__name__ != "SGD" or optimizer.defaults.get("momentum")
    loop = first.shared_loop(second)
    if not (has_state and loop and loop is first.loops[-1] and built.is_in_round_of(first)):
        return
    if untraced_code.is_named(".load_state_dict", loop=loop):
        return
    is_alike_each_round = _stored(loop.node).isdisjoint(syntax.names(built.site.node))
    is_movable = loop.frame is built.stack[-1][0] and not built.conditions(loop)
    moved = edit("move-before", built.site, anchor=loop.frame.site(loop.node))
    report.warn(
        "optimizer-rebuilt",
        built,
        say("loop.optimizer-rebuilt", name=built.call.callee),
        causes=[(first.site, say("loop.step-here"))],
        fixes=[fix(say("loop.build-before"), moved)] if is_movable and is_alike_each_round else [],
    )


def _stored(root: ast.AST) -> set[str]:
    nodes = (each for each in ast.walk(root) if isinstance(getattr(each, "ctx", None), ast.Store))
    return set(map(syntax.last_name, nodes))
