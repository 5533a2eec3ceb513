"""Finds the line that a kernel's frame means, in a notebook or in a file of `# %%` cells."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile, pairwise

from torchwise.lsp.buffers import Buffer, View, same_uri
from torchwise.lsp.stacks import Line, scope_name
from torchwise.model import Location
from torchwise.source.text import LINE_END, Document

# Errors name the execution count; warnings name a temporary file of the kernel.
_CELL = re.compile(
    r"In ?\[(\d{0,9})\]|<i?python-input-(\d{1,9})|ipykernel_\d+[/\\]\d+\.py|\.ipynb \w+ \d"
)
_MAGIC_BODY = re.compile(r"<timed (?:exec|eval)>|<magic-timeit>")
_MARKER = re.compile(r"\s*#\s*(?:%%|<codecell>|In\[[\d ]*\])")
_CELL_MAGIC = re.compile(r"\s*(?:#\s*!\s*)?%%")
_TIMED = re.compile(r"\s*%time(?:it)? ")
_ESCAPED = re.compile(r"\s*(?:[\w., ]+=\s*)?[%!]")
_PROMPT = re.compile(r"^\s*(?:>>>|\.\.\.:?|In \[\d+\]:) ")


@dataclass(frozen=True)
class Cell:
    document: Document  # the file, or the notebook's script
    first_line: int
    text: str
    name: str  # the same each time that it runs
    count: int | None = None

    @cached_property
    def lines(self) -> list[str]:
        return LINE_END.split(self.text)

    def holds(self, path: str, line: int) -> bool:
        return path == self.document.path and 0 <= line - self.first_line < len(self.lines)

    def line_of(self, frame: Location) -> Line | None:
        """None unless the line reads as the frame does."""
        magics = self._magics()
        in_body = _MAGIC_BODY.fullmatch(frame.path)
        is_call = "run_cell_magic(" in frame.source or (frame.line == 1 and not frame.source)
        if in_body and not any("%time" in self.lines[each] for each in magics):
            # For a line magic, IPython 8 shows this frame and not the cell's.
            rows = [row for row, text in enumerate(self.lines) if _TIMED.match(text)]
            rows = rows if len(rows) == 1 and not frame.function else []
        elif magics and is_call and not in_body:
            rows = magics[:1]
        else:
            rows = self._numbered(magics[-1] + 1 if magics else 0)
        if not 0 < frame.line <= len(rows):
            return None
        row = rows[frame.line - 1]
        line = Line(self.document, self.first_line + row)
        if in_body:  # there is no source to compare
            is_top = frame.function in ("", "<module>", "inner")
            return line if scope_name(line) == ("<module>" if is_top else frame.function) else None
        return line if _reads_as(self.lines[row], frame.source) else None

    def _magics(self) -> list[int]:
        """The rows of its cell magics. The interactive window drops the marker above one."""
        found = []
        for row, text in enumerate(self.lines):
            if _CELL_MAGIC.match(text):
                found.append(row)
            elif text.strip() and (row or not _MARKER.match(text)):
                break
        return found

    def _numbered(self, start: int) -> list[int]:
        """The rows that IPython counts: none of the first blank ones, and one for a long `!`."""
        rows, continues = [], False
        for row in dropwhile(lambda x: not self.lines[x].strip(), range(start, len(self.lines))):
            if not continues:
                rows.append(row)
            text = self.lines[row]
            continues = text.endswith("\\") and (continues or bool(_ESCAPED.match(text)))
        return rows


def of_uri(view: View, uri: str) -> Cell | None:
    found = view.find(uri)
    return list(_of_notebook(view, found[0]))[found[1]] if found and found[0].is_notebook else None


def of_file(document: Document, first_line: int, text: str) -> Cell:
    """What the interactive window runs: a `# %%` cell with its marker, or a selection."""
    markers = sum(bool(_MARKER.match(each)) for each in document.lines[:first_line])
    name = f"cell {markers}" if _MARKER.match(text) else f"line {first_line}"
    return Cell(document, first_line, text, f"{document.path}#{name}")


def names_a_cell(frame: Location) -> bool:
    return bool(_CELL.search(frame.path) or _MAGIC_BODY.fullmatch(frame.path))


@dataclass(frozen=True)
class Kernel:
    """What is known of the cells that a failure's frames may lie in."""

    view: View
    running: Cell | None = None
    earlier: Sequence[Cell] = ()  # as they read when they ran, the newest first

    def find(self, frame: Location, is_outermost: bool, path: str = "") -> Line | None:
        """With `path`, only among the cells of that file."""
        named = _CELL.search(frame.path)
        digits = named and (named[1] or named[2])
        running, earlier, present = (
            [
                (cell, line)
                for cell in cells
                if path in ("", cell.document.path) and (line := cell.line_of(frame))
            ]
            for cells in (filter(None, [self.running]), self.earlier, self._present(path))
        )
        in_body = bool(_MAGIC_BODY.fullmatch(frame.path))
        # Counts repeat after a restart of the kernel, so the running cell goes first.
        choices = [running if is_outermost or (in_body and not frame.function) else []]
        if digits:
            choices.append([each for each in earlier if each[0].count == int(digits)][:1])
            choices.append([each for each in present if each[0].count == int(digits)])
        if frame.source or (in_body and (frame.function or not self.running)):
            choices += [present, running, earlier[:1]]
        return next((choice[0][1] for choice in choices if len(choice) == 1), None)

    def _present(self, path: str) -> Iterator[Cell]:
        path = path or (self.running.document.path if self.running else "")
        for each in [path] if path else self.view.buffers:
            buffer = self.view.buffers.get(each)
            if buffer and buffer.is_notebook:
                yield from _of_notebook(self.view, buffer)
            else:
                yield from _of_script(self.view.snapshot.document(each))


def same_notebook(one: str, other: str) -> bool:
    """Of two cells' URIs."""
    return same_uri(one.partition("#")[0], other.partition("#")[0])


def _of_notebook(view: View, buffer: Buffer) -> Iterator[Cell]:
    script = view.snapshot.document(buffer.path)
    for index, part in enumerate(buffer.parts):
        yield Cell(script, buffer.first_line(index), part.document.text, part.uri, part.execution)


def _of_script(document: Document) -> Iterator[Cell]:
    starts = [row for row, text in enumerate(document.lines) if _MARKER.match(text)]
    for start, end in pairwise(sorted({0, *starts, len(document.lines)}) if starts else ()):
        yield of_file(document, start + 1, "\n".join(document.lines[start:end]))


def _reads_as(written: str, logged: str) -> bool:
    if "get_ipython()." in logged and "get_ipython" not in written:  # a magic, rewritten
        return bool(_ESCAPED.match(written) or _CELL_MAGIC.match(written))
    written, logged = ("".join(text.split()) for text in (_PROMPT.sub("", written), logged))
    return bool(written) and written.startswith(logged)
