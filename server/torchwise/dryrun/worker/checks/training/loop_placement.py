"""Things in the wrong loop: done for each batch and meant for each epoch, or the reverse."""

from __future__ import annotations

import ast
from typing import Any

from ...core import syntax
from ...core.context import say
from ...core.findings import edit, fix
from ...core.values import is_int
from ...overlays.pytorch import loaders
from . import report, schedulers, untraced_code
from .trace import Moment, Trace, at_end, by_place, is_followed

VANISHED = 1e-4  # of the learning rate; no schedule is meant to end below it
EPOCH_SETTINGS = {"CosineAnnealingLR": "T_max", "StepLR": "step_size", "MultiStepLR": "milestones"}


def _loaders(trace: Trace) -> dict[Any, Any]:
    """Each loader, by the frame and the statement that read it."""
    return {
        (start.stack[-1][0], node): start.subject
        for start in trace.of("loader")
        for node in syntax.statements(start.stack[-1][1])[:1]
    }


def batch_loop(trace: Trace, moment: Moment) -> Any:
    """The innermost loop around the moment that reads a loader."""
    starts = _loaders(trace)
    return next((each for each in moment.loops[::-1] if (each.frame, each.node) in starts), None)


def _last_statement(loop: Any) -> Any:
    return loop.frame.site(loop.node.body[-1])


@at_end
def _check_steps(trace: Trace) -> None:
    for step, *later in by_place(each for each in trace.of("step") if is_followed(each.subject)):
        if later:
            _check_rebuilt(trace, step, later[0])
        passes = [each for each in trace.of("backward") if each.index < step.index and each.ids]
        forwards = [e for e in trace.of("forward") if e.index < step.index and e.touches(step.ids)]
        loop = batch_loop(trace, forwards[-1]) if forwards and passes else None
        if loop is None or loop in step.rounds or loop.count < 2:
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
                fixes=[_into_loop(step, loop)] if loop in passes[-1].rounds else [],
            )


def _drops_early_batches(
    trace: Trace, forwards: list[Moment], passes: list[Moment], step: Moment
) -> bool:
    loop = batch_loop(trace, forwards[-1])
    if loop not in passes[-1].rounds:
        first = (each for each in forwards if each.rounds[loop] == 1)
        return not any(each.detail.is_learnt_from(trace) for each in first)
    clears = (each for each in trace.of("clear") if loop in each.rounds and each.ids == step.ids)
    return any(not each.conditions(loop) for each in clears)


def _into_loop(moment: Moment, loop: Any) -> Any:
    if loop.frame is not moment.stack[-1][0] or moment.scaler:
        return None
    moved = edit("move-after", moment.site, anchor=_last_statement(loop))
    return fix(say("loop.move-into-batches"), moved)


def _after_loop(moment: Moment, loop: Any) -> Any:
    moved = edit("move-after", moment.site, anchor=loop.frame.site(loop.node))
    return fix(say("loop.move-after-batches"), moved) if loop.frame is moment.stack[-1][0] else None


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


def _stored(root: Any) -> set[str]:
    nodes = (each for each in ast.walk(root) if isinstance(getattr(each, "ctx", None), ast.Store))
    return set(map(syntax.last_name, nodes))


@at_end
def _check_schedulers(trace: Trace) -> None:
    for built, *again in by_place(trace.of("scheduler")):
        own = [each for each in trace.of("schedule") if each.subject is built.subject]
        optimizer = vars(built.subject).get("optimizer")
        steps = [each for each in trace.of("step") if each.subject.optimizer is optimizer]
        if not own or not own[0].rounds or len(own[0].call.args) > 1 or trace.of("own-step"):
            continue
        is_repeated = again and vars(again[0].subject).get("optimizer") is optimizer
        if is_repeated and len(own) == 1 and built.is_in_round_of(own[0]):
            message = say("loop.scheduler-rebuilt", name=built.call.callee)
            report.warn(
                "optimizer-rebuilt",
                built,
                message,
                causes=[(own[0].site, say("loop.scheduler-steps"))],
            )
        elif steps and not own[0].conditions(own[0].loops[0]):
            _check_interval(trace, built, own[0], steps[0])
        elif not steps:
            _check_orphan(trace, built, own[0], optimizer)


