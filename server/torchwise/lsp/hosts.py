"""The user's interpreters, each with its worker, and the status that tells of them."""

from __future__ import annotations

import asyncio
import time
from dataclasses import dataclass, field

from torchwise.check import interpreter
from torchwise.check.dryruns import Reports
from torchwise.check.interpreter import Interpreter
from torchwise.dryrun import DryRunner, Unavailable
from torchwise.lsp.editor import Editor
from torchwise.lsp.workspace import Workspace
from torchwise.model import Phrase

RECHECK_SECONDS = 5
RETRY_SECONDS = 60  # after torch itself failed to load, which costs seconds each time


@dataclass
class Host:
    interpreter: Interpreter
    runner: DryRunner
    reports: Reports
    problem: Phrase | None
    started: bool = False
    probed: float = field(default_factory=time.monotonic)
    failed: float = 0.0


class Hosts:
    def __init__(self, editor: Editor, workspace: Workspace) -> None:
        self._editor, self._workspace = editor, workspace
        self._hosts: dict[str | None, Host] = {}  # by the `python` setting
        self._choosing = asyncio.Lock()
        self.current: Host | None = None  # the one that the status tells of
        self._sent: dict[str, object] = {}
        self._told: set[str] = set()

    async def serving(self, path: str) -> Host:
        """The one that checks this file."""
        return await self.of(self._workspace.project(path).settings.python)

    async def python_in_use(self) -> str:
        """The one that would run the file in use, whether or not it has torch."""
        project = self._workspace.project_of_folder(self._workspace.folder_in_use())
        return (await self.of(project.settings.python)).interpreter.python

    async def of(self, named: str | None) -> Host:
        if named not in self._hosts:
            async with self._choosing:
                if named not in self._hosts:
                    self._hosts[named] = _host(await self._choose(named))
        return self._hosts[named]

    async def started(self, host: Host) -> bool:
        """Starts the worker where needed. If it cannot run, the status says why."""
        self.current = self.current or host
        if not host.started and not host.problem:
            self.send_status()
            try:
                await self._editor.in_thread(host.runner.info)
                host.started = True
            except Unavailable as error:
                self.lost(host, error)
        self.send_status()
        return host.started

    def lost(self, host: Host, error: Unavailable) -> None:
        host.started, host.problem, host.failed = False, error.reason, time.monotonic()
        self.send_status()

    async def recheck(self, only_broken: bool) -> bool:
        """Notices that an interpreter or its torch came or went. True if one did."""
        changed = False
        for named, host in list(self._hosts.items()):
            if time.monotonic() < host.probed + RECHECK_SECONDS:
                continue
            if only_broken and not (host.problem and host is self.current):
                continue
            host.probed = time.monotonic()
            found = await self._choose(named)
            is_due = found != host.interpreter or _may_work_now(
                host, found, may_retry=not only_broken
            )
            if is_due and self._hosts.get(named) is host:
                host.runner.close()
                self._hosts[named], changed = _host(found), True
        return changed

    def keep_only(self, named: set[str | None]) -> None:
        for unused in set(self._hosts) - named:
            host = self._hosts.pop(unused)
            host.runner.close()
            if host is self.current:
                self.current = None

    def send_status(self) -> None:
        host = self.current
        found = host.interpreter if host else None
        state, phrase = self._state()
        message = self._workspace.said(phrase)
        status: dict[str, object] = {"state": state, "message": message}
        status |= {"interpreter": found and found.python, "torch": found and found.torch}
        if status != self._sent:
            self._sent = status
            self._editor.notify("torchwise/status", status)
        if state in ("limited", "error") and message not in self._told:
            self._told.add(message)
            if self._workspace.options.show_notices:
                self._editor.show(f"Torchwise: {message}")

    def _state(self) -> tuple[str, Phrase]:
        host = self.current
        if self._workspace.problem:
            return "error", self._workspace.problem
        if self._workspace.options.table.get("dry-run") is False:
            return "idle", Phrase("editor.dry-run-off")
        if not host:
            return "idle", Phrase("editor.idle")
        if host.problem:
            return "limited", host.problem
        state = "ready" if host.started else "starting"
        values = {"torch": host.interpreter.torch or "", "python": host.interpreter.python}
        return state, Phrase(f"editor.{state}", values)

    async def _choose(self, named: str | None) -> Interpreter:
        return await self._editor.in_thread(interpreter.choose, named, self._workspace.may_start)


def _may_work_now(host: Host, found: Interpreter, may_retry: bool) -> bool:
    """For a worker that failed, though its interpreter reads the same as before."""
    if not host.problem:
        return False
    if host.problem.key == "worker.no-interpreter" and found.starts:
        return True
    has_rested = time.monotonic() > host.failed + RETRY_SECONDS
    return may_retry and not found.problem and has_rested


def _host(found: Interpreter) -> Host:
    return Host(found, DryRunner(found.python), Reports(found, None), found.problem)
