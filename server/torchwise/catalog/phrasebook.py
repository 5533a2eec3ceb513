"""Short sentences with slots, from `phrases/TOPIC.toml`; a key reads `TOPIC.NAME`."""

from __future__ import annotations

import errno
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from torchwise import toml
from torchwise.model import Language, Phrase

FOLDER = Path(__file__).parent / "phrases"


@cache
def topic(name: str) -> dict[str, dict[str, str]]:
    return toml.loads((FOLDER / f"{name}.toml").read_text("utf-8"))


def say(phrase: Phrase, language: Language = "en") -> str:
    topic_name, _, name = phrase.key.partition(".")
    values = {
        slot: say(value, language) if isinstance(value, Phrase) else value
        for slot, value in phrase.values.items()
    }
    return topic(topic_name)[name][language].format_map(values)


def system_error(error: OSError) -> Phrase | str:
    """Python words these in English on every system but Windows, whose own words are kept."""
    name = errno.errorcode.get(error.errno or 0)
    if name in topic("system") and not getattr(error, "winerror", None):
        return Phrase(f"system.{name}")
    return error.strerror or str(error)


def paragraph(sentences: Iterable[str], language: Language) -> str:
    """Chinese has no spaces between sentences."""
    return (" " if language == "en" else "").join(sentences)


def language_of(locale: str | None) -> Language:
    """The language for a locale such as `zh-CN`, `zh_CN.UTF-8` or `Chinese (Simplified)_China`."""
    return "zh" if (locale or "").lower().startswith(("zh", "chinese")) else "en"