def _check_orphan(trace: Trace, built: Moment, schedule: Moment, optimizer: Any) -> None:
    """Its optimizer has been replaced by another one for the same parameters."""
    old = next((e.subject for e in trace.of("optimizer") if e.subject.optimizer is optimizer), None)
    if old is None or not is_followed(old) or untraced_code.may_call(".step"):
        return
    held = frozenset(map(id, old.parameters))
    for step in trace.of("step"):
        if step.ids and step.touches(held) and step.shared_loop(schedule):
            return report.warn(
                "scheduler-never-stepped",
                built,
                say("loop.scheduler-orphaned", name=report.owner(schedule)),
                causes=[(step.subject.call.site, say("loop.new-optimizer"))],
            )


def _epochs(loop: Any) -> Any:
    """The bound of `for epoch in range(…)`, as written and as a value."""
    source = getattr(loop.node, "iter", None)
    if not isinstance(source, ast.Call) or syntax.last_name(source.func) != "range":
        return None, None
    bound: Any = source.args[min(len(source.args), 2) - 1]
    bound = bound.left if syntax.is_operation(bound, ast.Add) else bound
    scope, name = loop.frame.scope, getattr(bound, "id", "")
    value = scope.names.get(name, scope.module.names.get(name))
    return loop.frame.site(bound).code, bound.value if isinstance(bound, ast.Constant) else value


def _counts_epochs(built: Moment, epochs: Any, loader: Any) -> bool:
    kind = type(built.subject).__name__
    setting = EPOCH_SETTINGS.get(kind, "")
    site = built.call.sites.get(setting) or built.call.sites.get(1)
    if not setting or site is None:
        return False
    if any(map(schedulers.COUNTS_BATCHES.search, syntax.names(site.node))):
        return False
    value = built.call.get(1, setting)
    written, count = _epochs(epochs)
    if kind == "CosineAnnealingLR":
        return site.code == written
    last = value[-1] if isinstance(value, (list, tuple)) and value else value
    gamma = built.call.get(2, "gamma", 0.1)
    is_steep = isinstance(gamma, float) and gamma <= 0.5  # a gentle decay may be meant for batches
    if not (is_steep and is_int(last) and is_int(count) and 0 < last <= count):
        return False
    length = loaders.length_of(loader)
    return not is_int(length) or gamma ** (count * length / last) < VANISHED


def _check_interval(trace: Trace, built: Moment, schedule: Moment, step: Moment) -> None:
    batches, kind = batch_loop(trace, step), type(built.subject).__name__
    if batches is None or step.loops.index(batches) == 0:
        return
    epochs = step.loops[step.loops.index(batches) - 1]
    if epochs in built.rounds:
        return
    counts_batches = "steps_per_epoch" in built.call.kwargs or (
        "total_steps" in built.call.sites
        and "len" in syntax.names(built.call.sites["total_steps"].node)
    )
    loader = _loaders(trace)[batches.frame, batches.node]
    if batches in schedule.rounds and _counts_epochs(built, epochs, loader):
        key, mend = "loop.too-often", _after_loop(schedule, batches)
    elif kind == "OneCycleLR" and counts_batches and schedule.loops[-1] is epochs:
        per_epoch = built.call.kwargs.get("steps_per_epoch")
        if is_int(per_epoch) and per_epoch == 1:
            return
        key, mend = "loop.too-seldom", _into_loop(schedule, batches)
    else:
        return
    report.warn(
        "scheduler-interval",
        schedule,
        say(key, name=report.owner(schedule)),
        causes=[(built.site, say("loop.scheduler-here"))],
        fixes=[mend],
    )
