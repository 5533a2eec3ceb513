"""The user's data files, as far as a library may read them."""

from __future__ import annotations

import io
import os

from ..core.context import ctx
from .library import Unfollowed

MAX_BYTES = 8 << 20
MAX_PACKED_BYTES = 1 << 20
PACKED = (".gz", ".zip", ".bz2", ".xz", ".zst", ".tar")
LFS_POINTER = b"version https://git-lfs"


def opened(path: str) -> str | io.BytesIO:
    """The path of a file that may be read whole, or else its first lines."""
    ctx.files.add(path)
    name = os.path.basename(path)
    if not any(name in each.text for each in ctx.sources):
        name = ctx.here().quote  # it may be a value of another file
    if not os.path.isfile(path):
        raise Unfollowed("no-file", name=name)
    is_packed = path.lower().endswith(PACKED)
    is_small = os.path.getsize(path) <= (MAX_PACKED_BYTES if is_packed else MAX_BYTES)
    if is_packed and not is_small:
        raise Unfollowed("large-file", name=name)
    try:
        with open(path, "rb") as file:
            start = file.read(len(LFS_POINTER) if is_small else MAX_BYTES)
    except OSError:
        raise Unfollowed("no-file", name=name) from None
    if start.startswith(LFS_POINTER):
        raise Unfollowed("no-file", name=name)
    return path if is_small else io.BytesIO(start[: start.rfind(b"\n") + 1])
