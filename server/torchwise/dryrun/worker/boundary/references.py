"""Functions, classes and methods of a library, as the program holds them.

Nothing is imported until one is called with arguments that allow it.
"""

from __future__ import annotations

from torch import nn

from ..core.call import Call
from ..core.registry import Overlay, Proxy
from ..core.values import MISSING, Unknown
from ..interp import calls
from . import library_calls
from .library import Library, Rule, Unfollowed


class Reference(Proxy):
    """`path` is below the package. A method has a `receiver`, and the real method as `bound`."""

    def __init__(
        self,
        library: Library,
        path: str,
        rule: Rule,
        receiver: object = None,
        bound: object = MISSING,
    ) -> None:
        self.library = library
        self.path = path
        self.rule = rule
        self.receiver = receiver
        self.bound = bound
        self.name = f"{library.name}.{path}"

    def load(self) -> object:
        return self.library.load(self.path) if self.bound is MISSING else self.bound

    def unknown(self) -> Unknown:
        """What the program would hold if the library had no overlay."""
        return named_unknown(self.name, Unfollowed("not-followed", name=self.name))

    def call(self, call: Call) -> object:
        call.function = self
        return library_calls.perform(call, self)

    def attribute(self, name: str) -> object:
        if self.bound is not MISSING:
            return self.unknown()
        rule = self.library.modules.rule(name)
        if rule is not None:
            return Overlay(name, lambda call: self._call_on_first_argument(call, name, rule))
        found = look_up(self.library, f"{self.path}.{name}", self)
        unlisted = Reference(self.library, f"{self.path}.{name}", self.rule)
        return unlisted.unknown() if found is MISSING else found

    def _call_on_first_argument(self, call: Call, name: str, rule: Rule) -> object:
        """As in `BertModel.__init__(self, config)`."""
        kind, module = self.as_class(), call.get(0)
        if not (isinstance(kind, type) and isinstance(module, kind)):
            return library_calls.not_followed(call)
        bound = getattr(kind, name).__get__(module)
        method = Reference(self.library, f"{self.path}.{name}", rule, module, bound)
        return method.call(call.without_receiver())

    def set_attribute(self, name: str, value: object) -> None:
        self.library.give_up()

    def as_class(self) -> object:
        try:
            kind = None if self.library.holds_data else self.load()
        except Unfollowed as reason:
            return named_unknown(self.name, reason)
        return kind if isinstance(kind, type) and issubclass(kind, nn.Module) else self.unknown()

    def __call__(self, /, *args: object, **kwargs: object) -> object:
        return calls.call_back(self, args, kwargs)


def named_unknown(dotted: str, reason: Unfollowed) -> Unknown:
    unknown = Unknown(like=reason.unknown)
    unknown.name = dotted
    return unknown


def look_up(library: Library, path: str, receiver: Reference | None = None) -> object:
    """`MISSING` for a name that has no rule."""
    rule = library.rule(path)
    if rule is None:
        return MISSING
    reference = Reference(library, path, rule, receiver)
    if not library.is_installed and rule.otherwise is None:
        return named_unknown(reference.name, Unfollowed("not-installed", name=library.name))
    return calls.invoke(reference) if rule.is_attribute else reference
