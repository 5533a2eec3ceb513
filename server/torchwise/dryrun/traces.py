"""Compares what a program did before and after a fix."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

from torchwise.dryrun.report import Observation, Report
from torchwise.model import Fix, Span
from torchwise.source.text import TextChange

Changes = Mapping[str, Sequence[TextChange]]


def agree(before: Report, after: Report, changes: Changes) -> bool:
    """Whatever a statement was known to give, it still gives. A failed operation gave nothing."""
    if not before.trace or not after.trace:
        return not before.trace
    still = defaultdict(list)
    for each in after.trace.observations:
        still[_place(each, {})].append(each.description)
    return all(
        any(
            all(old in (None, new) for old, new in zip(each.description, now, strict=True))
            for now in still[_place(each, changes)]
        )
        for each in before.trace.observations
    )


def prove(fix: Fix, agreeing: Sequence[Report]) -> bool:
    """Whether the runs that agreed leave no use of the edited code unseen."""
    if not fix.claim or not agreeing:
        return False
    return fix.claim == "exact" or all(
        each.trace
        and each.trace.is_whole
        and not each.cut_short
        and not any(_holds(edit.span, guess) for edit in fix.edits for guess in each.trace.guessed)
        for each in agreeing
    )


def moved_line(span: Span, changes: Changes) -> tuple[str, int]:
    return span.path, span.line + sum(
        each.text.count("\n") - (each.span.end_line - each.span.line)
        for each in changes.get(span.path, ())
        if (each.span.end_line, each.span.end_column) <= (span.line, span.column)
    )


def _place(observation: Observation, changes: Changes) -> object:
    target = observation.target and moved_line(observation.target, changes)
    return moved_line(observation.statement, changes), target


def _holds(outer: Span, inner: Span) -> bool:
    start, end = (outer.line, outer.column), (outer.end_line, outer.end_column)
    return outer.path == inner.path and start <= (inner.line, inner.column) < end
