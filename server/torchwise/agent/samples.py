"""Reads another thread's stack without ever holding one of its frames.

A frame keeps its variables alive after its function has returned: a step's activations, a file
that is yet to be flushed. Python may switch threads between any two of our instructions, so each
reading is one call into a chain of iterators that are written in C.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from itertools import chain, compress, islice, repeat, starmap, takewhile
from operator import attrgetter, is_, methodcaller
from types import CodeType
from typing import Any, NamedTuple

from .places import is_in

MARK = "__torchwise_seen__"


class Sample(NamedTuple):
    """Where a frame stood, under the names that the frame has for it."""

    f_code: CodeType
    f_lineno: int
    thread: int

    def variable(self, name: str, attribute: str = "") -> Any:
        """One of the function's variables, or its attribute. None once the call has ended."""
        return self._ask(methodcaller("get", name), *([attrgetter(attribute)] if attribute else []))

    def first_seen(self, now: float) -> float | None:
        """When this was first asked of this very call. A loop is in the same place every time."""
        return self._ask(methodcaller("setdefault", MARK, now))

    def _ask(self, *steps: Callable[[Any], Any]) -> Any:
        def reader(frames: list[Any]) -> Iterator[Any]:
            same = map(is_, map(attrgetter("f_code"), frames), repeat(self.f_code))
            values = map(attrgetter("f_locals"), islice(compress(frames, same), 1))
            for step in steps:
                values = map(step, values)
            return values

        return next(iter(_read(self.thread, reader)), None)


def sample(thread: int) -> list[Sample]:
    """Outermost first. In a forked child, the frames of its parent are left out."""
    places = _read(thread, lambda frames: map(attrgetter("f_code", "f_lineno"), frames))
    stack = (Sample(code, line or code.co_firstlineno, thread) for code, line in places)
    own = takewhile(lambda each: not is_in(each, "multiprocessing/process.py", "_bootstrap"), stack)
    return list(own)[::-1]


def _read(thread: int, reader: Callable[[list[Any]], Iterator[Any]]) -> list[Any]:
    """`reader` makes a lazy iterator over the thread's frames, which come innermost first."""
    frames: list[Any] = []
    found: list[Any] = []
    innermost = filter(None, map(methodcaller("get", thread), starmap(sys._current_frames, [()])))
    callers = takewhile(bool, map(attrgetter("f_back"), frames))  # each one adds the next
    steps = map(list.extend, (frames, frames, found), (innermost, callers, reader(frames)))
    try:
        list(chain(steps, map(list.clear, [frames])))
    finally:
        frames.clear()
    return found
