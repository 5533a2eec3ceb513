"""Modules of the standard library that cannot really be called with unknown values."""

from ...core import registry

registry.pure.update(
    registry.words("print logging json csv warnings time datetime pprint os shutil pickle yaml")
)
