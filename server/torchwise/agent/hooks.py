"""Ways to be told of something without standing in its way."""

from __future__ import annotations

import _thread
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# Taken before the program starts: debugpy and gevent replace them.
allocate_lock, get_ident = _thread.allocate_lock, _thread.get_ident
_start_new_thread = _thread.start_new_thread
FIRST_THREAD = get_ident()
_monitoring = getattr(sys, "monitoring", None)  # what debuggers use from Python 3.12 on
_untraced: set[int] = set()  # the threads that are inside `_unseen`


def harmless(function: Callable[..., Any]) -> Callable[..., Any]:
    """A fault in `function` costs its result and no more, and no debugger stops inside it.

    `TORCHWISE_DEBUG` shows the fault.
    """

    def guarded(*args: Any, **options: Any) -> Any:
        debugger = sys.gettrace() or (_monitoring and _monitoring.get_tool(0))
        if debugger and not sys.getprofile() and get_ident() not in _untraced:
            return _unseen(guarded, args, options)
        try:
            return function(*args, **options)
        except Exception:
            if os.environ.get("TORCHWISE_DEBUG"):
                sys.__excepthook__(*sys.exc_info())
            return None

    return guarded


def _unseen(function: Callable[..., Any], args: Any, options: Any) -> Any:
    """Python traces nothing that a profiler's callback does, the standard library included."""
    results = []

    def callback(*_: Any) -> None:
        sys.setprofile(None)
        results.append(function(*args, **options))

    thread = get_ident()
    _untraced.add(thread)
    try:
        sys.setprofile(callback)
        (lambda: None)()  # an event for it, unless the debugger itself has called us
        sys.setprofile(None)
        return results.pop() if results else function(*args, **options)
    finally:
        _untraced.discard(thread)


def start_unseen_thread(function: Callable[[], None]) -> None:
    """Not a `threading.Thread`, which programs list and join.

    From Python 3.12 on, debuggers and profilers hear of every thread's first call. This one is in
    a callback, as for `_unseen`, before they do.
    """

    def callback(*_: Any) -> None:
        sys.setprofile(None)
        _untraced.add(get_ident())
        try:
            function()
        finally:
            _untraced.discard(get_ident())

    def first_call(_: None) -> None:
        """Comes after `setprofile`, with no Python in between."""

    _start_new_thread(list, (map(first_call, map(sys.setprofile, [callback])),))


def afterwards(function: Callable[[], None]) -> Callable[[], None]:
    """A callback for a built-in, which runs `function` only once that built-in has returned."""

    def put_off() -> None:
        caller = sys._getframe().f_back
        if not caller or sys.getprofile():
            return function()
        place = caller.f_lasti

        def callback(frame: Any, event: str, _: Any) -> None:
            if caller.f_lasti != place or frame is caller:
                sys.setprofile(None)
                function()

        sys.setprofile(callback)

    return put_off


def preceded(function: Callable[..., None], told: Callable[..., None]) -> Any:
    """Stands in for a function that returns nothing: `told` gets the arguments, then it does.

    Calling a class runs `__new__`, then `__init__`. So, unlike a wrapper, this is in none of the
    function's tracebacks, and does not turn into a method when a class stores it.
    """

    def tell(kind: type, *args: Any, **options: Any) -> Any:
        told(*args, **options)
        return object.__new__(kind)

    name = getattr(function, "__name__", "hook")
    members = {each: getattr(function, each, None) for each in ("__module__", "__doc__")}
    members.update(__new__=tell, __init__=staticmethod(function), __wrapped__=function)
    return type(name, (), members)


class OnLookup:
    """Stands in for a method: calls back with the instance, and hands over the real method."""

    def __init__(self, method: Any, told: Callable[[Any], None]) -> None:
        self._method, self._told = method, told

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is not None:
            self._told(instance)
        return self._method.__get__(instance, owner)
