"""Tells work from waiting by the processor time of a process, or of its children."""

from __future__ import annotations

import contextlib
import os
import time
from time import process_time

BUSY_SHARE = 0.03  # of one core; polling a queue or a socket takes far less
# Windows counts processor time in steps of 15.6 ms, each of which is that share of half a second.
SLACK_SECONDS = 0.04
_own_time = getattr(time, "thread_time", lambda: 0.0)  # older Pythons for macOS lack it


class Meter:
    def __init__(self) -> None:
        self._last: tuple[float, float] | None = None
        self._excess = 0.0

    def has_worked(self, now: float, used: float) -> bool:
        """Whether `used`, a total of processor time, has lately grown faster than in a wait."""
        then, before = self._last or (now, used)
        self._last = now, used
        self._excess = max(0.0, self._excess + used - before - BUSY_SHARE * (now - then))
        if self._excess <= SLACK_SECONDS:
            return False
        self._excess = 0.0
        return True


def of_other_threads() -> float:
    return process_time() - _own_time()


def of_descendants() -> float:
    """Those that have ended, and on Linux those that are running."""
    children: dict[int, list[tuple[int, int]]] = {}
    for pid in filter(str.isdigit, os.listdir("/proc") if os.path.isdir("/proc") else ()):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as stream:
            fields = stream.read().rpartition(b")")[2].split()
            children.setdefault(int(fields[1]), []).append((int(pid), sum(map(int, fields[11:15]))))
    family = children.pop(os.getpid(), [])
    for child, _ in family:
        family += children.pop(child, [])
    running = sum(ticks for _, ticks in family) / os.sysconf("SC_CLK_TCK") if family else 0.0
    return running + sum(os.times()[2:4])
