"""Gives a recipe its place."""

from __future__ import annotations

from torchwise.diagnoses.recipes import Recipe
from torchwise.model import Edit, Fix, Phrase, Span


def unsafe_fix(recipe: Recipe, *spans: Span) -> Fix:
    """No trace proves a fix that only a crash or a log asks for."""
    edits = (Edit(recipe.kind, span, recipe.code, recipe.name, recipe.position) for span in spans)
    return Fix(Phrase(recipe.title, recipe.values), safe=False, edits=tuple(edits))
