"""The threads and child processes that keep Python from exiting, and where they were started."""

from __future__ import annotations

import select
import sys
import weakref
from typing import TYPE_CHECKING, Any

from . import imports
from .hooks import OnLookup, harmless
from .places import describe_frame, describe_users, innermost_users, is_in
from .samples import Sample, sample

if TYPE_CHECKING:
    from .places import Json

# Kept apart from the objects, since a process is pickled with all its attributes.
_starts: weakref.WeakKeyDictionary[Any, Json] = weakref.WeakKeyDictionary()


def note_starts() -> None:
    imports.listen("threading", lambda module: _listen(module.Thread))
    imports.listen("multiprocessing.process", lambda module: _listen(module.BaseProcess))


def _listen(kind: Any) -> None:
    kind.start = OnLookup(kind.start, _note_start)


@harmless
def _note_start(runner: Any) -> None:
    frame = innermost_users(sys._getframe())
    if frame:
        _starts[runner] = describe_frame(frame)


def other_threads() -> list[Any]:
    threading = sys.modules.get("threading")
    return (
        [x for x in threading.enumerate() if x is not threading.main_thread()] if threading else []
    )


def describe_holders(main: list[Sample]) -> list[Json]:
    """`main` is the exiting thread's stack."""
    # A queue that nobody reads holds the exit through a daemon thread, which it joins.
    joined = [each.variable("self") for each in main if is_in(each, "threading.py", "join")]
    threads = [
        _holder("thread", each, frames=describe_users(stack))
        for each in other_threads()
        if (not each.daemon or each in joined) and (stack := sample(each.ident))
    ]
    children = list(getattr(sys.modules.get("multiprocessing.process"), "_children", ()))
    living = [each for each in children if not each.daemon and _is_alive(each)]
    return threads + [_holder("process", each, pid=each.pid) for each in living]


def _holder(kind: str, runner: Any, **more: Any) -> Json:
    return {"kind": kind, "name": runner.name, "started": _starts.get(runner), **more}


@harmless
def _is_alive(child: Any) -> bool:
    # `is_alive()` would reap it, behind the back of the thread that is joining it.
    if sys.platform == "win32":
        return sys.modules["_winapi"].WaitForSingleObject(child.sentinel, 0) != 0
    poll = select.poll()
    poll.register(child.sentinel, select.POLLIN)
    return not poll.poll(0)
