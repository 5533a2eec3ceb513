"""Whether an edit that one failed run asks for could reach other programs."""

from __future__ import annotations

import os

from torchwise.check.index import Index
from torchwise.check.project import Projects
from torchwise.check.snapshot import Snapshot
from torchwise.settings import SettingsError


def is_shared(path: str) -> bool:
    """Whether several scripts may run this file. One may need its sizes as they are."""
    try:
        project = Projects([os.getcwd()]).of_file(path)
    except SettingsError:
        return True
    return len(Index(project).graph([path], Snapshot()).entries_reaching([path])) > 1
