"""Undoes the cursor moves of ConPTY, which repaints a program's output on Windows."""

from __future__ import annotations

import re
import unicodedata

NARROWEST = 20
_STYLE = r"(?:\x1b\[[\d;?]{0,40}[hlmK]){0,8}"
# To wrap on the bottom row it scrolls, goes back to the last cell, and paints that cell again.
_WRAP = re.compile(rf"\r\n{_STYLE}\x1b\[\d{{1,4}};(?P<column>\d{{1,4}})H{_STYLE}(?P<cell>[^\x1b])")
_LAST_CELLS = re.compile(r"(?P<before>[^\x1b]?)(?P<cell>[^\x1b])(?:\x1b\[[\d;?]*[hlmK])*\Z")
_UNDECIDED = re.compile(r"(?:\x1b(?:\[[\d;?]*[hlmKH]?)?){0,20}")
_MOVE = re.compile(r"\x1b\[(?:\d{1,4};(?P<column>\d{1,3})H|(?P<forward>\d{1,3})C)")


def unwrapped(text: str) -> str:
    pieces, done = [], 0
    for wrap in _WRAP.finditer(text) if "\x1b[" in text else ():
        start, cell = wrap.start(), wrap["cell"]
        last = _LAST_CELLS.search(text, max(start - 80, 0), start)
        if not last or last["cell"] != cell or int(wrap["column"]) < NARROWEST:
            continue
        following = text[wrap.end() : wrap.end() + 1]
        if cell == " " and not following:
            break
        # A wide character that does not fit leaves the last cell blank.
        is_padding = cell == " " and _is_wide(following) and not _ends_a_word(last["before"])
        pieces.append(text[done : last.start("cell") if is_padding else start])
        done = wrap.end()
    return "".join([*pieces, text[done:]])


def may_be_a_wrap(after_line_end: str) -> bool:
    """Whether only more text can tell if the line really ended."""
    return bool(_UNDECIDED.fullmatch(after_line_end.removesuffix(" ")))


def spelt_out(text: str) -> str:
    """It skips empty rows and runs of spaces by moving the cursor."""

    def blank(move: re.Match[str]) -> str:
        if move["forward"]:
            return " " * int(move["forward"])
        return "\n\n" + " " * (int(move["column"]) - 1)

    return _MOVE.sub(blank, text) if "\x1b[" in text else text


def _is_wide(character: str) -> bool:
    return unicodedata.east_asian_width(character) in ("W", "F")


def _ends_a_word(character: str) -> bool:
    return character.isascii() and character not in "\\/_-'\""
