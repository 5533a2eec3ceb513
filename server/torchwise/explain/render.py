"""Explanations as JSON and as Markdown."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from torchwise import codec
from torchwise.catalog import say
from torchwise.model import Explanation, Language, Phrase

VERSION = 1
# The titles of fixes in reports of 0.1.0, with today's key and its values made from the old ones.
_FORMER_TITLES = {
    "explain.fix-append": ("fix.insert", {"code": "{call}"}),
    "explain.fix-entry": ("fix.take-entry", {"key": "{key}"}),
    "explain.fix-in-features": ("fix.set", {"name": "in_features", "value": "{size}"}),
    "explain.fix-item": ("fix.use-item", {}),
    "explain.fix-map-location": ("fix.map-location", {}),
    "explain.fix-prefix": ("fix.strip-prefix", {"prefix": "{prefix}"}),
    "explain.fix-rename": ("fix.use", {"code": "{name}"}),
    "run.convert": ("fix.use", {"code": "{name}.{method}()"}),
    "run.reshape": ("fix.use-reshape", {}),
    "run.set": ("fix.set", {"name": "{name}", "value": "{value}"}),
}
_CODE_SPAN = re.compile(r"(`[^`\n]+`)")
_MARKUP = re.compile(r"[\\`*_\[\]<>&!|~$]")


def to_json(explanations: Iterable[Explanation], language: Language) -> dict[str, Any]:
    """The contract's form, with enough beside it for `from_json`."""
    return {"version": VERSION, "explanations": [_item(each, language) for each in explanations]}


def _item(explanation: Explanation, language: Language) -> dict[str, Any]:
    item: dict[str, Any] = codec.encode(explanation)
    for related, data in zip(explanation.related, item["related"], strict=True):
        data |= {"path": related.span.path, "line": related.span.line, "phrase": data["message"]}
        data["message"] = say(related.message, language)
    for fix, data in zip(explanation.fixes, item["fixes"], strict=True):
        data |= {"phrase": data["title"], "title": say(fix.title, language)}
    return item


def from_json(data: Mapping[str, Any]) -> list[Explanation]:
    """The inverse of `to_json`. Raises `ValueError` for data of another form."""
    try:
        if data["version"] != VERSION:
            raise ValueError(f"unknown version {data['version']!r}")
        return [
            codec.decode(
                Explanation,
                item
                | {"related": [each | {"message": each["phrase"]} for each in item["related"]]}
                | {"fixes": [each | {"title": _title(each["phrase"])} for each in item["fixes"]]},
            )
            for item in data["explanations"]
        ]
    except (KeyError, TypeError, IndexError) as error:
        raise ValueError(f"not a list of explanations: {error!r}") from error


def _title(stored: Mapping[str, Any]) -> Mapping[str, Any]:
    if stored["key"] not in _FORMER_TITLES:
        return stored
    key, slots = _FORMER_TITLES[stored["key"]]
    values = {slot: text.format_map(stored["values"]) for slot, text in slots.items()}
    return {"key": key, "values": values}


def markdown(explanation: Explanation, language: Language) -> str:
    """For hovers and panels. Text that came from the log cannot become a link or a picture."""

    def said(name: str, **values: str | int) -> str:
        return say(Phrase(f"explain.{name}", values), language)

    title = f"**{escaped(explanation.title)}** (`{explanation.code}`)"
    if explanation.count > 1:
        title += " " + said("times", count=explanation.count)
    numbered = (f"{n}. {escaped(text)}" for n, text in enumerate(explanation.remedies, 1))
    blocks = [title, escaped(explanation.cause), f"**{said('remedies')}**", "\n".join(numbered)]
    if explanation.avoid:
        blocks += [f"**{said('avoid')}**", escaped(explanation.avoid)]
    return "\n\n".join(blocks)


def escaped(text: str) -> str:
    parts = _CODE_SPAN.split(" ".join(text.split()))
    parts[::2] = [_MARKUP.sub(r"\\\g<0>", part) for part in parts[::2]]
    return re.sub(r"`{2,}", "` `", "".join(parts))
