"""Libraries whose decorators give a function its arguments, from a command line or a file."""

from ..core import registry

registry.supplying |= registry.words("hydra click gin sacred typer pyrallis")
