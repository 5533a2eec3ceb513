"""A log's bytes as text, whichever shell or editor saved it."""

from __future__ import annotations

import codecs
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

from torchwise import charsets

BLOCK = 1 << 16


def text_blocks(file: BinaryIO) -> Iterator[str]:
    first = file.read(BLOCK)
    blocks = chain([first], iter(lambda: file.read(BLOCK), b""))
    if b"\0" in first and (wide := charsets.detect(first)).startswith(("utf_16", "utf_32")):
        yield from codecs.iterdecode(blocks, wide, "replace")
        return
    for block in blocks:
        yield _decode(block + file.readline(BLOCK))


def _decode(data: bytes) -> str:
    """Programs that share a log need not share an encoding."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        lines = data.splitlines(keepends=True)
    foreign = dict.fromkeys(x for x in lines if x.decode(errors="ignore").encode() != x)
    other = charsets.detect(b"".join(foreign), "cp1252")
    return "".join(x.decode(other if x in foreign else "utf_8", "replace") for x in lines)
