"""`python -S isolate.py SCRIPT [ARGS]` runs a script that can import only what is installed.

An editable install makes a project importable, through a path, a finder or a link. Its
`sitecustomize.py`, or a `dill` that torch looks for, would then run; some finders even rebuild it.
So this does what `-S` put off, without those three. The script gets the hidden paths as
`EDITABLE_FOLDERS`. It runs on any Python from 3.6, and imports only what `site` does.
"""

import os
import site
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
TORCH_PACKAGES = ("torch", "torchgen", "functorch")

PathFinder: "Any" = sys.meta_path[-1]
standard_folders: "list[str]" = []
editable_folders: "list[str]" = []
editable_finders: "list[Any]" = []


def names_in(folder: str) -> "list[str]":
    try:
        return os.listdir(folder)
    except OSError:
        return []


def is_installed(folder: str) -> bool:
    if folder in standard_folders or LIBRARY_FOLDERS & set(folder.lower().split(os.sep)):
        return True
    return any(name.endswith(".dist-info") for name in names_in(folder))  # `pip install --target`


class InstalledFinder(PathFinder):
    @classmethod
    def find_spec(cls, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if path is not None:
            return PathFinder.find_spec(name, path, target)
        spec = PathFinder.find_spec(name, list(filter(is_installed, sys.path)), target)
        if spec and spec.origin:
            entry = os.path.dirname(spec.origin) if spec.submodule_search_locations else spec.origin
            is_link = os.path.islink(entry) and os.path.dirname(entry) not in standard_folders
            if is_link and not is_installed(os.path.dirname(os.path.realpath(entry))):
                return None
        return spec


class EditableTorchFinder:
    """For a torch that was built from source, the one editable install that must load."""

    @staticmethod
    def find_spec(name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name.partition(".")[0] not in TORCH_PACKAGES:
            return None
        specs = (finder.find_spec(name, path, target) for finder in editable_finders)
        found = next(filter(None, specs), None)
        return found or PathFinder.find_spec(name, path or editable_folders, target)


class Closed(list):
    """Sets aside the finders that `.pth` files add."""

    def append(self, finder: "Any") -> None:
        editable_finders.append(finder)

    def insert(self, index: "Any", finder: "Any") -> None:
        editable_finders.append(finder)


def set_up() -> None:
    sys.path[:] = [each for each in sys.path if each != os.path.dirname(__file__)]
    standard_folders.extend(map(os.path.abspath, sys.path))
    finders: list[Any] = [*sys.meta_path[:-1], InstalledFinder]
    sys.meta_path = Closed(finders)
    site.main()
    sys.meta_path = finders
    hidden = [each for each in sys.path if not is_installed(each)]
    sys.path[:] = [each for each in sys.path if each not in hidden]
    editable_folders.extend(filter(os.path.isdir, hidden))
    if editable_folders or any("editable" in repr(each) for each in editable_finders):
        os.environ["TORCH_DEVICE_BACKEND_AUTOLOAD"] = "0"  # torch raises for a hidden plug-in
    spec = InstalledFinder.find_spec("torch")
    if not (spec and spec.origin):
        names = (name for folder in sys.path for name in names_in(folder))
        if any(name.startswith(("torch-", "torch.egg-link")) for name in names):
            sys.meta_path.insert(0, EditableTorchFinder)


def main() -> None:
    set_up()
    del sys.argv[0]
    with open(sys.argv[0], "rb") as file:
        code = compile(file.read(), sys.argv[0], "exec")
    given = {"__name__": "__main__", "__file__": sys.argv[0], "EDITABLE_FOLDERS": editable_folders}
    exec(code, given)


if __name__ == "__main__":
    main()
