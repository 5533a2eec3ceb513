"""Keeps a workspace's claims in the cache folder, so that marks outlive a reload."""

from __future__ import annotations

import contextlib
import json
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from torchwise import __version__, catalog, codec, paths
from torchwise.check.cache import digest
from torchwise.lsp.claims import Claim, State
from torchwise.source.text import Document

VERSION = 1
KEPT_SECONDS = 7 * 24 * 3600


class Store:
    def __init__(self, roots: Sequence[str]) -> None:
        """Without a folder there is nothing to know the workspace by, so nothing is kept."""
        name = f"{digest(ascii(sorted(roots)))}.json"
        self._file = paths.cache_folder() / "marks" / name if roots else None

    def load(self) -> tuple[State, float]:
        """And when it was saved. A damaged file counts as none."""
        with contextlib.suppress(OSError, ValueError, TypeError, LookupError, AttributeError):
            data = json.loads(self._file.read_bytes()) if self._file else {}
            if data["version"] == VERSION and data["saved"] > time.time() - KEPT_SECONDS:
                state = codec.decode(State, data["state"])
                state = _with_texts(state, lambda number: data["texts"][int(number)])
                recent = [x for x in state.claims if x.time > time.time() - KEPT_SECONDS]
                if data["release"] != __version__:
                    known = (x for x in recent if x.told.code in ("", *catalog.codes()))
                    recent = list(map(_without_phrases, known))
                return replace(state, claims=tuple(recent)), float(data["saved"])
        return State(), time.time()

    def save(self, state: State) -> None:
        if not self._file:
            return
        texts: dict[str, str] = {}  # many claims share one
        state = _with_texts(state, lambda text: texts.setdefault(text, str(len(texts))))
        data = {"version": VERSION, "release": __version__, "saved": time.time()}
        data |= {"state": codec.encode(state), "texts": list(texts)}
        with contextlib.suppress(OSError):
            self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds source
            paths.write_own_file(self._file, json.dumps(data).encode())
            for other in self._file.parent.iterdir():
                if other.stat().st_mtime < time.time() - KEPT_SECONDS:
                    other.unlink()


def _with_texts(state: State, swap: Callable[[str], str]) -> State:
    def swapped(claim: Claim) -> Claim:
        if not claim.site:
            return claim
        texts = {path: Document(path, swap(each.text)) for path, each in claim.site.texts.items()}
        return replace(claim, site=replace(claim.site, texts=texts))

    return replace(state, claims=tuple(map(swapped, state.claims)))


def _without_phrases(claim: Claim) -> Claim:
    """Another release has other phrases, and its fixes were not verified by this one."""
    site = claim.site
    site = site and replace(site, finding=replace(site.finding, related=(), fixes=()))
    return replace(claim, told=replace(claim.told, related=(), fixes=()), site=site)
