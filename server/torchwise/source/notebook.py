"""A notebook's code cells as one script, and the way back to the cells and the file."""

from __future__ import annotations

import json
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, islice
from typing import Any

from torchwise.model import Phrase, Span
from torchwise.source import standins
from torchwise.source import text as texts
from torchwise.source.magics import margin, neutralise
from torchwise.source.text import Document, SourceError, Stored, TextChange

_SPACE = re.compile(r"[\s,:]*")
_STRING = re.compile(r'"((?:\\.|[^"\\])*)"')
_CHARACTER = re.compile(r"(?is)\\ud[89ab]..\\ud[c-f]..|\\u....|\\.|.")


@dataclass(frozen=True)
class Notebook:
    """Cells count from 0, and only code cells count."""

    path: str
    cells: tuple[str, ...]

    @cached_property
    def script(self) -> Document:
        """Each cell and a line break, with IPython's own syntax made harmless in place."""
        return Document(self.path, "".join(neutralise(_ended(cell)) for cell in self.cells))

    @cached_property
    def _first_lines(self) -> list[int]:
        counts = (len(texts.LINE_END.findall(cell)) + 1 for cell in self.cells)
        return list(accumulate(counts, initial=1))[:-1] or [1]

    def script_line(self, cell: int, line: int) -> int:
        return self._first_lines[cell] + line - 1

    def cell_line(self, script_line: int) -> tuple[int, int]:
        """The cell, and the line within it."""
        cell = max(bisect_right(self._first_lines, script_line) - 1, 0)
        return cell, script_line - self._first_lines[cell] + 1

    def cell_span(self, span: Span) -> tuple[int, Span]:
        """The cell where `span` starts, and the part of it that lies there."""
        cell, line = self.cell_line(span.line)
        document = Document(self.path, self.cells[cell] if self.cells else "")
        moved = replace(span, line=line, end_line=line + span.end_line - span.line)
        return cell, document.between(*document.offsets(moved))

    def cell_changes(self, changes: Iterable[TextChange]) -> dict[int, list[TextChange]]:
        """Changes to the script as changes to cells. Raises `SourceError` where that fails."""
        by_cell: dict[int, list[TextChange]] = {}
        for change in changes:
            cell, span = self.cell_span(change.span)
            written = Document(self.path, self.cells[cell] if self.cells else "")
            indent = margin(written.text)
            seen = self.script.source(change.span)
            if indent:
                seen = seen.replace("\f" * len(indent), indent)
            same = seen in (written.source(span), _ended(written.source(span)))
            if not (same and self.cells and self._is_plain(change, written.line(span.line))):
                raise self._misfit()
            by_cell.setdefault(cell, []).append(_indented(TextChange(span, change.text), indent))
        for cell, some in by_cell.items():
            old = self.cells[cell]
            if margin(old) and not _keeps_margin(old, texts.apply(old, some)):
                raise self._misfit()
        return by_cell

    def _misfit(self) -> SourceError:
        return SourceError(Phrase("source.across-cells", {"path": self.path}))

    def _is_plain(self, change: TextChange, written: str) -> bool:
        """Of a line with a magic, only the Python after it can change, and only within the line."""
        seen = self.script.line(change.span.line)
        if seen == written or (seen[:1] == "\f" and seen.lstrip() == written.lstrip()):
            return True
        at = change.span.column - 1
        if at == 0 and change.text.endswith("\n") and not written.startswith("%%"):
            return True
        return seen[at:] == written[at:] and len(seen) == len(written) and "\n" not in change.text

    def changed(self, changes: Iterable[TextChange]) -> Notebook:
        by_cell = self.cell_changes(changes)
        cells = (texts.apply(cell, by_cell.get(index, ())) for index, cell in enumerate(self.cells))
        return Notebook(self.path, tuple(cells))


