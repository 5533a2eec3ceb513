"""What the commands share: the reader's language, printing, and one-line errors."""

from __future__ import annotations

import argparse
import json
import locale
import os
import re
import sys
import unicodedata
from typing import Any, NoReturn, TextIO

from torchwise.catalog import language_of, say
from torchwise.model import Language, Phrase

BAD_CALL = 2
JSON_VERSION = 1
STYLES = {
    "bold": "1",
    "dim": "2",
    "red": "1;31",
    "green": "1;32",
    "yellow": "1;33",
    "blue": "1;34",
    "cyan": "1;36",
}
SEVERITY_STYLES = {"error": "red", "warning": "yellow", "hint": "cyan"}
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029]")
# CI runners obey `::error::` at the start of a line, and `##[error]` or `##vso[...]` anywhere.
_CI_COMMAND = re.compile(r"(?m)^[^\S\n]*:(?=:.*::)|#(?=#(?:vso|teamcity)?\[)")
_RAW_IN_JSON = re.compile(r"[\x7f-\x9f\u2028\u2029]|#(?=#(?:vso|teamcity)?\[)")


class Parser(argparse.ArgumentParser):
    """A command's arguments, with `--lang`. A bad call gets one line and exit status 2."""

    def __init__(self, command: str, description: str, **options: Any) -> None:
        super().__init__(f"torchwise {command}", description=description, **options)
        self.allow_abbrev = False  # a later flag must not break a user's script
        self.add_argument("--lang", choices=("en", "zh"), help="default: from the locale")

    def error(self, message: str) -> NoReturn:
        note(f"{self.prog}: {printable(message)}")
        sys.exit(BAD_CALL)


def language(chosen: str | None = None) -> Language:
    """`--lang`, else `TORCHWISE_LANG`, else the locale."""
    names = ("TORCHWISE_LANG", "LC_ALL", "LC_MESSAGES", "LANG")
    if named := chosen or next(filter(None, map(os.environ.get, names)), None):
        return language_of(named)
    try:
        return language_of(locale.getlocale()[0])  # Windows sets none of those variables
    except ValueError:
        return "en"


def write(text: str, stream: TextIO | None = None, end: str = "\n") -> None:
    """No text becomes a command to a CI runner."""
    write_verbatim(_CI_COMMAND.sub(r"\g<0> ", text), stream, end)


def write_verbatim(text: str, stream: TextIO | None = None, end: str = "\n") -> None:
    """Prints in UTF-8 where the stream's own encoding cannot hold the text."""
    stream = stream or sys.stdout
    try:
        stream.write(text + end)
    except UnicodeEncodeError:
        stream.flush()
        stream.buffer.write((text + end).encode("utf-8", "replace"))


def write_json(data: object) -> None:
    """Always UTF-8, whatever the console's code page."""
    text = json.dumps(data, ensure_ascii=False, indent=2)
    text = _RAW_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
    sys.stdout.flush()
    sys.stdout.buffer.write(text.encode("utf-8", "backslashreplace") + b"\n")


def note(text: str) -> None:
    """A line on stderr, which keeps stdout for the result."""
    write(text, sys.stderr)
    sys.stderr.flush()


def fail(reason: Phrase, language: Language) -> int:
    """Reports a bad call in one line, and returns its exit status."""
    note(f"torchwise: {printable(say(reason, language))}")
    return BAD_CALL


def printable(text: str) -> str:
    """A user's text on one line, without the control characters that would drive the terminal."""
    return _CONTROL.sub(" ", text)


def width(text: str) -> int:
    """Terminal columns: two for a Chinese character, none for a combining mark."""
    return sum(
        0 if unicodedata.combining(each) else 1 + (unicodedata.east_asian_width(each) in "WF")
        for each in text
    )


def wants_colour(stream: TextIO | None = None) -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    if os.environ.get("FORCE_COLOR"):
        return True
    # Windows' old console prints the codes as text; its newer terminals name themselves.
    capable = os.name != "nt" or any(map(os.environ.get, ("WT_SESSION", "TERM_PROGRAM", "TERM")))
    return capable and (stream or sys.stdout).isatty() and os.environ.get("TERM") != "dumb"


def paint(text: str, style: str, colour: bool) -> str:
    return f"\x1b[{STYLES[style]}m{text}\x1b[0m" if colour and text else text
