"""Run as a file, in an editor's terminal: starts `torchwise run` as the server ordered it."""

from __future__ import annotations

import base64
import json
import os
import runpy
import sys
from typing import NamedTuple

VARIABLE = "TORCHWISE_ORDER"


class Order(NamedTuple):
    search_path: list[str]  # the server's, which may be the libraries that the extension carries
    cwd: str
    python: str
    argv: list[str]

    def encoded(self) -> str:
        return base64.urlsafe_b64encode(json.dumps(self).encode()).decode()


def tool_folders(python: str) -> list[str]:
    """What activating the environment would put on `PATH`: `ninja`, `nvcc`, and conda's DLLs."""
    home = os.path.dirname(python)
    is_conda_on_windows = os.path.isdir(os.path.join(home, "conda-meta"))
    below = (os.path.join("Library", "bin"), "Scripts") if is_conda_on_windows else ()
    return [home, *(os.path.join(home, each) for each in below)] if home else []


def main() -> None:
    order = Order(*json.loads(base64.urlsafe_b64decode(os.environ.pop(VARIABLE))))
    sys.path[:], sys.argv[1:] = order.search_path, order.argv
    os.chdir(order.cwd)
    os.environ["PATH"] = os.pathsep.join([*tool_folders(order.python), *os.get_exec_path()])
    runpy.run_module("torchwise", run_name="__main__")


if __name__ == "__main__":
    main()
