"""Fills in the `code` of an edit: names as the file spells them, and its own expressions."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass

from torchwise.fixes import imports
from torchwise.fixes.draft import Draft, FixError
from torchwise.model import Span
from torchwise.source import tokens
from torchwise.source.standins import FILENAME, PARSE_ERRORS

# `$0`, a hole `${1:5-1:9}`, or a library's name `${torch:float32}`.
_SLOT = re.compile(r"\$(?:0|\{(\d+):(\d+)-(\d+):(\d+)\}|\{([\w.]+):([\w.]*)\})")


def hole(span: Span) -> str:
    """Stands in `Edit.code` for the expression at `span` of the same file, as `$0` does."""
    return f"${{{span.line}:{span.column}-{span.end_line}:{span.end_column}}}"


def _span_of(slot: re.Match[str], path: str) -> Span:
    return Span(path, *map(int, slot.groups()[:4]))


@dataclass(frozen=True)
class Kept:
    """A stretch of the file's text."""

    start: int
    end: int


Pieces = list[str | Kept]


def fill(draft: Draft, code: str, place: ast.AST, original: Kept | None) -> Pieces:
    """`place` decides which imports are in scope, and `original` is what `$0` stands for."""
    pieces: Pieces = []
    done = 0
    for slot in _SLOT.finditer(tokens.mask(code)):  # a `$` in a string is the user's
        pieces.append(code[done : slot.start()])
        done = slot.end()
        if slot[5]:
            pieces.append(imports.spell(draft, slot[5], slot[6], place))
        elif slot[1]:
            span = _span_of(slot, draft.document.path)
            pieces.append(Kept(*draft.offsets(draft.expression_at(span))))
        elif original:
            pieces.append(original)
        else:
            raise FixError("gone", getattr(place, "lineno", 1))
    return [*pieces, code[done:]]


def parenthesised(draft: Draft, pieces: Pieces, *, expression: bool) -> Pieces:
    """With parentheses around each kept expression that would otherwise change its meaning."""
    result: Pieces = []
    for index, piece in enumerate(pieces):
        if isinstance(piece, Kept):
            before, after = (
                "".join("_" if isinstance(each, Kept) else each for each in side)
                for side in (pieces[:index], pieces[index + 1 :])
            )
            if expression:
                before, after = f"({before}", f"{after}\n)"
            elif after.rstrip().endswith(":"):
                after += " pass"
            if needs_parentheses(before, text(draft, [piece]), after):
                result += ["(", piece, ")"]
                continue
        result.append(piece)
    return result


def needs_parentheses(before: str, code: str, after: str) -> bool:
    enclosed = _structure(f"{before}({code}\n){after}")
    return enclosed is not None and enclosed != _structure(before + code + after)


def _structure(code: str) -> str | None:
    try:
        return ast.dump(ast.parse(code, FILENAME))
    except PARSE_ERRORS:
        return None


def text(draft: Draft, pieces: Pieces) -> str:
    return "".join(
        draft.text[piece.start : piece.end] if isinstance(piece, Kept) else piece
        for piece in pieces
    )
