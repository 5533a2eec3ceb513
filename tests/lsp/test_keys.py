"""While keys keep coming, nothing new is marked."""

import asyncio

import pytest

from torchwise.lsp import keys
from torchwise.model import Finding, Phrase, Span
from torchwise.source.text import Document


def wrong(size):
    message = Phrase("editor.verbatim", {"text": str(size)})
    return Finding("linear-input-size", "error", message, Span("a.py", 9, 1, 9, 2))


class Typist:
    def __init__(self, text):
        self.paused = asyncio.Event()
        self.keys, self.text = keys.Keys(self.paused.set), text
        self.keys.to_show([wrong("old")])

    def is_answered(self, text):
        self.keys.edited(Document("a.py", self.text), Document("a.py", text))
        self.text = text
        shown = self.keys.to_show([wrong("old"), wrong(text)])
        assert wrong("old") in shown
        return wrong(text) in shown


@pytest.mark.parametrize(
    ("texts", "answered"),
    [
        (["f()", "f(1)", "f(10)", "f(102)", "f(10)"], [True, False, False, False]),
        (["f(400)", "f(1)", "f(10)"], [True, False]),  # over a selection
        (["m.", "m.p", "m.parameters"], [True, False]),  # a completion
        (["a\nb", "a1\nb", "a1\n  \nb", "a1\n  c\nb"], [True, False, False]),
        (["a\n\nb", "a\nb", "\nb"], [True, False]),  # Backspace into the line above
        (["f(400)", "f(401)", "f(402)", "f(256)"], [True, True, True]),  # replacements
        (["a\nb\nc", "a1\nb\nc", "a1\nb\nc1"], [True, True]),  # on two lines
    ],
)
async def test_a_single_edit_is_answered_and_further_keys_are_not(texts, answered):
    typist = Typist(texts[0])
    assert [typist.is_answered(text) for text in texts[1:]] == answered


async def test_the_first_keys_finding_is_withdrawn_and_a_pause_shows_the_last(monkeypatch):
    monkeypatch.setattr(keys, "PAUSE_SECONDS", 0)
    typist = Typist("f()")
    assert typist.is_answered("f(1)") and not typist.is_answered("f(10)")
    assert typist.keys.to_show([wrong("f(1)")]) == []
    await typist.paused.wait()
    assert typist.keys.to_show([wrong("f(10)")]) and typist.is_answered("f(102)")
