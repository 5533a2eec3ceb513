"""Prints the versions of Python and its torch, without loading torch. For any Python from 3.6."""

import importlib.util
import json
import os
import re
import sys


def torch_version() -> "str | None":
    spec = importlib.util.find_spec("torch")
    if not (spec and spec.origin and os.path.isfile(spec.origin)):
        return None
    try:
        with open(os.path.join(os.path.dirname(spec.origin), "version.py")) as file:
            found = re.search("(?m)^__version__[^=]*= *.([0-9][0-9A-Za-z.+_-]*)", file.read())
    except OSError:
        return ""
    return found[1] if found else ""


if __name__ == "__main__":
    folders = [each for each in sys.path if each.endswith("-packages") and os.path.isdir(each)]
    stamp = [sys.version, [[each, os.stat(each).st_mtime] for each in folders]]
    print("\n" + json.dumps([torch_version(), "{}.{}".format(*sys.version_info), stamp]))
