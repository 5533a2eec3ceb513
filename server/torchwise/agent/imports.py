"""Keeps our imports apart from the program's, and tells us of the program's."""

from __future__ import annotations

import os
import sys

from .hooks import harmless

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

STANDARD_LIBRARY = os.path.dirname(os.__file__)
_FIRST_PATH = [STANDARD_LIBRARY, *sys.path]  # the script's folder is not on it yet


def privately(name: str) -> Any:
    """Imports one of our modules, and takes what it imported out of `sys.modules` again.

    So the program's own `tokenize.py` is still found, and is never run by us. Only for the start
    and the end, when no other thread imports.
    """
    path, known = sys.path, set(sys.modules)
    sys.path = _FIRST_PATH
    try:
        __import__(name)
        return sys.modules[name]
    finally:
        sys.path = path
        for each in set(sys.modules) - known:
            if not each.startswith(f"{__package__}."):
                del sys.modules[each]


def listen(
    name: str, after: Callable[[Any], None], before: Callable[[], None] = lambda: None
) -> None:
    """`after` gets the module once the program has imported it, which may be at once."""
    if name in sys.modules:
        before()
        harmless(after)(sys.modules[name])
        return
    _finder.awaited.setdefault(name, []).append((before, harmless(after)))
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)


class _Finder:
    """Finds what the other finders would, and marks the spec of a module that is awaited."""

    def __init__(self) -> None:
        self.awaited: dict[str, list[tuple[Callable[[], None], Callable[[Any], None]]]] = {}
        self._finding: set[str] = set()  # another finder may ask all the others too

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self.awaited or name in self._finding:
            return None
        self._finding.add(name)
        try:
            for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
                if not hasattr(finder, "find_spec"):  # an old kind, which only Python can ask
                    continue
                if spec := finder.find_spec(name, path, target):
                    self._mark(spec, name)
                    return spec
            return None
        finally:
            self._finding.discard(name)

    @harmless
    def _mark(self, spec: Any, name: str) -> None:
        # Wrapping the loader would put us in the traceback of a failed import. The import system
        # raises this flag on the spec while the module runs, so we listen for that instead.
        plain = type(spec)

        def assign(spec: Any, attribute: str, value: Any) -> None:
            object.__setattr__(spec, attribute, value)
            if attribute == "_initializing" and value:
                for before, _ in self.awaited.get(name, ()):
                    before()
            elif attribute == "_initializing":
                spec.__class__ = plain
                for _, after in self.awaited.pop(name, ()) if name in sys.modules else ():
                    after(sys.modules[name])

        spec.__class__ = type(plain.__name__, (plain,), {"__setattr__": assign})


_finder = _Finder()
