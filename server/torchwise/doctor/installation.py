"""Starts the probe in an interpreter, and reads its answer."""

from __future__ import annotations

import json
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

from torchwise import codec, isolation
from torchwise.catalog import system_error
from torchwise.doctor.facts import Installation
from torchwise.model import Phrase

SECONDS = 180  # a first import of torch from a network disk takes minutes
_MARK = "torchwise-facts:"


class ProbeError(Exception):
    def __init__(self, python: str, why: str | Phrase) -> None:
        super().__init__(python)
        self.reason = Phrase("doctor.no-interpreter", {"python": python, "reason": why})


def inspect(python: str, seconds: float = SECONDS) -> Installation:
    """Raises `ProbeError` when `python` is no working interpreter."""
    try:
        output, status = _run_probe(python, seconds)
    except OSError as error:
        raise ProbeError(python, system_error(error)) from None
    _, mark, last = output.rpartition(_MARK)
    if not mark:
        raise ProbeError(python, Phrase("check.not-python"))
    answer, _, last_words = last.partition("\n")
    found = codec.decode(Installation, json.loads(answer))
    if not found.unfinished:
        return found
    if status is None:
        raise ProbeError(python, Phrase("doctor.stuck", {"step": found.unfinished}))
    crash = f"{last_words.strip()}\n(exit status {status})".strip()
    return replace(found, failures={**found.failures, found.unfinished: crash})


def _run_probe(python: str, seconds: float) -> tuple[str, int | None]:
    """Its output, and its exit status unless it had to be stopped."""
    script = Path(__file__).with_name("probe.py")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as empty:
        try:
            done = subprocess.run(
                [*isolation.command(python, script, "-X", "faulthandler"), _MARK],
                cwd=empty,
                env=isolation.variables(),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                timeout=seconds,
                check=False,
            )
        except subprocess.TimeoutExpired as error:
            return (error.output or b"").decode("utf-8", "replace"), None
    return done.stdout.decode("utf-8", "replace"), done.returncode
