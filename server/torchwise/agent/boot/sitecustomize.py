"""Loads Torchwise's agent, then the `sitecustomize` that this one hides.

Every Python that the program starts runs this, so its syntax suits old ones too.
"""

import os
import sys

BOOT_FOLDER = os.path.dirname(os.path.abspath(__file__))
AGENT = "_torchwise_agent"
OLDEST_PYTHON = (3, 8)  # the last one for Windows 7


def renamed(code, file):  # type: (Any, str) -> Any
    parts = (renamed(x, file) if isinstance(x, type(code)) else x for x in code.co_consts)
    return code.replace(co_filename=file, co_consts=tuple(parts))


def load_agent():  # type: () -> Any
    """By its path and under a name of its own, so that nothing else of ours can be imported."""
    if AGENT in sys.modules:
        return sys.modules[AGENT]
    machinery = sys.modules["_frozen_importlib_external"]  # `importlib` is not imported yet

    class Loader(machinery.SourceFileLoader):  # type: ignore[name-defined]
        def exec_module(self, module):  # type: (Any) -> None
            # The program may replace `open`, and debugpy neither enters nor shows frozen code.
            module.__builtins__ = dict(vars(sys.modules["builtins"]))
            code = renamed(self.get_code(self.name), "<frozen " + self.name + ">")
            exec(code, vars(module))

    folder = os.path.dirname(BOOT_FOLDER)
    sys.path_importer_cache[folder] = machinery.FileFinder(folder, (Loader, [".py"]))
    start = os.path.join(folder, "__init__.py")
    spec = machinery.spec_from_file_location(AGENT, start, loader=Loader(AGENT, start))
    sys.modules[AGENT] = sys.modules["_frozen_importlib"].module_from_spec(spec)
    had_future = "__future__" in sys.modules
    spec.loader.exec_module(sys.modules[AGENT])
    if not had_future:
        del sys.modules["__future__"]
    return sys.modules[AGENT]


def step_aside():  # type: () -> None
    here = os.path.normcase(BOOT_FOLDER)
    sys.path[:] = [each for each in sys.path if os.path.normcase(os.path.abspath(each)) != here]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if getattr(error, "name", __name__) != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any  # noqa: F401

if __name__ == "sitecustomize":
    try:
        if sys.version_info >= OLDEST_PYTHON and AGENT not in sys.modules:
            load_agent().install()
    except Exception:
        if os.environ.get("TORCHWISE_DEBUG"):
            raise
    step_aside()
