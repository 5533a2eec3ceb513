"""Whether the process behind a record still exists."""

from __future__ import annotations

import os
import platform
import sys

from torchwise.runtime.record import Process


def is_running(process: Process) -> bool:
    """A process of another machine that shares the folder is taken at its word."""
    if process.state != "running":
        return False
    return not is_local(process) or _exists(process.pid)


def is_local(process: Process) -> bool:
    return process.host == platform.node()


if sys.platform == "win32":

    def _exists(pid: int) -> bool:
        # `os.kill(pid, 0)` would send Ctrl+C here.
        import _winapi

        try:
            handle = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, pid)
        except OSError:
            return False
        try:
            return _winapi.WaitForSingleObject(handle, 0) == _winapi.WAIT_TIMEOUT
        finally:
            _winapi.CloseHandle(handle)

else:

    def _exists(pid: int) -> bool:
        try:
            os.kill(pid, 0)
        except OSError:
            return False
        return True
