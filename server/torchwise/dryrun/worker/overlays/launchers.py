"""Libraries whose decorators give a function its arguments, from a command line or a file."""

from .. import api
from . import OVERLAYS

api.supplies_arguments(OVERLAYS["launchers"])
