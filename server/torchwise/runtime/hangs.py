"""Decides from all the records of a run whether a wait is a hang, and words it.

A wait is no hang while the process that it waits for is getting on with its work.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from torchwise.model import Explanation, Fix, Language, Phrase, Related
from torchwise.runtime import wording
from torchwise.runtime.record import LASTING_SECONDS, Frame, Holder, Process, Run, Stall
from torchwise.runtime.scripts import Scripts

# What cannot be seen, such as a rank on another machine, gets this many times as long.
UNSEEN_FACTOR = 5
BUSY_SECONDS = 900  # one batch that computes for this long is taken to be an endless loop


def ranks_of(run: Run) -> dict[int, Process]:
    """A rank's children inherit its number, so the oldest process has it."""
    found: dict[int, Process] = {}
    for process in run.processes:
        if process.rank is not None and process.worker is None:
            found.setdefault(process.rank, process)
    return dict(sorted(found.items()))


def _lasts(stall: Stall) -> bool:
    return stall.seconds >= LASTING_SECONDS


def _activity(stall: Stall) -> str:
    if stall.kind == "build-lock":
        return "building"
    if stall.seconds < 1 or (stall.kind != "other" and not _lasts(stall)):
        return "moves"
    return "computes" if stall.busy else "stands"


class _Position(NamedTuple):
    state: str  # ends the key of a phrase
    call: str = ""
    frame: Frame | None = None


def _position(rank: Process, stall: Stall | None) -> _Position:
    if not stall or stall.kind == "exit":
        if rank.crash:
            return _Position("failed")
        return _Position("ended" if stall or rank.state != "running" else "silent")
    frame = stall.frames[-1] if stall.frames else None
    if call := {"collective": stall.detail, "rendezvous": "init_process_group"}.get(stall.kind):
        return _Position("waits", call, frame)
    return _Position("computes" if stall.busy else "stands", frame=frame)


