"""Marks in notebooks and `# %%` files, from the tracebacks of a real kernel."""

import os
import re

import pytest
from lsprotocol import types

from support.kernels import as_text, kernel_outputs, with_the_files_name
from support.marking import CODE, marked, settled, until_marked, write_project

pytestmark = pytest.mark.asyncio(loop_scope="session")

SETUP = "import layers, losses as nn"
# The cells of a notebook. The last one fails, on the line that says `here`.
NOTEBOOKS = {
    "blank lines": ["\n  \n\nx = 1\nlayers.linear()  # here\nx = 2"],
    "time": ["%%time\n\nx = 1\nlayers.linear()  # here\nx = 2"],
    "time after blank lines": ["%%time\nx = 0\nx = 0", "\n%%time\nx = 1\nlayers.linear()  # here"],
    "timeit": ["%%timeit -n1 -r1\nx = 1\nlayers.linear()  # here"],
    "capture": ["%%capture\n\nx = 1\nlayers.linear()  # here"],
    "line magic": ["x = 1\n%time y = layers.linear()  # here"],
    "long shell line": ["!true a \\\n  b\nx = 1\nlayers.linear()  # here"],
    "prompts": [">>> x = 1\n>>> layers.linear()  # here"],
    "indented": ["    x = 1\n    layers.linear()  # here"],
    "defined above": ["\n\ndef go():\n    layers.linear()  # here", "\nx = 1\ngo()"],
    "defined under time": [
        "%%time\ndef fit():\n    layers.linear()  # here",
        "%%time\nx = 1\nfit()",
    ],
    "warning": ["criterion = nn.MSELoss()", "\nx = 1\ncriterion(1, 2)  # here"],
}
SCRIPT = """\
import layers
# %% define

def run():
    layers.linear()

# %%
x = 1

run()
# %%
%%time
x = 1
layers.linear()
"""
# As the extension sends them: with the marker, unless a cell magic follows it.
SENT = re.split(r"(?m)^(?=# %%)", SCRIPT)[1:]


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernel")
    write_project(folder, {"linear": "", "broadcast": ""})
    environment = os.environ | {"PYTHONPATH": str(folder / "site-packages")}
    cells = [SETUP, *(cell for each in NOTEBOOKS.values() for cell in each), *SENT]
    sent = [each.replace("# %%\n%%", "%%") for each in cells]
    texts = map(as_text, kernel_outputs(sent, cwd=folder, env=environment))
    return dict(zip(cells, texts, strict=True))


@pytest.mark.parametrize("name", NOTEBOOKS)
async def test_the_raising_line_is_marked(torchless, outputs, name):
    cells = ["x = 0\nx = 0\nx = 0\nx = 0", *NOTEBOOKS[name]]
    uris = torchless.open_notebook(torchless.folder / "n.ipynb", *cells)
    torchless.run(outputs[cells[-1]], source="notebook", cell=uris[-1])
    (at,) = (index for index, cell in enumerate(cells) if "# here" in cell)
    line = cells[at].partition("# here")[0].count("\n") + 1
    await until_marked(torchless, uris[at], ("loss-broadcast" if name == "warning" else CODE, line))


async def test_a_cell_that_is_edited_while_it_runs(torchless, outputs):
    (cell,) = NOTEBOOKS["time"]
    (uri,) = torchless.open_notebook(torchless.folder / "n.ipynb", cell)
    run = torchless.run(source="notebook", cell=uri, ends=False)
    torchless.type(uri, "x = 1", "y = 0\nx = 1")
    torchless.client.protocol.notify("torchwise/runOutput", {"run": run, "text": outputs[cell]})
    await until_marked(torchless, uri, (CODE, 5))


async def test_only_the_failing_cell_clears_its_mark_also_under_a_new_uri(torchless, outputs):
    path, cells = torchless.folder / "n.ipynb", NOTEBOOKS["defined above"]
    defining, calling = torchless.open_notebook(path, *cells)
    torchless.run(outputs[cells[1]], source="notebook", cell=calling)
    await until_marked(torchless, defining, (CODE, 4))
    torchless.close_all()
    _, defining, calling = torchless.open_notebook(path, "x = 0", *cells)
    torchless.run(source="notebook", cell=defining, exit_code=0)
    await settled(torchless)
    assert marked(torchless, defining) == [(CODE, 4)]
    torchless.run(source="notebook", cell=calling, exit_code=0)
    await until_marked(torchless, defining)


async def test_a_kernel_warns_only_once_so_its_silence_clears_nothing(torchless, outputs):
    cells = NOTEBOOKS["warning"]
    first, second = torchless.open_notebook(torchless.folder / "n.ipynb", *cells)
    torchless.run(outputs[cells[1]], source="notebook", cell=second, exit_code=0)
    await until_marked(torchless, second, ("loss-broadcast", 3))
    torchless.run(source="notebook", cell=second, exit_code=0)
    await settled(torchless)
    assert marked(torchless, second)
    torchless.type(first, "criterion", "y = y[:, None]\ncriterion")
    torchless.run(source="notebook", cell=second, exit_code=0)
    await until_marked(torchless, second)


@pytest.mark.parametrize("ipython", [8, 9])
async def test_the_interactive_window_marks_the_file(torchless, outputs, ipython):
    (script := torchless.folder / "script.py").write_text(SCRIPT)
    uri = torchless.open(script)

    def run(index, number, fails=True):
        text = outputs[SENT[index]] if fails else ""
        line = SCRIPT.partition(SENT[index])[0].count("\n") + 1
        about = {"file": uri, "line": line, "text": SENT[index]}
        torchless.run(
            with_the_files_name(text, script) if ipython == 8 else text,
            exit_code=int(bool(text)),
            source="notebook",
            cell=f"vscode-notebook-cell:/Interactive-1.interactive#W{number}",
            **about,
        )

    for index in range(3):
        run(index, index)
    await torchless.until(lambda: sorted(marked(torchless, uri)) == [(CODE, 5), (CODE, 14)])
    run(1, 3, fails=False)
    await until_marked(torchless, uri, (CODE, 14))


async def test_the_history_in_the_interactive_window_is_not_checked(torchless):
    uri, text = "vscode-notebook-cell:/Interactive-1.interactive#W0", "import torch\n"
    text += "x = torch.autograd.Variable(torch.zeros(3))\n"
    cells = [types.NotebookCell(types.NotebookCellKind.Code, uri)]
    window = types.NotebookDocument("untitled:/Interactive-1.interactive", "interactive", 1, cells)
    items = [types.TextDocumentItem(uri, "python", 1, text)]
    torchless.client.notebook_document_did_open(types.DidOpenNotebookDocumentParams(window, items))
    await torchless.diagnostics(
        torchless.open(torchless.folder / "a.py", text), "deprecated-variable"
    )
    assert not torchless.client.diagnostics.get(uri)
