"""Chooses what to explain: a selection, the last captured failure or the clipboard."""

from __future__ import annotations

import math
import os
import time
from dataclasses import replace

from torchwise.lsp.answers import Answer
from torchwise.lsp.capture import Capture
from torchwise.lsp.claims import Claim
from torchwise.lsp.workspace import Workspace
from torchwise.model import Phrase


class Explainer:
    def __init__(self, capture: Capture, workspace: Workspace) -> None:
        self._capture, self._workspace = capture, workspace
        self._clipboard = (hash(""), math.inf)  # and when we were first given it

    async def explain(
        self, selection: str, clipboard: str, held_since: float, asked: str | None
    ) -> Answer:
        """`held_since` is a time at which the clipboard is known to have had this text."""
        if hash(clipboard) != self._clipboard[0]:
            self._clipboard = (hash(clipboard), time.time())
        copied = await self._capture.read_pasted(clipboard)
        last = self._capture.last()
        kinds = ["failure"] if last else []
        if copied and last and _is_the_same(copied[0], last[1]) and asked != "clipboard":
            copied = []  # the run's own account knows more
        if copied:
            is_first = not last or _outweighs(
                copied[0], min(held_since, self._clipboard[1]), last[1]
            )
            kinds.insert(0 if is_first else 1, "clipboard")
        if selection.strip():
            kinds.insert(0, "selection")
        if asked == "clipboard" and not copied:
            kinds.append(asked)
        if not kinds:
            return Answer(notes=self._said("nothing-to-explain", "select-or-copy"))
        taken = asked if asked and asked in kinds else kinds[0]
        if last and taken == "failure":
            answer = last[0]
        else:
            claims = await self._capture.read_pasted(selection) if taken == "selection" else copied
            answer = self._capture.take_pasted(claims)
        failure = _described(last[1]) if last else ""

        def choice(kind: str, key: str) -> dict[str, str]:
            label = self._workspace.said(Phrase(f"marks.{key}-{kind}", {"failure": failure}))
            return {"kind": kind, "label": label}

        others = [choice(each, "take") for each in kinds if each != taken]
        return replace(answer, source=choice(taken, "took"), others=others)

    def _said(self, *keys: str) -> list[str]:
        return [self._workspace.said(Phrase(f"marks.{key}")) for key in keys]


def _is_the_same(copied: Claim, captured: Claim) -> bool:
    """Errors that differ only in the machine differ in their paths."""
    one, other = (each.unrecognised or each.told for each in (copied, captured))
    first_lines = {each.message.partition("\n")[0] for each in (one, other)}
    paths = {each.location.path for each in (one, other) if each.location}
    return len(first_lines) == 1 and len(paths) <= 1


def _outweighs(copied: Claim, held_since: float, captured: Claim) -> bool:
    if copied.unrecognised and not copied.told.location:  # it may be code that names an error
        return not captured.is_grave
    return held_since > captured.time or (copied.is_grave and not captured.is_grave)


def _described(claim: Claim) -> Phrase:
    values = {"time": time.strftime("%H:%M", time.localtime(claim.time))}
    if time.time() - claim.time > 12 * 3600:
        values["time"] = time.strftime("%m-%d %H:%M", time.localtime(claim.time))
    if claim.launch.source == "notebook":
        return Phrase("marks.run-of-cell", values)
    script = next((each for each in claim.launch.programs if each.endswith(".py")), None)
    if not script:
        return Phrase("marks.run-at", values)
    return Phrase("marks.run-of", values | {"program": os.path.basename(script).replace("`", "'")})