class Hangs:
    def __init__(self, run: Run, scripts: Scripts, language: Language, asked: bool = False) -> None:
        """When the user has `asked`, a short hang counts, and a healthy run says so."""
        self._scripts, self._language, self._asked = scripts, language, asked
        self._processes = {each.pid: each for each in run.processes}
        self._ranks = ranks_of(run)
        self._run = run

    def explanations(self) -> list[Explanation]:
        """A lock or a worker that holds up a rank comes before the ranks that wait for it."""
        found: dict[object, Explanation] = {}
        for kind, judge in (
            ("build-lock", self._lock),
            ("worker", self._worker),
            ("rendezvous", self._other_ranks),
            ("collective", self._other_ranks),
            ("exit", self._exit),
        ):
            for process in self._run.processes:
                stall = self._stall(process)
                is_due = stall and (not self._asked or stall.stale or _lasts(stall))
                if stall and is_due and stall.kind == kind and (told := judge(process, stall)):
                    place = told.location if kind not in ("rendezvous", "collective") else None
                    found.setdefault((kind, place), told)
        return list(found.values()) or (list(self._whereabouts()) if self._asked else [])

    def _stall(self, process: Process | None) -> Stall | None:
        if not process:
            return None
        return process.answer if self._asked else process.stall

    def _told(
        self, code: str, stall: Stall, sentences: list[Phrase], related: list[Related]
    ) -> Explanation:
        told = wording.general(code, self._language, stall.frames)
        told = replace(told, related=tuple(related))
        if told.location is None and related:
            span = related[0].span
            told = replace(told, location=Frame(span.path, span.line).location)
        return wording.led_by(told, self._language, sentences)

    def _at(self, frame: Frame, key: str, **values: str | int) -> Related:
        return Related(self._scripts.line_span(frame.path, frame.line), Phrase(key, values))

    def _lock(self, _: Process, stall: Stall) -> Explanation | None:
        if not stall.stale:
            return None
        values = {"path": stall.detail}
        told = self._told("stale-build-lock", stall, [Phrase("hang.lock", values)], [])
        removal = Fix(Phrase("hang.remove-lock", values), safe=False, stale_lock=stall.detail)
        remedy = Phrase("hang.delete-lock", values)
        told = replace(told, severity="error", fixes=(removal,))
        return wording.led_by(told, self._language, remedies=[remedy])

    def _fetching(self, stall: Stall) -> list[tuple[Process, Stall]]:
        """The workers that have been on one batch for a while, the idle ones first."""
        workers = (self._processes.get(pid) for pid in stall.workers)
        stalls = [(each, self._stall(each)) for each in workers if each]
        fetching = [(each, own) for each, own in stalls if own and own.kind == "fetch"]
        fetching = [(each, own) for each, own in fetching if own.seconds >= 1 or not self._asked]
        return sorted(fetching, key=lambda pair: (pair[1].busy, -pair[1].seconds))

    def _worker(self, _: Process, stall: Stall) -> Explanation | None:
        fetching = self._fetching(stall)
        blocked = any(not own.busy for _, own in fetching)
        if not (blocked or stall.seconds >= BUSY_SECONDS or (self._asked and not fetching)):
            return None
        return self._told("waiting-for-worker", stall, *self._where_workers_are(stall))

    def _where_workers_are(self, stall: Stall) -> tuple[list[Phrase], list[Related]]:
        sentences = [Phrase("hang.loader", {"seconds": round(stall.seconds)})]
        related = []
        for worker, own in self._fetching(stall)[:4]:
            if own.frames:
                state = "computes" if own.busy else "blocked"
                number, where = worker.worker or 0, wording.place(own.frames[-1])
                sentences.append(Phrase(f"hang.worker-{state}", {"worker": number, "place": where}))
                related.append(self._at(own.frames[-1], "hang.worker-here", worker=number))
        return sentences, related

    def _other_ranks(self, process: Process, stall: Stall) -> Explanation | None:
        unseen = set(range(process.world_size or 0)) - set(self._ranks)
        if not all(map(self._stands_still, self._ranks.values())):
            return None
        patience = 0 if self._asked else UNSEEN_FACTOR * process.hang_after
        if unseen and stall.kind == "collective" and stall.seconds < patience:
            return None
        sentences = [Phrase(f"hang.{stall.kind}", {"seconds": round(stall.seconds)})]
        if stall.kind == "rendezvous" and stall.detail:
            sentences.append(Phrase("hang.address", {"address": stall.detail}))
        told, related = self._where_ranks_are(stall)
        sentences += told
        if unseen:
            sentences.append(Phrase("hang.unseen", {"ranks": wording.numbers(unseen)}))
        return self._told(f"waiting-for-{stall.kind}", stall, sentences, related)

    def _stands_still(self, rank: Process) -> bool:
        stall = self._stall(rank)
        if rank.state != "running":
            return True
        if not stall:
            return self._asked  # it did not answer
        if self._asked and stall.seconds < 1:
            return False
        if stall.kind == "worker":
            return self._worker(rank, stall) is not None
        return stall.stale if stall.kind == "build-lock" else not stall.busy

    def _where_ranks_are(self, waiting: Stall | None) -> tuple[list[Phrase], list[Related]]:
        groups: dict[_Position, list[int]] = defaultdict(list)
        for rank, process in self._ranks.items():
            groups[_position(process, self._stall(process))].append(rank)
        sentences, related = [], []
        here = waiting.frames[-1] if waiting and waiting.frames else None
        for (state, call, frame), ranks in groups.items():
            count = "ranks" if len(ranks) > 1 else "rank"
            who = Phrase(f"hang.{count}", {"ranks": wording.numbers(ranks)})
            where = wording.place(frame) if frame else "?"
            sentences.append(
                Phrase(f"hang.rank-{state}", {"who": who, "call": call, "place": where})
            )
            if frame and frame != here:
                related.append(self._at(frame, "hang.rank-here", ranks=wording.numbers(ranks)))
        return sentences, related

    def _exit(self, process: Process, stall: Stall) -> Explanation | None:
        if stall.busy or any(map(self._works, stall.holders)):
            return None
        sentences = [Phrase("hang.ended", {"seconds": round(stall.seconds)})]
        related = []
        for holder in stall.holders[:4]:
            name = holder.name.replace("`", "'")
            who = Phrase(f"hang.{holder.kind}", {"name": name, "pid": holder.pid or 0})
            values: dict[str, str | Phrase] = {"who": who}
            if holder.started:
                values["place"] = wording.place(holder.started)
                related.append(self._at(holder.started, "hang.started-here", name=name))
            sentences.append(Phrase("hang.held-from" if holder.started else "hang.held", values))
            own = self._stall(self._processes.get(holder.pid or 0))
            if frames := own.frames if own else holder.frames:
                related.append(self._at(frames[-1], "hang.now-here", name=name))
        seven = process.system == "Windows 7" and not stall.holders
        code = "exit-blocked-windows-7" if seven else "exit-blocked"
        return self._told(code, stall, sentences, related)

    def _works(self, holder: Holder) -> bool:
        """A script may well end, and leave the training to its children."""
        if holder.kind == "thread":
            return False  # its work shows in the process's own
        child = self._processes.get(holder.pid or 0)
        stall = self._stall(child)
        if not stall:
            return not self._asked
        is_moving = self._asked and stall.seconds < 1
        return is_moving or stall.busy or stall.kind not in ("other", "exit")

    def _whereabouts(self) -> Iterator[Explanation]:
        stall = self._run.main.answer
        if not stall:
            yield self._told("still-running", Stall("other", 0, True), [Phrase("hang.silent")], [])
            return
        values: dict[str, str | int] = {"seconds": round(stall.seconds), "path": stall.detail}
        sentences = [Phrase(f"hang.{_activity(stall)}", values)]
        related: list[Related] = []
        if stall.kind == "worker" and _lasts(stall):
            sentences, related = self._where_workers_are(stall)
        ranks, others = self._where_ranks_are(stall) if len(self._ranks) > 1 else ([], [])
        yield self._told("still-running", stall, sentences + ranks, related + others)
