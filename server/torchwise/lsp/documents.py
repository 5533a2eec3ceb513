"""Follows the editor's texts and notebooks. pygls' own copies split lines at form feeds."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from lsprotocol import types

from torchwise.lsp.buffers import Buffer, Part, file_path, path_for, same_uri
from torchwise.lsp.session import Session
from torchwise.source.text import Document


def did_open(session: Session, params: types.DidOpenTextDocumentParams) -> None:
    item = params.text_document
    path = path_for(item.uri, ".py", session.workspace.roots)
    if path and (item.language_id == "python" or item.uri.endswith(".py")):
        session.put(Buffer(item.uri, path, (_part(item),)))


def did_change(session: Session, params: types.DidChangeTextDocumentParams) -> None:
    if buffer := _buffer(session, params.text_document.uri):
        version, encoding = params.text_document.version, session.workspace.encoding
        part = buffer.parts[0].changed(version, params.content_changes, encoding)
        session.put(replace(buffer, parts=(part,), saved=False))


def did_save(session: Session, params: types.DidSaveTextDocumentParams) -> None:
    _saved(session, params.text_document.uri)


def did_close(session: Session, params: types.DidCloseTextDocumentParams) -> None:
    if buffer := _buffer(session, params.text_document.uri):
        session.remove(buffer.path)


def did_open_notebook(session: Session, params: types.DidOpenNotebookDocumentParams) -> None:
    if params.notebook_document.notebook_type == "interactive":
        return  # its cells are history: copies of a file's `# %%` cells as they once ran
    uri = params.notebook_document.uri
    if path := path_for(uri, ".ipynb", session.workspace.roots):
        parts = [_part(item) for item in params.cell_text_documents if item.language_id == "python"]
        session.put(Buffer(uri, path, _in_order(session, uri, parts), is_notebook=True))


def did_change_notebook(session: Session, params: types.DidChangeNotebookDocumentParams) -> None:
    uri, cells = params.notebook_document.uri, params.change.cells
    if not cells or not (buffer := _buffer(session, uri)):
        return
    parts = {part.uri: part for part in buffer.parts}
    if structure := cells.structure:
        for closed in structure.did_close or ():
            parts.pop(closed.uri, None)
        parts |= {
            item.uri: _part(item)
            for item in structure.did_open or ()
            if item.language_id == "python"
        }
    for edit in cells.text_content or ():
        if part := parts.get(edit.document.uri):
            parts[part.uri] = part.changed(
                edit.document.version, edit.changes, session.workspace.encoding
            )
    saved = buffer.saved and not cells.text_content
    session.put(replace(buffer, parts=_in_order(session, uri, list(parts.values())), saved=saved))


def did_save_notebook(session: Session, params: types.DidSaveNotebookDocumentParams) -> None:
    _saved(session, params.notebook_document.uri)


def did_close_notebook(session: Session, params: types.DidCloseNotebookDocumentParams) -> None:
    if buffer := _buffer(session, params.notebook_document.uri):
        session.remove(buffer.path)


def did_change_files(session: Session, params: types.DidChangeWatchedFilesParams) -> None:
    session.written(filter(None, (file_path(change.uri) for change in params.changes)))


def did_focus(session: Session, params: Any) -> None:
    session.workspace.active = str(params.uri)
    session.hosts.send_status()


def _part(item: types.TextDocumentItem) -> Part:
    return Part(item.uri, item.version, Document("", item.text))


def _buffer(session: Session, uri: str) -> Buffer | None:
    return next(
        (each for each in session.workspace.buffers.values() if same_uri(each.uri, uri)), None
    )


def _saved(session: Session, uri: str) -> None:
    if buffer := _buffer(session, uri):
        session.workspace.buffers[buffer.path] = replace(buffer, saved=True)
        session.editor.start(session.saved(buffer.path))
    elif path := file_path(uri):
        session.written([path])


def _in_order(session: Session, uri: str, parts: list[Part]) -> tuple[Part, ...]:
    """pygls keeps the list of cells and their execution counts."""
    notebook = session.editor.server.workspace.get_notebook_document(notebook_uri=uri)
    by_uri = {part.uri: part for part in parts}
    return tuple(
        replace(
            by_uri[cell.document],
            execution=getattr(cell.execution_summary, "execution_order", None),
        )
        for cell in (notebook.cells if notebook else ())
        if cell.kind == types.NotebookCellKind.Code and cell.document in by_uri
    )
