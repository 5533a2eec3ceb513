"""Starts the server that the extension carries: `python -I -S start.py server`.

The bundled libraries go on this process's `sys.path` only, so no child inherits them, and with
`-I -S` nothing from the workspace or the user's environment can shadow them.
"""

import json
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

LIBRARIES = Path(__file__).resolve().parent / "libs"


def load_parser() -> bool:
    """libcst's native part. Only loading tells whether it suits this processor and C library."""
    for folder in (LIBRARIES / "libcst", LIBRARIES / "libcst" / "other-processor"):
        spec = spec_from_file_location("libcst.native", folder / f"native{EXTENSION_SUFFIXES[0]}")
        try:
            sys.modules[spec.name] = module_from_spec(spec)
        except ImportError:
            continue
        spec.loader.exec_module(sys.modules[spec.name])
        return True
    return False


def describe_interpreter() -> str:
    can_serve = sys.version_info >= (3, 10)
    return json.dumps(
        {"executable": sys.executable, "canServe": can_serve, "canFix": load_parser()}
    )


if __name__ == "__main__":
    if sys.argv[1:] == ["--probe"]:
        print(describe_interpreter())
    else:
        sys.path.insert(0, str(LIBRARIES))
        load_parser()
        from torchwise.cli import main

        sys.exit(main())
