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
        self._lines: set[tuple[str, int]] = set()  # where the last key may have left the cursor
        self._timer: asyncio.TimerHandle | None = None
        self._is_typing = False
        self._shown: set[object] = set()
        self._shown_before: set[object] = set()

    def edited(self, old: Document, new: Document) -> None:
        head = _shared_length(old.text, new.text)
        tail = _shared_length(old.text[::-1], new.text[::-1])
        removed, inserted = (len(each.text) - head - tail for each in (old, new))
        is_key = min(removed, inserted) <= 0
        goes_on = is_key and not self._lines.isdisjoint(_lines_between(old, head, tail))
        self.stop()
        if not goes_on:
            self._shown_before = self._shown
        self._is_typing = goes_on
        if is_key or inserted == 1:  # the first key may replace a selection
            self._lines = _lines_between(new, head, tail)
            self._timer = asyncio.get_running_loop().call_later(PAUSE_SECONDS, self._paused)

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._lines, self._timer, self._is_typing = set(), None, False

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


def _lines_between(document: Document, head: int, tail: int) -> set[tuple[str, int]]:
    """The ends overlap where a key repeats its neighbour, as Enter does at the end of a line."""
    text = document.text
    first, last = sorted(text.count("\n", 0, at) for at in (head, len(text) - tail))
    return {(document.path, line) for line in range(first, last + 1)}


def _shared_length(one: str, other: str) -> int:
    lengths = range(1, min(len(one), len(other)) + 1)
    return bisect(lengths, False, key=lambda length: one[:length] != other[:length])


def _identity(finding: Finding) -> object:
    return finding.code, finding.span.path, repr(finding.message)