def _indented(change: TextChange, indent: str) -> TextChange:
    """The lines that a change starts get their cell's margin."""
    if not indent:
        return change
    span, lines = change.span, texts.lines_with_ends(change.text)
    for index, line in enumerate(lines):
        if (index or span.column == 1) and line.rstrip("\r\n"):
            lines[index] = indent + line.lstrip("\f")
    pushes_code_down = change.text.endswith("\n") and span.end_column > 1
    return TextChange(span, "".join(lines) + (indent if pushes_code_down else ""))


def _keeps_margin(old: str, new: str) -> bool:
    return margin(new) == margin(old) and standins.complaint(neutralise(new)) is None


def _ended(cell: str) -> str:
    return cell + ("\r\n" if cell.endswith("\r") else "\n")


def load(stored: Stored) -> Notebook:
    """A notebook in another language has no cells. Raises `SourceError`."""
    try:
        content = json.loads(stored.text) if stored.text.strip() else {"cells": []}
        if "worksheets" in content and "nbformat" in content:
            raise SourceError(Phrase("source.old-notebook", {"path": stored.path}))
        cells = [cell for cell in content["cells"] if cell["cell_type"] == "code"]
        sources = tuple("".join(cell.get("source") or "") for cell in cells)
        return Notebook(stored.path, sources if _is_python(content.get("metadata") or {}) else ())
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        reason = f"no {error}" if isinstance(error, KeyError) else str(error)
        values = {"path": stored.path, "reason": reason}
        raise SourceError(Phrase("source.not-a-notebook", values)) from None


def _is_python(metadata: dict[str, Any]) -> bool:
    named = (metadata.get("kernelspec") or {}).get("language")
    named = named or (metadata.get("language_info") or {}).get("name") or "python"
    return "python" in named.lower()


def dumps(stored: Stored, notebook: Notebook) -> str:
    """The file's text with the cells of `notebook`; all else keeps its very characters."""
    text, pieces, done = stored.text, [], 0
    if not notebook.cells:
        return text
    for (old, start, end), new in zip(_sources(text), notebook.cells, strict=True):
        if "".join(old or "") != new:
            pieces += [text[done:start], _in_style_of(text[start:end], "".join(old or ""), new)]
            done = end
    return "".join(pieces) + text[done:]


def _sources(text: str) -> Iterator[tuple[Any, int, int]]:
    cells = _members(text, text.index("{"))["cells"]
    for cell, start, _ in _items(text, cells[1]):
        if cell["cell_type"] == "code":
            yield _members(text, start).get("source", ("", start, start))


def _items(text: str, opening: int) -> Iterator[tuple[Any, int, int]]:
    """The values in a JSON array, or the keys and values in an object, each with its offsets."""
    decoder, end = json.JSONDecoder(), opening + 1
    while (space := _SPACE.match(text, end)) and text[space.end()] not in "]}":
        value, end = decoder.raw_decode(text, space.end())
        yield value, space.end(), end


def _members(text: str, opening: int) -> dict[str, tuple[Any, int, int]]:
    items = _items(text, opening)
    return {key: value for (key, _, _), value in zip(items, items, strict=True)}


def _in_style_of(written: str, old: str, new: str) -> str:
    """`new` as JSON: one string or a list of lines, laid out and escaped as `old` is `written`."""
    from torchwise.source.spelling import respelled

    spellings = [each for part in _STRING.findall(written) for each in _CHARACTER.findall(part)]
    escaped = written.isascii() and not old.isascii()
    spelt = iter(
        respelled(old, spellings, new, lambda each: json.dumps(each, ensure_ascii=escaped)[1:-1])
    )

    def string(text: str) -> str:
        return '"' + "".join(islice(spelt, len(text))) + '"'

    if not written.startswith("["):
        return string(new)
    inside = written[1:-1]
    before, after = inside.removesuffix(inside.lstrip()), inside.removeprefix(inside.rstrip())
    is_compact = not before and '","' in inside
    # Jupyter ends these lines as `splitlines` does, also at a form feed.
    lines = map(string, new.splitlines(keepends=True))
    return "[" + before + ("," if is_compact else f",{before or ' '}").join(lines) + after + "]"
