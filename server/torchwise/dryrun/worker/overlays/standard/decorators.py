"""Decorators: those that change nothing for a dry run, and the few that do."""

from __future__ import annotations

from ...core.call import Call
from ...core.context import ctx
from ...core.registry import Overlay, OverlayObject, answers, overlay, provides, spelled
from ...core.values import Elided, Unknown, is_unknown
from ...interp import attributes, calls, iteration, statements
from ...interp.lazy import Lazy

IDENTITY = Overlay("decorator", lambda call: call.get(0))


def unchanged(call: Call) -> object:
    """A decorator that leaves its function as it is, with or without arguments of its own."""
    given = call.get(0)
    is_applied = callable(given) and not is_unknown(given)
    return given if is_applied else IDENTITY


overlay(*spelled("functools", "lru_cache cache total_ordering update_wrapper"))(unchanged)
overlay(*spelled("typing typing_extensions", "overload final override no_type_check"))(unchanged)
overlay("abc.abstractmethod")(unchanged)
overlay("abc.abstractproperty")(lambda call: calls.perform(call.redirected(property)))
answers(IDENTITY, "functools.wraps")


@overlay("functools.cached_property")
def _cached_property(call: Call) -> property:
    key = f"cached {call.site.span}"

    def read(getting: Call) -> object:
        own = attributes.own(getting.get(0))
        if key not in own:
            own[key] = calls.perform(getting)
        return own[key]

    def write(instance: object, value: object) -> None:
        attributes.own(instance)[key] = value

    def forget(instance: object) -> None:
        attributes.own(instance).pop(key, None)

    return property(calls.Wrapper(call.get(0), read), write, forget)


class _Managed(OverlayObject):
    def __init__(self, start: Call) -> None:
        self._start = start
        self._steps = calls.perform(start)

    def __enter__(self) -> object:
        if not isinstance(self._steps, Lazy):
            return Unknown()
        values = (each for each in self._steps if type(each) is not Elided)
        blocks = ctx.state(statements.OpenBlocks).managers
        depth = len(blocks)
        value = next(values, Unknown())
        del blocks[depth:]  # they stay open until `__exit__`
        return value

    def __exit__(self, *_: object) -> None:
        iteration.collect(self._steps)

    def __call__(self, function: object) -> calls.Wrapper:
        def around(call: Call) -> object:
            with _Managed(self._start):
                return calls.perform(call)

        return calls.Wrapper(function, around)


overlay("contextlib.contextmanager")(lambda call: calls.Wrapper(call.get(0), _Managed))


@provides("contextlib.ContextDecorator")
class ContextDecorator(OverlayObject):
    def __call__(self, function: object) -> calls.Wrapper:
        def around(call: Call) -> object:
            with ExitStack() as stack:
                stack.enter_context(self)
                return calls.perform(call)

        return calls.Wrapper(function, around)


@provides("contextlib.ExitStack")
class ExitStack(OverlayObject):
    def __init__(self) -> None:
        self._managers: list[object] = []

    def enter_context(self, cm: object) -> object:
        self._managers.append(cm)
        return attributes.call_method(cm, "__enter__")

    def __enter__(self) -> ExitStack:
        return self

    def __exit__(self, *_: object) -> None:
        while self._managers:
            attributes.call_method(self._managers.pop(), "__exit__", None, None, None)

    close = __exit__
