"""Which files of a project import which, and so which scripts can reach a file."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, cached_property

from torchwise.check.discovery import is_notebook
from torchwise.check.project import ancestors, is_within
from torchwise.check.summary import Summary


class ImportGraph:
    def __init__(self, root: str, summaries: Mapping[str, Summary]) -> None:
        self.root = root
        self.summaries = summaries
        self._search_path = cache(self._list_search_path)

    def is_script(self, path: str) -> bool:
        """Whether people would start this file, as opposed to importing it."""
        summary = self.summaries[path]
        if summary.has_main_guard or is_notebook(path) or path.endswith("__main__.py"):
            return True
        return summary.does_work and not self._importers[path] and not path.endswith("__init__.py")

    def scripts_reaching(self, paths: Iterable[str]) -> list[str]:
        """The scripts that lead to torch and are, or import, one of `paths`.

        The first supplies the shapes that are shown: the file itself, else a training script,
        else the nearest.
        """
        wanted = dict.fromkeys(paths)
        reaching = _closure(wanted, self._possible_importers)
        scripts = [path for path in reaching if path in self._with_torch and self.is_script(path)]
        return sorted(scripts, key=lambda path: (path not in wanted, not _is_training(path)))

    def entries_reaching(self, paths: Iterable[str]) -> list[str]:
        """All that may run one of `paths`: scripts, and importers that nothing imports."""
        wanted = [path for path in paths if path in self.summaries]
        reaching = _closure(wanted, self._possible_importers)
        unused = (path for path in reaching if not self._importers[path] and path not in wanted)
        return list(dict.fromkeys([*filter(self.is_script, reaching), *unused]))

    def leads_to_torch(self, path: str) -> bool:
        return path in self._with_torch

    @cached_property
    def _with_torch(self) -> set[str]:
        direct = (path for path, summary in self.summaries.items() if summary.uses_torch)
        return set(_closure(direct, self._possible_importers))

    def _possible_importers(self, path: str) -> Iterator[str]:
        yield from self._importers[path]
        if self._loaders and not self.is_script(path):
            for folder in ancestors(os.path.dirname(path)):
                yield from self._loaders.get(folder, ())

    @cached_property
    def _loaders(self) -> dict[str, list[str]]:
        loaders = defaultdict(list)
        for path, summary in self.summaries.items():
            if summary.imports_by_name:
                loaders[os.path.dirname(path)].append(path)
        return loaders

    @cached_property
    def _importers(self) -> dict[str, list[str]]:
        importers = defaultdict(list)
        for path, summary in self.summaries.items():
            folder = os.path.dirname(path)
            imported = {each for name in summary.imports for each in self._resolve(name, folder)}
            for each in imported - {path}:
                importers[each].append(path)
        return importers

    def _resolve(self, name: str, folder: str) -> list[str]:
        """The files that importing `name` runs: its packages' `__init__.py`, and the module."""
        plain = name.lstrip(".")
        parts = plain.split(".") if plain else []
        if dots := len(name) - len(plain):
            base = os.path.normpath(os.path.join(folder, *[".."] * (dots - 1)))
            return self._files(base, parts) or self._files(*_as_module(base))
        bases = self._homes.get(parts[0], ()) if parts else ()
        for base in self._search_path(folder) if bases else ():
            if base in bases and (files := self._files(base, parts)):
                return files
        return []

    def _list_search_path(self, folder: str) -> list[str]:
        inside = [each for each in ancestors(folder) if is_within(each, self.root)]
        return [*inside, os.path.join(self.root, "src")]

    def _files(self, base: str, parts: list[str]) -> list[str]:
        files = []
        for part in parts:
            base = base.rstrip(os.sep) + os.sep + part
            files += [
                each
                for each in (f"{base}{os.sep}__init__.py", f"{base}.py")
                if each in self.summaries
            ]
        return files

    @cached_property
    def _homes(self) -> dict[str, set[str]]:
        """For each name, the folders that hold a module or a folder so named."""
        homes: dict[str, set[str]] = defaultdict(set)
        for path in self.summaries:
            for each in ancestors(path.removesuffix(".py")):
                folder, name = os.path.split(each)
                if folder in homes[name]:
                    break
                homes[name].add(folder)
        return homes


def _is_training(script: str) -> bool:
    return os.path.basename(script).lower().startswith(("train", "main"))


def _as_module(folder: str) -> tuple[str, list[str]]:
    return os.path.dirname(folder), [os.path.basename(folder)]


def _closure(starts: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> list[str]:
    """Breadth first."""
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for path in found:
        for each in neighbours(path):
            if each not in seen:
                seen.add(each)
                found.append(each)
    return found
