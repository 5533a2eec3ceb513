"""Text as the ConPTY of Windows 10 and 11 passes it on.

After `XtermEngine::ScrollFrame` and `_MoveCursor` in microsoft/terminal, before version 1.22.
"""

import unicodedata


def cells(character):
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


def rows_of(line, width):
    """A wide character that does not fit leaves a blank cell behind."""
    rows, used = [""], 0
    for character in line:
        if used + cells(character) > width:
            rows[-1] += " " * (width - used)
            rows.append("")
            used = 0
        rows[-1] += character
        used += cells(character)
    return rows


def through_conpty(text, width, height=24, row=None):
    """`row` is the cursor's, from 1. By default it is at the bottom, as after any long output."""
    row, sent, skipped = row or height, [], False
    for line in text.expandtabs().splitlines():
        first, *more = rows_of(line.rstrip(), width)
        if not first and row < height:  # an empty row is not painted
            row, skipped = row + 1, True
            continue
        if skipped:
            sent[-1:] = [f"\x1b[{row};1H"]
        sent.append(first)
        for before, piece in zip([first, *more], more, strict=False):
            if row == height:
                column = width + 1 - cells(before[-1])
                sent.append(f"\x1b[?25l\r\n\x1b[{height - 1};{column}H{before[-1]}")
                piece += "\x1b[?25h"
            sent.append(piece)
            row = min(row + 1, height)
        sent.append("\r\n")
        row, skipped = min(row + 1, height), False
    return "".join(sent)
