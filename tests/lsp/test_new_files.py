"""An open editor notices a module that did not exist at the last dry run."""

from support.editor_session import Editor
from support.projects import GOOD_MODEL, MODEL, TRAIN, write


async def test_a_package_that_replaces_a_module_is_followed(tmp_path):
    script = TRAIN + "torch.ones(2, 3) @ torch.ones(2, 3)\n"
    editor = Editor(write(tmp_path, {"model.py": GOOD_MODEL, "train.py": script}), "utf-16")
    try:
        await editor.start()
        uri = editor.open(tmp_path / "train.py")
        await editor.diagnostics(uri, "matmul-size")
        editor.written(write(tmp_path, {"model/__init__.py": MODEL}) / "model")
        await editor.diagnostics((tmp_path / "model/__init__.py").as_uri(), "linear-input-size")
    finally:
        await editor.stop()
