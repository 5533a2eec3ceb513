"""The claims of past launches, as marks on the present text."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from torchwise.check.snapshot import Snapshot
from torchwise.lsp.claims import Claim, Dismissed, Event, Shown, Site, State, step
from torchwise.model import Explanation, Finding, Span


@dataclass(frozen=True)
class Mark:
    """One problem on one line, for all the launches that showed it there."""

    id: int
    explanation: Explanation
    finding: Finding

    def is_twin_of(self, finding: Finding) -> bool:
        return are_twins(self.finding, finding)


def are_twins(seen: Finding, checked: Finding) -> bool:
    """Whether a check found the mistake that a run showed, so that one squiggle serves both."""

    def holds(span: Span) -> bool:
        at = checked.span
        return span.path == at.path and span.line <= at.end_line and at.line <= span.end_line

    if checked.code == seen.code:
        return any(map(holds, (seen.span, *seen.callers)))
    return checked.severity == seen.severity == "error" and holds(seen.span)


class Failures:
    def __init__(self) -> None:
        self.state = State()
        self._files: list[str] = []

    def apply(self, event: Event) -> None:
        self.state = step(self.state, event)

    def show(self, launch_id: str, claims: Sequence[Claim], now: Snapshot) -> list[Claim]:
        """Returns those that no source had shown of their program."""
        known = _by_place(self.state.claims, now)
        self.apply(Shown(launch_id, tuple(claims)))
        standing = (each for each in self.state.claims if each.launch.id == launch_id)
        return [
            claim
            for place, here in _by_place(standing, now).items()
            for claim in here
            if not any(_is_repeat(claim, each) for each in known.get(place, ()))
        ]

    def current(self, now: Snapshot, findings: Sequence[Finding] = ()) -> list[Mark]:
        """A mark with no cause takes that of its twin in `findings`: mending it hides the mark."""
        marks = []
        for claims in _by_place(self.state.claims, now).values():
            best = _best(claims)
            if best.site and not best.unrecognised and (finding := best.site.at(now)):
                marks.append(Mark(best.id, best.told, finding))
                twin = next((each for each in findings if are_twins(finding, each)), None)
                if twin and twin.related and not finding.related:
                    self._give_causes(claims, twin, now)
        self._files = [each.finding.span.path for each in marks if each.finding.severity == "error"]
        return marks

    def files(self) -> list[str]:
        """Those with the mark of an error."""
        return self._files

    def latest(self, now: Snapshot) -> list[Claim]:
        """What the last captured failure showed, in its best account; else the last warnings."""
        captured = (each for each in self.state.claims if each.launch.source != "pasted")
        places = _by_place(captured, now).values()
        if not places:
            return []
        newest = max(places, key=lambda claims: max((x.is_grave, x.time) for x in claims))
        best = _best(newest)
        beside = (x for claims in places for x in claims if x.launch.id == best.launch.id)
        told = sorted(beside, key=lambda each: (not each.is_grave, each is not best))
        return [replace(told[0], time=max(each.time for each in newest)), *told[1:]]

    def dismiss(self, now: Snapshot, unwanted: Callable[[Claim], bool]) -> None:
        """With a claim go the others behind its mark."""
        places = _by_place(self.state.claims, now).values()
        beside = (each for claims in places if any(map(unwanted, claims)) for each in claims)
        chosen = filter(unwanted, self.state.claims)
        self.apply(Dismissed(frozenset(each.id for each in (*chosen, *beside))))

    def _give_causes(self, claims: list[Claim], twin: Finding, now: Snapshot) -> None:
        def with_causes(claim: Claim) -> Claim:
            if claim not in claims or not (finding := claim.site and claim.site.at(now)):
                return claim
            spans = (finding.span, *finding.callers, *(each.span for each in twin.related))
            paths = {*claim.site.texts, *(each.path for each in spans)}
            texts = {path: now.document(path) for path in paths}
            return replace(claim, site=Site(replace(finding, related=twin.related), texts))

        self.state = replace(self.state, claims=tuple(map(with_causes, self.state.claims)))


def _by_place(claims: Iterable[Claim], now: Snapshot) -> dict[object, list[Claim]]:
    """Without those whose line has changed."""
    found: dict[object, list[Claim]] = defaultdict(list)
    for claim in claims:
        code, frame = claim.told.code, claim.told.location
        if not claim.site:
            found[code, frame and frame.path, frame and frame.line].append(claim)
        elif finding := claim.site.at(now):
            found[code, finding.span.path, finding.span.line].append(claim)
    return found


def _is_repeat(claim: Claim, known: Claim) -> bool:
    is_nameless = not claim.launch.programs or not known.launch.programs
    return is_nameless or claim.launch.shares_program(known.launch)


def _best(claims: Sequence[Claim]) -> Claim:
    """Of the newest launch. The agent and the debugger know more of it than its output says."""
    newest = max(claims, key=lambda each: each.time)

    def detail(claim: Claim) -> tuple[bool, bool, bool, float]:
        has_fixes = bool(claim.site and claim.site.finding.fixes)
        is_recorded = claim.launch.source == "agent"
        return has_fixes, is_recorded, bool(claim.told.related), claim.time

    return max((each for each in claims if each.time >= newest.launch.started), key=detail)
