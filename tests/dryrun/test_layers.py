"""Cycles inside a layer of the worker do not depend on the order of imports."""

from support.dry_running import run_alone

# Lower layers stay loaded, to save time, so their hooks are answered again and again.
IMPORT_EACH = """
    import importlib, pathlib, sys
    from torchwise.dryrun import worker

    def forget(prefix):
        for name in [each for each in sys.modules if each.startswith(prefix)]:
            del sys.modules[name]
        vars(worker).pop(prefix.rpartition(".")[2], None)

    def answer_again(self, function):
        return function

    folder = pathlib.Path(worker.__file__).parent
    for layer in "core interp tensors boundary overlays checks driver".split():
        for path in sorted((folder / layer).rglob("*.py")):
            forget(f"{worker.__name__}.{layer}")
            parts = path.relative_to(folder).with_suffix("").parts
            importlib.import_module(".".join((worker.__name__, *parts)))
        importlib.import_module(f"{worker.__name__}.core.events").Hook.answer = answer_again
        print(layer, "torch" in sys.modules)
"""


def test_each_module_can_be_the_first_of_its_layer(tmp_path):
    outcome = run_alone(IMPORT_EACH, tmp_path)
    assert outcome.returncode == 0, outcome.stderr
    assert outcome.stdout.splitlines()[:3] == ["core False", "interp False", "tensors True"]
