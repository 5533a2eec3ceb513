"""Errors that a library catches and turns into text, which loses their frames and tensors."""

from __future__ import annotations

import sys
from types import TracebackType
from typing import TYPE_CHECKING, Any

from . import imports
from .hooks import OnLookup, harmless, preceded
from .places import is_in, own_stack

# Who formats the error, and the field of the record that gets it. After a `crash` the process
# ends; a `relayed` error goes to a caller that may catch it.
CATCHERS = (
    ("torch/_utils.py", "__init__", "relayed"),  # DataLoader workers, DataParallel replicas
    ("multiprocessing/pool.py", "__init__", "relayed"),
    ("concurrent/futures/process.py", "__init__", "relayed"),
    ("torch/multiprocessing/spawn.py", "_wrap", "crash"),
    ("multiprocessing/process.py", "_bootstrap", "crash"),
)

if TYPE_CHECKING:
    from collections.abc import Callable

    Told = Callable[[str, BaseException, "TracebackType | None"], None]


def listen(told: Told) -> None:
    @harmless
    def thread_failed(thread: Any) -> None:
        if isinstance(thread.exc_value, Exception):
            told("thread_crash", thread.exc_value, thread.exc_traceback)

    @harmless
    def formatting(_: object) -> None:
        stack = own_stack()
        while stack and is_in(stack[-1], "traceback.py"):
            if stack.pop().f_code.co_name == "__init__":
                return  # the cause of an error that we have already seen
        _, error, last = sys.exc_info()
        for file, function, field in CATCHERS:
            if stack and is_in(stack[-1], file, function) and isinstance(error, Exception):
                told(field, error, last)

    def listen_to_threads(threading: Any) -> None:
        threading.excepthook = preceded(threading.excepthook, thread_failed)

    def listen_to_formatting(traceback: Any) -> None:
        kind = traceback.TracebackException
        kind.__init__ = OnLookup(kind.__init__, formatting)

    imports.listen("threading", listen_to_threads)
    imports.listen("traceback", listen_to_formatting)
