"""What the system lets the worker use: above all, memory."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
import time
from collections.abc import Iterator

from ..core.context import DEBUG, ctx
from . import guard

MEMORY_HEADROOM = 2 << 30
RETIRE_GROWTH = 250 << 20
WATCH_SECONDS = 0.25

if sys.platform == "win32":
    import ctypes

    _process_memory = ctypes.WinDLL("kernel32").K32GetProcessMemoryInfo

    def _used_memory() -> int:
        # PROCESS_MEMORY_COUNTERS: two 32-bit fields, then eight sizes, of which the seventh is
        # the committed memory.
        counters = (ctypes.c_size_t * (8 + 8 // ctypes.sizeof(ctypes.c_size_t)))()
        _process_memory(ctypes.c_void_p(-1), counters, ctypes.sizeof(counters))
        return int(counters[-2])

    def _set_system_limits() -> bool:
        return False

    def _cap_memory() -> bool:
        return False

else:
    import resource

    def _virtual_and_resident() -> list[int]:
        """Empty where there is no /proc, as on macOS."""
        with contextlib.suppress(OSError), open("/proc/self/statm") as file:
            return [int(pages) * resource.getpagesize() for pages in file.read().split()[:2]]
        return []

    def _used_memory() -> int:
        if sizes := _virtual_and_resident():
            return sizes[1]
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return peak if sys.platform == "darwin" else peak * 1024

    def _set_system_limits() -> bool:
        """Says whether memory is among them."""
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            if not DEBUG:  # its messages may go to a file
                resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))  # binds native code too
        return _cap_memory()

    def _cap_memory() -> bool:
        with contextlib.suppress(ValueError, OSError):
            if sizes := _virtual_and_resident():
                hard = resource.getrlimit(resource.RLIMIT_AS)[1]
                resource.setrlimit(resource.RLIMIT_AS, (sizes[0] + MEMORY_HEADROOM, hard))
                return True
        return False


_used_at_start = 0


def install() -> None:
    global _used_at_start
    _used_at_start = _used_memory()
    if not _set_system_limits():
        threading.Thread(target=_watch_memory, daemon=True).start()


@contextlib.contextmanager
def excusing_imports() -> Iterator[None]:
    """A block that imports something uses up neither the program's time nor its memory."""
    global _used_at_start
    count, start, before = len(sys.modules), ctx.clock(), _used_memory() - _used_at_start
    try:
        yield
    finally:
        if len(sys.modules) > count:
            ctx.excused_seconds += ctx.clock() - start
            _used_at_start = max(_used_at_start, _used_memory() - before)
            with guard.allowing("resource.setrlimit"):
                _cap_memory()


def _watch_memory() -> None:
    while _used_memory() < _used_at_start + MEMORY_HEADROOM:
        time.sleep(WATCH_SECONDS)
    os._exit(1)  # the server starts another


def is_bloated() -> bool:
    return _used_memory() > _used_at_start + RETIRE_GROWTH
