"""Tells from a stack what the thread is waiting for."""

from __future__ import annotations

import os
import re
import sys
from typing import NamedTuple

from . import sources
from .hooks import harmless
from .places import is_in, is_users
from .samples import Sample

IS_FUNCTION = 1  # `inspect.CO_OPTIMIZED`
C10D = "torch/distributed/distributed_c10d.py"
TORCHRUN = "elastic/agent/server/api.py"
# Somebody else does the work, so an idle processor says nothing.
DELEGATING = (
    "subprocess.py", "multiprocessing/pool.py", "concurrent/futures/_base.py", "socket.py",
    "ssl.py", "multiprocessing/spawn.py", "multiprocessing/popen_fork.py",
    "multiprocessing/popen_spawn_win32.py", "joblib/parallel.py",
)  # fmt: skip
# The same, for calls that are written in C and so have no frame.
DELEGATING_CALL = re.compile(r"\b(?:system|popen|waitpid|os\.wait\w*)\s*\(")


class Wait(NamedTuple):
    kind: str
    call: Sample | None = None  # a library frame that lasts exactly as long as the wait
    needs_quiet: bool = False  # the same frames also do real work


def library_tail(stack: list[Sample]) -> list[Sample]:
    """The frames inside the user's innermost one."""
    users = [n for n, each in enumerate(stack) if is_users(each.f_code.co_filename)]
    return stack[users[-1] + 1 :] if users else stack


def recognise(stack: list[Sample]) -> Wait:
    # An import passes through the same files.
    tail = [each for each in library_tail(stack) if each.f_code.co_flags & IS_FUNCTION]

    def find(file: str, *functions: str, within: list[Sample] = tail) -> Sample | None:
        return next((each for each in within if is_in(each, file, *functions)), None)

    if call := find("torch/utils/file_baton.py", "wait"):
        return Wait("build-lock", call)
    if loop := find("data/_utils/worker.py", "_worker_loop", within=stack):
        call = find("data/_utils/fetch.py", "fetch", within=stack)
        # Without a fetch, the user's frames inside the loop are `worker_init_fn` or `__iter__`.
        return Wait("fetch", call) if call or loop not in tail else Wait("idle")
    if find("torch/utils/data/dataloader.py", "_try_get_data"):
        return Wait("worker", find("torch/utils/data/dataloader.py", "_next_data", "_reset"))
    if call := find(C10D, "init_process_group") or find(TORCHRUN, "_rendezvous"):
        return Wait("rendezvous", call)
    if call := find(C10D):
        return Wait("collective", call)
    hidden = find("torch/autograd/__init__.py", "backward") or find("nn/parallel/distributed.py")
    if hidden and group_place():  # DDP talks to the other ranks in both passes
        return Wait("collective", hidden, needs_quiet=True)
    call = find("threading.py", "_shutdown") or find("multiprocessing/util.py", "_exit_function")
    return Wait("exit", call) if call else Wait("other")


def delegates(stack: list[Sample]) -> bool:
    if any(is_in(each, file) for each in library_tail(stack) for file in DELEGATING):
        return True
    running = (sources.lines(x.f_code.co_filename, x.f_lineno, x.f_lineno)[0] for x in stack[-1:])
    return any(map(DELEGATING_CALL.search, running))


@harmless
def group_place() -> tuple[int, int] | None:
    """This process's rank and the world's size, once it has joined."""
    c10d = sys.modules.get("torch.distributed.distributed_c10d")
    is_imported = hasattr(c10d, "new_group")  # the main thread may be in the middle of that
    if not (c10d and is_imported and c10d.is_initialized()):
        return None
    return c10d.get_rank(), c10d.get_world_size()


@harmless
def intended_place(call: Sample | None = None) -> tuple[int, int] | None:
    """The same, as the launcher or a `call` of `init_process_group` gives it."""
    rank, size = (call and call.variable(name) for name in ("rank", "world_size"))
    rank = os.environ.get("RANK", "") if rank in (None, -1) else rank
    size = os.environ.get("WORLD_SIZE", "") if size in (None, -1) else size
    return (int(rank), int(size)) if str(rank).isdigit() and str(size).isdigit() else None


@harmless
def rendezvous_address(call: Sample) -> str:
    method = call.variable("init_method") or "env://"
    if method == "env://" and "MASTER_ADDR" in os.environ:
        return f"{os.environ['MASTER_ADDR']}:{os.environ.get('MASTER_PORT', '')}"
    return "" if method == "env://" else str(method)
