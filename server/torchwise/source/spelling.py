"""Keeps a file's own spelling of the characters that an edit leaves alone.

JSON can write `<` as `\\u003c`, and cp932 has two codes for some characters. Saving the decoded
text anew would change lines that no fix touched.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate
from typing import AnyStr


def respelled(
    old: str, spellings: Sequence[AnyStr], new: str, spell: Callable[[str], AnyStr]
) -> list[AnyStr]:
    """The spelling of each character of `new`. `spellings` has those of `old`."""
    result = list(map(spell, new))
    for before, after, size in _unchanged(old, new):
        result[after : after + size] = spellings[before : before + size]
    return result


def _unchanged(old: str, new: str) -> Iterator[tuple[int, int, int]]:
    """Lines are matched first, since matching characters takes quadratic time."""
    lines = old.splitlines(True), new.splitlines(True)
    before, after = (list(accumulate(map(len, each), initial=0)) for each in lines)
    for kind, i, i_end, j, j_end in SequenceMatcher(None, *lines).get_opcodes():
        was, now = old[before[i] : before[i_end]], new[after[j] : after[j_end]]
        if kind == "equal":
            yield before[i], after[j], len(was)
        else:
            for left, right, size in SequenceMatcher(None, was, now).get_matching_blocks():
                yield before[i] + left, after[j] + right, size
