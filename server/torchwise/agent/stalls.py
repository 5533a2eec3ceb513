"""Measures how long the main thread has stood in one place, and whether it works there."""

from __future__ import annotations

import functools
import os
import sys
from time import monotonic
from typing import TYPE_CHECKING, Any

from . import usage, waits
from .holders import describe_holders
from .hooks import harmless
from .places import AGENT_FOLDER, describe_users, is_users
from .samples import Sample

if TYPE_CHECKING:
    from .places import Json

# These waits are told apart from work with certainty, so they need not last as long.
SOONER = {"build-lock": 3.0, "exit": 10.0}
CHILDREN_SECONDS = 5.0  # between two looks at what the children do, which are costly


class Stopwatch:
    def __init__(self, hang_after: float) -> None:
        self._hang_after = hang_after
        self._place: tuple[Any, ...] = ()
        self._since = self._looked = self._saw_children = monotonic()
        self._own, self._children = usage.Meter(), usage.Meter()
        self._worked: float | None = None
        self.kind = "other"

    def look(self, stack: list[Sample]) -> bool:
        """True if the thread has moved since the last look."""
        wait, now = waits.recognise(stack), monotonic()
        users = (each for each in stack if is_users(each.f_code.co_filename))
        # One fetch may pass through many of the user's lines and still never end.
        place = (wait.kind, wait.call.first_seen(now) or now) if wait.call else (wait.kind, *users)
        moved = place != self._place
        self._place, self.kind, self._looked = place, wait.kind, now
        worked = self._own.has_worked(now, usage.of_other_threads())
        if moved:
            self._since, self._saw_children, self._worked = now, now, None
            self._children = usage.Meter()
        elif worked:
            self._worked = now
        return moved

    def look_at_children(self) -> None:
        """A line that waits for a busy child is getting on with its work."""
        now, pause = self._looked, min(CHILDREN_SECONDS, self._hang_after / 4)
        is_due = self._worked != now and now - self._saw_children >= pause
        if is_due and self.kind in ("other", "fetch"):
            self._saw_children = now
            if self._children.has_worked(now, usage.of_descendants()):
                self._worked = now

    @property
    def seconds(self) -> float:
        return self._looked - self._since

    @property
    def patience(self) -> float:
        return min(self._hang_after, SOONER.get(self.kind, self._hang_after))

    @property
    def works(self) -> bool:
        return self._worked is not None and self._looked - self._worked < self.patience

    def describe(self, stack: list[Sample]) -> Json:
        wait = waits.recognise(stack)
        busy = self.works or waits.delegates(stack)
        stall: Json = {"kind": wait.kind, "seconds": round(self.seconds, 1), "busy": busy}
        stall["frames"] = describe_users(stack)
        if wait.call is None or (wait.needs_quiet and busy):
            return {**stall, "kind": "fetch" if wait.kind == "fetch" else "other"}
        if wait.kind == "build-lock":
            lock = os.path.abspath(wait.call.variable("self", "lock_file_path"))
            stall.update(detail=lock, stale=_is_held(lock) is False)
        elif wait.kind == "worker":
            stall["workers"] = [each.pid for each in wait.call.variable("self", "_workers") or ()]
        elif wait.kind == "rendezvous":
            stall.update(detail=waits.rendezvous_address(wait.call) or "", busy=False)
        elif wait.kind == "collective":  # NCCL spins while it waits
            stall.update(detail=wait.call.f_code.co_name, busy=False)
        elif wait.kind == "exit":
            stall.update(holders=describe_holders(stack), busy=self.works)
        return stall


@functools.lru_cache(maxsize=1)
def _locks() -> Any:
    """`torchwise.locks`, whose package is not on the user's path."""
    path = os.path.join(AGENT_FOLDER, os.pardir, "locks.py")
    util = sys.modules["importlib.util"]  # torch has imported it, and all that the file needs
    spec = util.spec_from_file_location("locks", path)
    module = util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@harmless
def _is_held(lock: str) -> bool | None:
    return _locks().is_held(lock)
