"""Libraries that log, draw or score what they are given, and leave it as it is."""

from .. import api
from . import OVERLAYS

api.leaves_arguments_alone(OVERLAYS["observers"])
