"""After a segfault no Python runs, so `faulthandler` writes the stack beside the record."""

from __future__ import annotations

import os
from faulthandler import disable, enable, is_enabled
from typing import Any

from . import imports
from .hooks import harmless, preceded


class FatalSignals:
    def __init__(self) -> None:
        self._path = ""
        self._is_ours = False  # there is one handler, and the program may want it

    @harmless
    def catch(self, record: str) -> None:
        if not is_enabled():
            self._path = record + ".fatal"
            self._file = os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o600)
            enable(self._file, all_threads=False)
            self._is_ours = True
            imports.listen("faulthandler", self._share)

    def _share(self, module: Any) -> None:
        module.is_enabled = lambda: is_enabled() and not self._is_ours
        module.enable = preceded(module.enable, self.let_go)

    @harmless
    def let_go(self, *_: Any, **__: Any) -> None:
        if self._is_ours:
            self._is_ours = False
            disable()

    @harmless
    def end(self) -> None:
        self.let_go()
        if self._path:
            if os.name == "nt":  # where an open file cannot be removed
                os.close(self._file)
            os.remove(self._path)
