"""Tells typing from a single edit. On the way to `1024`, `1` and `10` are no mistakes."""

from __future__ import annotations

import asyncio
from bisect import bisect
from collections.abc import Callable, Iterable

from torchwise.model import Finding
from torchwise.source.text import Document

PAUSE_SECONDS = 1.0  # typing over closing brackets changes no text, and must not pass for a pause


class Keys:
    """From the second key on a line until a pause, no new finding is shown."""

    def __init__(self, on_pause: Callable[[], None]) -> None:
        self._on_pause = on_pause
        self._line: tuple[str, int] | None = None  # where the last key left the cursor
        self._timer: asyncio.TimerHandle | None = None
        self._is_typing = False
        self._shown: set[object] = set()
        self._shown_before: set[object] = set()

    def edited(self, old: Document, new: Document) -> None:
        start, removed, inserted = _difference(old.text, new.text)
        first = old.text.count("\n", 0, start)
        lines = {(new.path, first), (new.path, first + removed.count("\n"))}
        is_key = not (removed and inserted)
        goes_on = is_key and self._line in lines
        self.stop()
        if not goes_on:
            self._shown_before = self._shown
        self._is_typing = goes_on
        if is_key or len(inserted) == 1:  # the first key may replace a selection
            self._line = (new.path, first + inserted.count("\n"))
            self._timer = asyncio.get_running_loop().call_later(PAUSE_SECONDS, self._paused)

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._line, self._timer, self._is_typing = None, None, False

    def to_show(self, findings: Iterable[Finding]) -> list[Finding]:
        if self._is_typing:
            return [each for each in findings if _identity(each) in self._shown_before]
        findings = list(findings)
        self._shown = set(map(_identity, findings))
        return findings

    def _paused(self) -> None:
        was_typing = self._is_typing
        self.stop()
        if was_typing:
            self._on_pause()


def _difference(old: str, new: str) -> tuple[int, str, str]:
    """Where they part, what went and what came."""
    head = _shared_length(old, new)
    tail = _shared_length(old[head:][::-1], new[head:][::-1])
    return head, old[head : len(old) - tail], new[head : len(new) - tail]


def _shared_length(one: str, other: str) -> int:
    lengths = range(1, min(len(one), len(other)) + 1)
    return bisect(lengths, False, key=lambda length: one[:length] != other[:length])


def _identity(finding: Finding) -> object:
    return finding.code, finding.span.path, repr(finding.message)
