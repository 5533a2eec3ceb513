"""Starts one of our scripts in the user's interpreter so that none of the project's code loads."""

from __future__ import annotations

import os
from pathlib import Path

BOOT_FOLDER = Path(__file__).parent / "dryrun" / "boot"
_HIDDEN = ("PYTHONPATH", "PYTHONSTARTUP", "PYTHONINSPECT")


def command(python: str, script: Path, *options: str) -> list[str]:
    """`options` are Python's own. Run it outside the project, with `variables()`."""
    program = os.path.abspath(python) if os.path.dirname(python) else python
    return [program, "-S", *options, str(BOOT_FOLDER / "isolate.py"), str(script)]


def variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _HIDDEN}
