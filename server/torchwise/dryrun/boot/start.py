"""Starts the worker in the user's interpreter, with nothing else of Torchwise on its path.

Old interpreters must get as far as saying that they are too old, so the syntax here is plain.
"""

import gc
import importlib
import importlib.util
import json
import os
import sys

PACKAGE = "torchwise_worker"


def _refusal() -> "tuple[str, str] | None":
    if tuple(sys.version_info) < (3, 9):
        return "too-old", "Python " + sys.version.split()[0]
    try:
        import torch
    except Exception as error:
        return "no-torch", str(error).strip().split("\n")[0][:200]
    if tuple(int(part) for part in torch.__version__.split(".")[:2]) < (2, 2):
        return "too-old", "torch " + torch.__version__
    return None


def main() -> None:
    # The protocol keeps stdout to itself: whatever a library prints goes to stderr.
    channel = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    # And stdin: on Windows, loading a DLL hangs while another thread waits to read from it.
    requests = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    channel.write(b"\n")  # ends whatever a `.pth` file printed
    gc.disable()  # until the worker is warm: loading torch makes many objects and little garbage
    refusal = _refusal()
    if refusal:
        channel.write(json.dumps({"unavailable": refusal[0], "reason": refusal[1]}).encode())
        channel.write(b"\n")
        channel.flush()
        return
    folder = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "worker")
    spec = importlib.util.spec_from_file_location(
        PACKAGE, os.path.join(folder, "__init__.py"), submodule_search_locations=[folder]
    )
    assert spec
    sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
    editable_folders = globals()["EDITABLE_FOLDERS"]  # from isolate.py
    importlib.import_module(PACKAGE + ".driver.serve").serve(requests, channel, editable_folders)


if __name__ == "__main__":
    main()
