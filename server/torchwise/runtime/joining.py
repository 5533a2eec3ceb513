"""Finds the crash among the findings of the dry run and the rules, which know causes and fixes."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from torchwise import catalog, codec
from torchwise.check.dryruns import entries_of
from torchwise.check.index import Index
from torchwise.check.project import Projects
from torchwise.check.snapshot import Snapshot
from torchwise.dryrun import Cancelled, Request, Unavailable, verify_fixes
from torchwise.dryrun.verify import Entries
from torchwise.model import Explanation, Finding, Span
from torchwise.runtime.context import Context
from torchwise.runtime.record import Crash, Frame, Process
from torchwise.runtime.scripts import Scripts
from torchwise.settings import SettingsError
from torchwise.source.text import Document

# The dry run has nothing to say of these, and costs seconds.
OUTSIDE_THE_PROGRAM = ("install", "extension", "compile", "hang", "memory")
MOST_DIMENSIONS = 5
SECONDS = 10.0  # the user waits for the prompt meanwhile
PROGRAM_ERRORS = (
    "RuntimeError", "ValueError", "TypeError", "IndexError", "AttributeError", "AssertionError",
    "NotImplementedError",
)  # fmt: skip


def finding_for(
    process: Process, crash: Crash, told: Explanation | None, scripts: Scripts, context: Context
) -> Finding | None:
    """`told` is what the crash's text alone gave."""
    frames = [each for each in crash.frames if each.user]
    script = scripts.get(frames[-1].path) if frames else None
    if not frames or (script and not script.has(frames[-1])):
        return None
    found = _best(_of_rules(frames[-1], scripts, process.torch or None), frames, told)
    if found or not context.runner or not _is_worth_a_dry_run(process, crash, told):
        return found
    try:
        request = _request(process, crash, scripts, context)
        report = context.runner.run(request, context.cancel)
        found = _best((x for x in report.findings if _agrees(x, crash)), frames, told)
        if not found or not found.fixes:
            return found
        entries = _entries(process, context)
        return verify_fixes(context.runner, request, report, found, context.cancel, entries)
    except (Unavailable, Cancelled):
        return None


def _entries(process: Process, context: Context) -> Entries | None:
    """The project's scripts, none of which a fix may harm."""
    try:
        project = Projects([process.cwd]).of_file(process.entry)
    except SettingsError:
        return None
    snapshot = Snapshot({path: Document(path, text) for path, text in context.overlays.items()})
    return entries_of(Index(project).graph([process.entry], snapshot), project, snapshot)


def _of_rules(frame: Frame, scripts: Scripts, torch: str | None) -> list[Finding]:
    from torchwise import rules

    script = scripts.get(frame.path)
    if not script:
        return []
    return rules.check(script.document, torch_version=torch, enabled=lambda _: True, notebook=False)


def _is_worth_a_dry_run(process: Process, crash: Crash, told: Explanation | None) -> bool:
    if process.torch is None or not os.path.isfile(process.entry):
        return False
    if told:
        return told.family not in OUTSIDE_THE_PROGRAM
    kinds = {value.kind for frame in crash.frames for value in frame.values.values()}
    return crash.type in PROGRAM_ERRORS and not kinds.isdisjoint(("tensor", "module"))


def _request(process: Process, crash: Crash, scripts: Scripts, context: Context) -> Request:
    try:
        root = Projects([process.cwd]).of_file(process.entry).root
    except SettingsError:
        root = os.path.dirname(process.entry)
    seen = [codec.encode(each) for each in crash.frames if each.user]
    seen[-1] |= {"layer": codec.encode(crash.layer), "index": codec.encode(crash.index)}
    paths = {each["path"] for each in seen}
    paths |= {each.path for each in (crash.layer.owners if crash.layer else ()) if each.path}
    seen[-1]["texts"] = {x.path: x.document.text for x in map(scripts.get, paths) if x}
    return Request(
        process.entry, root, process.args, context.overlays, seconds=SECONDS, observed=tuple(seen)
    )


def _agrees(finding: Finding, crash: Crash) -> bool:
    """The dry run may have taken another branch than the run, and so have other sizes."""
    values = [each for frame in crash.frames for each in frame.values.values()]
    real = {int(each) for each in re.findall(r"\d+", crash.message)}
    for value in (*values, *(crash.layer.inputs if crash.layer else ())):
        real |= {*value.shape, len(value.shape)}
    claimed = (finding.message.values.get(name) for name in ("wanted", "actual"))
    return all(each in real or each <= MOST_DIMENSIONS for each in claimed if isinstance(each, int))


class _Likeness(NamedTuple):
    """How well a finding fits the crash; what comes first counts most."""

    on_the_line: bool
    same_code: bool
    same_family: bool
    shared_callers: int


def _best(
    findings: Iterable[Finding], frames: Sequence[Frame], told: Explanation | None
) -> Finding | None:
    rated = [(like, each) for each in findings if (like := _likeness(each, frames, told))]
    return max(rated, key=lambda pair: pair[0])[1] if rated else None


def _likeness(
    finding: Finding, frames: Sequence[Frame], told: Explanation | None
) -> _Likeness | None:
    """None for a finding that is about something else."""
    family = catalog.problem(finding.code).family
    likeness = _Likeness(
        on_the_line=holds(finding.span, frames[-1]),
        same_code=bool(told and told.code == finding.code),
        same_family=bool(told and told.family == family),
        shared_callers=sum(holds(span, each) for span in finding.callers for each in frames),
    )
    if likeness.same_code:
        near = [finding.span, *(each.span for each in finding.related)]
        return likeness if any(holds(span, each) for span in near for each in frames) else None
    # The dry run's machine has GPUs, so it may see a device error that this run could not have.
    could_raise = finding.severity == "error" and (family != "device" or likeness.same_family)
    return likeness if could_raise and likeness.on_the_line else None


def holds(span: Span, frame: Frame) -> bool:
    same = os.path.normcase(span.path) == os.path.normcase(frame.path)
    return same and span.line <= frame.line <= span.end_line
