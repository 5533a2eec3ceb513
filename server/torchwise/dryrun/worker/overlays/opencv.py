"""OpenCV's reading, resizing and colour conversion, on arrays of bytes."""

from __future__ import annotations

from .. import api
from ..api import Call, Unknown, is_int, is_unknown, overlay, provide
from .pillow import any_picture, picture_in, two_sides

api.leaves_arguments_alone("cv2")

READ_FLAGS = {"IMREAD_UNCHANGED": -1, "IMREAD_GRAYSCALE": 0, "IMREAD_COLOR": 1}
COLOUR_SPACES = {"BGR": "RGB", "RGB": "RGB", "GRAY": "L", "BGRA": "RGBA", "RGBA": "RGBA"}

for _name, _flag in READ_FLAGS.items():
    provide("cv2." + _name, _flag)


@overlay("cv2.imread")
def _read(call: Call) -> object:
    flag = call.get(1, "flags", 1)
    return any_picture({0: "L", 1: "RGB"}.get(flag) if is_int(flag) else None, call).as_array()


@overlay("cv2.resize")
def _resize(call: Call) -> object:
    picture = picture_in(call.get(0, "src"), call)
    width, height = two_sides(call.get(1, "dsize"))
    return picture.resized(height, width, call).as_array() if picture else Unknown()


@overlay("cv2.cvtColor")
def _change_colours(call: Call) -> object:
    picture, code = picture_in(call.get(0, "src"), call), call.get(1, "code")
    name = code.name if is_unknown(code) else ""
    source, _, target = name.replace("cv2.COLOR_", "").partition("2")
    if picture is None or picture.mode is None or source not in COLOUR_SPACES:
        return Unknown()
    return picture.converted(COLOUR_SPACES.get(target), call).as_array()
