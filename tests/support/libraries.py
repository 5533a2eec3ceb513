"""A second environment that has the real libraries, to compare the dry run's models with."""

import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

# Without their dependencies, one of which is another torch.
PACKAGES = ["einops==0.8.2", "pillow", "timm==1.0.32", "torchvision==0.29.1"]
# torchvision's compiled operators match one build of torch only. Its Python works without them.
WITHOUT_OPERATORS = """\
import sys, types
sys.modules["torchvision._meta_registrations"] = types.ModuleType("_meta_registrations")
"""


def make_environment(folder):
    """Returns its interpreter, which also sees all that this one sees."""
    venv.create(folder, symlinks=sys.platform != "win32")
    places = sysconfig.get_paths("venv", {"base": str(folder), "platbase": str(folder)})
    packages = Path(places["purelib"])
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
    subprocess.run([*install, "--target", str(packages), *PACKAGES], check=True)
    lines = [*site.getsitepackages(), "; ".join(WITHOUT_OPERATORS.splitlines())]
    (packages / "outer.pth").write_text("\n".join(lines) + "\n", "utf-8")
    return str(Path(places["scripts"]) / Path(sys.executable).name)


def make_bare_environment(folder):
    """Returns an interpreter that sees all that this one sees, but for the `libraries` extra."""
    venv.create(folder, symlinks=sys.platform != "win32")
    places = sysconfig.get_paths("venv", {"base": str(folder), "platbase": str(folder)})
    hide = (
        "import sys; sys.modules.update(dict.fromkeys('pandas peft sklearn transformers'.split()))"
    )
    lines = [*site.getsitepackages(), hide]
    (Path(places["purelib"]) / "outer.pth").write_text("\n".join(lines) + "\n", "utf-8")
    return str(Path(places["scripts"]) / Path(sys.executable).name)
