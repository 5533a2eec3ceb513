"""The causes and fixes that go with a finding, and the fixes that many checks share.

A fix is None where its place is not in the user's code; `findings.report` drops those.
"""

from __future__ import annotations

from typing import NamedTuple, Optional

from .....diagnoses import recipes
from .....diagnoses.recipes import Recipe
from ...core.context import say
from ...core.findings import Cause, edit, fix
from ...core.sites import Json, Site

Fix = Optional[Json]


class Advice(NamedTuple):
    causes: list[Cause]  # likeliest first
    fixes: list[Fix]  # best first


def title(recipe: Recipe) -> Json:
    return say(recipe.title, **recipe.values)


def at(site: Site | None, recipe: Recipe, claim: str = "") -> Fix:
    change = edit(recipe.kind, site, recipe.code, name=recipe.name, position=recipe.position)
    return fix(title(recipe), change, claim=claim)


def replace(title: Json, site: Site | None, code: str, claim: str = "") -> Fix:
    """In `code`, `$0` stands for what is there now."""
    return fix(title, edit("replace", site, code), claim=claim)


def use(code: str, site: Site | None, claim: str = "") -> Fix:
    return replace(say("fix.use", code=code), site, code, claim)


def append(suffix: str, site: Site | None, claim: str = "") -> Fix:
    return at(site, recipes.append(suffix), claim)


def insert(code: str, side: str, site: Site) -> Fix:
    """New statements `"before"` or `"after"` the one that holds `site`."""
    return fix(say("fix.insert", code=code.replace("\n", "; ")), edit(f"insert-{side}", site, code))


def rename(site: Site | None, name: str) -> Fix:
    return fix(say("fix.rename", name=name), edit("rename", site, name=name))


def set_argument(
    call: Site | None, name: str, value: str, position: int | None = None, claim: str = ""
) -> Fix:
    return at(call, recipes.set_argument(name, value, position), claim)


def instantiate(site: Site | None, kind: type) -> Fix:
    return replace(say("fix.instantiate", name=kind.__name__), site, "$0()")


def take_output(site: Site | None) -> Fix:
    """The first item of the tuple that a recurrent layer, for one, returns."""
    return replace(say("fix.take-output"), site, "$0[0]")


def batch_first(layer_built_at: Site) -> Advice:
    cause = layer_built_at, say("shape.time-first")
    return Advice([cause], [set_argument(layer_built_at, "batch_first", "True")])
