"""The table of outdated names and keywords, and what it means for the versions in use."""

from __future__ import annotations

import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from torchwise import toml
from torchwise.model import Phrase
from torchwise.rules.kit import phrase
from torchwise.rules.kit.versions import Versions, spelt, version

Code = Literal["removed-api", "deprecated-api", "private-api"]
_PACKAGES = {"torch": "torch", "functorch": "torch", "torchvision": "torchvision", "numpy": "NumPy"}
# An unknown torch is taken to be at least this new, so that a fix within it is safe.
_SURELY_THERE = {"torch": (2, 0), "torchvision": (0, 15), "Python": sys.version_info[:2]}


@dataclass(frozen=True, eq=False)
class Api:
    name: str
    deprecated: str = ""
    removed: str = ""
    public: str = ""
    use: str = ""
    same: bool = False
    add: dict[str, str] = field(default_factory=dict)
    rewrite: list[list[str]] = field(default_factory=list)
    exact: bool = False
    stub: bool = False
    called: bool = False
    module: str = ""  # of a keyword
    of: dict[str, int] = field(default_factory=dict)

    @property
    def package(self) -> str:
        return _PACKAGES.get((self.module or self.name).partition(".")[0], "Python")

    def code(self, versions: Versions) -> Code | None:
        """None where it is still the way to write it. Only a known version makes an error."""
        current = versions.of_package(self.package)
        removed, warns = version(self.removed), version(self.deprecated or self.public)
        if current and removed and current >= removed:
            return "removed-api"
        if current and not (warns and current >= warns):
            return None
        return "private-api" if self.public else "deprecated-api"

    def is_safe(self, versions: Versions) -> bool:
        """Whether its migration keeps what working code does."""
        since = version(self.deprecated or self.public) or (0, 0)
        known = versions.of_package(self.package) is not None
        return self.exact and (known or since <= _SURELY_THERE.get(self.package, since))

    def message(self, versions: Versions, name: str) -> Phrase:
        current = versions.of_package(self.package)
        if self.public:
            what = phrase("api-private", name=name)
        elif current and self.code(versions) == "removed-api":
            what = phrase(
                "api-removed",
                name=name,
                package=self.package,
                since=self.removed,
                now=spelt(current),
            )
        elif self.removed:
            what = phrase("api-going", name=name, package=self.package, since=self.removed)
        else:
            what = phrase("api-deprecated", name=name)
        return phrase("api-use", name=name, what=what, use=self.use) if self.use else what


_TABLE = toml.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
NAMES = {name: Api(name, **entry) for name, entry in _TABLE["names"].items()}
KEYWORDS = [Api(**entry) for entry in _TABLE["keywords"]]


def entry_for(name: str) -> Api | None:
    """The entry of a name, or of the module that holds it."""
    while name and name not in NAMES:
        name = name.rpartition(".")[0]
    return NAMES.get(name)
