"""Installed packages that the worker has imported, and whose own objects the program may hold."""

from __future__ import annotations

from ..core.call import Call
from ..core.values import MISSING


class Package:
    """Its part of the allow-list. Each default allows nothing."""

    refused_methods: frozenset[str] = frozenset()  # closed on every object, whatever its class

    def allows(self, value: object, name: str) -> bool:
        """Whether this function or class of its own may be called."""
        return False

    def allows_methods_of(self, owner: type) -> bool:
        """For the unbound methods of one of its compiled classes."""
        return False

    def admits(self, kind: type) -> bool:
        """Whether the program may use the attributes of this class, which may be of any package."""
        return False

    def opens_private_names(self, owner: type) -> bool:
        return False

    def has_all_names(self, module: str) -> bool:
        """Whether a name that this module lacks is certain to be missing."""
        return False

    def constant(self, value: object) -> object:
        """What the program gets for an object in one of its modules, or `MISSING`."""
        return MISSING

    def needs_instance(self, method: object, name: str) -> bool:
        """Whether it is a mistake to call this method on its class."""
        return False

    def call(self, call: Call) -> object:
        """Calls what it allows."""
        raise NotImplementedError


by_name: dict[str, Package] = {}
refused_methods: set[str] = set()


def register(name: str, package: Package) -> None:
    by_name[name] = package
    refused_methods.update(package.refused_methods)


def package_of(value: object) -> Package | None:
    """Of a function or a class."""
    return by_name.get(str(getattr(value, "__module__", "")).partition(".")[0])
