"""What the interpreter tells the layers above it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..core.call import Call
from ..core.events import Event
from ..core.frames import Frame
from ..core.sites import Site

if TYPE_CHECKING:
    from .loops import Loop


@Event
def value_loaded(site: Site, value: object, holder: object, /) -> None:
    """A name or an attribute was read. Only for a request that wants notes."""


@Event
def value_stored(site: Site, value: object, holder: object, /) -> None:
    """`holder` has the attribute or the item; it is None for a name."""


@Event
def value_discarded(value: object, site: Site, /) -> None:
    """An expression was a whole statement."""


@Event
def arguments_bound(frame: Frame, /) -> None:
    """A call's parameters have their values. `ctx.frame` is still the caller's."""


@Event
def function_entered(frame: Frame, /) -> None:
    """Not for a generator."""


@Event
def function_returned(frame: Frame, result: object, /) -> None:
    """Not for a generator or a lambda."""


@Event
def instance_created(instance: object, call: Call, /) -> None:
    """Of a class of the program's own."""


@Event
def round_began(loop: Loop, /) -> None:
    """Also in a comprehension."""


@Event
def item_appended(container: object, item: object, call: Call, /) -> None:
    """Just before a list, a deque or a set gets it."""


@Event
def dict_comprehended(site: Site, table: dict[object, object], /) -> None:
    """A dict comprehension made this."""


@Event
def attribute_missing(holder: object, name: str, /) -> None:
    """It is certain that there is none, and no `try` expects that."""


@Event
def item_missing(holder: object, key: object, /) -> None:
    """The subscript raised, and no `try` expects that."""


@Event
def called_non_callable(value: object, call: Call, /) -> None:
    """Before the `TypeError`."""


@Event
def unpacking_failed(value: object, found: list[object], count: int, /) -> None:
    """`value` gave the items `found` for `count` targets."""


@Event
def unknown_called(call: Call, /) -> None:
    """Code that is not followed got the arguments, and may change or keep them."""


@Event
def pure_callee_called(name: str, call: Call, /) -> None:
    """A library that is not followed, and that leaves its arguments as they are."""


@Event
def called_on_class(call: Call, /) -> None:
    """A method of a layer was called on its class, as in `Net.to(device)`."""
