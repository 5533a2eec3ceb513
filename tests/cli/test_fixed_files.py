"""A fix leaves nothing in a folder or a file but itself."""

import json
import os
import signal
import subprocess
import sys
import textwrap

import pytest

from support.projects import CALLED, UNCALLED, notebook, write
from torchwise import fixes
from torchwise.model import Edit, Fix, Phrase, Span
from torchwise.source.notebook import Notebook

on_posix = pytest.mark.skipif(os.name == "nt", reason="needs links and signals")
FIX = ("check", "--fix", "--no-dry-run")


@on_posix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGINT"])
def test_a_signal_in_the_middle_of_a_write_leaves_no_draft(folder, name):
    program = f"""
        import os, signal
        from torchwise.source import text
        signal.signal(signal.{name}, signal.SIG_DFL)
        os.fsync = lambda _: os.kill(os.getpid(), signal.{name})
        text.write(text.read("a.py"), "new")
    """
    write(folder, {"a.py": "old"})
    done = subprocess.run([sys.executable, "-c", textwrap.dedent(program)], check=False)
    assert done.returncode == -getattr(signal, name)
    assert {each.name: each.read_text() for each in folder.iterdir()} == {"a.py": "new"}


@on_posix
@pytest.mark.parametrize("paths", [[], ["a.py", "z.py"], ["alias/real.py", "code"]])
def test_a_file_that_links_lead_to_is_fixed_once(torchwise, folder, paths):
    write(folder, {"code/real.py": UNCALLED})
    for link, target in {"a.py": "code/real.py", "z.py": "a.py", "alias": "code"}.items():
        (folder / link).symlink_to(target)
    done = torchwise(*FIX, "--format=json", *paths)
    assert (done.status, done.json["fixed"], done.err) == (0, 1, "")
    assert (folder / "a.py").is_symlink() and (folder / "code/real.py").read_text() == CALLED


@pytest.mark.parametrize(
    ("encoding", "twice"), [("cp932", b"\x87\x90\x81\xe0\xed\x40"), ("cp950", b"\xa2\xcc\xa4\x51")]
)
def test_characters_with_two_codes_keep_theirs(torchwise, folder, encoding, twice):
    def saved(call):
        text = f"# coding: {encoding}\nimport torch\ns = '@'\nwith torch.{call}:  # @\n    pass\n"
        return text.encode().replace(b"@", twice)

    assert twice.decode(encoding).encode(encoding) != twice
    torchwise(*FIX, files={"a.py": saved("no_grad")})
    assert (folder / "a.py").read_bytes() == saved("no_grad()")


@pytest.mark.parametrize("split", [str, lambda text: text.splitlines(True)])
def test_a_notebook_keeps_its_escapes(torchwise, folder, split):
    def saved(call):
        source = f"import torch\n# 模型 <b> a/b 🙂\nwith torch.{call}:  # é & 😀\n    a = 1 < 2"
        content = {"cells": [{"cell_type": "code", "source": split(source)}]}
        text = json.dumps(content, ensure_ascii=False, separators=(",", ":"))
        escapes = {
            "<": r"\u003c",
            "&": r"\u0026",
            "/": r"\/",
            "é": r"\u00E9",
            "😀": r"\ud83d\ude00",
        }
        return text.translate(str.maketrans(escapes)).encode()

    torchwise(*FIX, files={"a.ipynb": saved("no_grad")})
    assert (folder / "a.ipynb").read_bytes() == saved("no_grad()")


def test_an_indented_cell_is_fixed(torchwise, folder):
    torchwise(*FIX, files={"a.ipynb": notebook(textwrap.indent(UNCALLED, "  "))})
    assert (folder / "a.ipynb").read_bytes() == notebook(textwrap.indent(CALLED, "  "))


@pytest.mark.parametrize(
    ("kind", "span", "code", "after"),
    [
        ("insert-before", (1, 3, 1, 4), "n", "n\na\nif b:\n    c\nd"),
        ("insert-after", (1, 3, 1, 4), "n", "a\nn\nif b:\n    c\nd"),
        ("insert-before", (3, 7, 3, 8), "n", "a\nif b:\n    n\n    c\nd"),
        ("insert-after", (4, 3, 4, 4), "n", "a\nif b:\n    c\nd\nn"),
        ("delete-statement", (1, 3, 1, 4), "", "if b:\n    c\nd"),
        ("replace", (3, 7, 3, 8), "${copy:copy}($0)", "import copy\na\nif b:\n    copy.copy(c)\nd"),
    ],
)
def test_new_lines_take_the_margin_of_their_cell(kind, span, code, after):
    book = Notebook("a.ipynb", (textwrap.indent("a\nif b:\n    c\nd", "  "),))
    fix = Fix(Phrase("t"), True, (Edit(kind, Span("a.ipynb", *span), code),))
    changed = book.changed(fixes.changes(fix, lambda _: book.script.text)["a.ipynb"])
    assert changed.cells == (textwrap.indent(after, "  "),)
