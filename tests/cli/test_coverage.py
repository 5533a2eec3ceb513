"""Each model and training loop says how far it was checked, and where its sizes were lost."""

import textwrap

import pytest

from support.projects import notebook

NET = """\
import torch
from torch import nn
class Net(nn.Module):
    def __init__(self, width=4):
        super().__init__()
        self.fc = nn.Linear(width, 2)
    def forward(self, x):
        return self.fc(x)
"""
TRAIN = """\
import argparse, pickle, torch, mystery
from net import Net
{}
optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
for epoch in range(3):
    for step in range(5):
        optimizer.zero_grad()
        net(x).sum().backward()
        optimizer.step()
"""
KNOWN = "net, x = Net(), torch.rand(3, 4)"


def entries(done):
    return [
        (each["kind"], each["path"], each["line"], each["status"], each["lost_at"])
        for each in done.json["coverage"]
    ]


def test_known_sizes_are_checked(check, torchwise):
    done = check("--strict", files={"net.py": NET, "train.py": TRAIN.format(KNOWN)})
    assert done.status == 0
    assert entries(done) == [
        ("model", "net.py", 3, "checked", None),
        ("training", "train.py", 5, "checked", None),
    ]
    assert "nothing found.\nModels and training loops: 2 checked, 0" in torchwise("check").out


@pytest.mark.parametrize(
    ("setup", "said"),
    [
        ("net, x = Net(), mystery.load()", "`mystery.load` is not followed"),
        ("net, x = Net(), torch.rand(mystery.count(), 4)", "`mystery.count` is not followed"),
        ("net, x = Net(mystery.width()), torch.rand(3, 4)", "`mystery.width` is not followed"),
        ("net, x = Net(), torch.rand(9, 4); x = x[x[:, 0] > 0.5]", "depends on the data"),
        (
            "p = argparse.ArgumentParser(); p.add_argument('--rows', type=int, required=True); "
            "net, x = Net(), torch.rand(p.parse_args().rows, 4)",
            "`--rows` is not given. Give it after `--`",
        ),
    ],
)
def test_a_guessed_size_is_partly_checked_and_names_its_line(check, torchwise, setup, said):
    done = check("--strict", files={"net.py": NET, "train.py": TRAIN.format(setup)})
    lost = {"path": "train.py", "line": 3}
    assert (done.status, [each[3:] for each in entries(done)]) == (0, [("partly", lost)] * 2)
    text = torchwise("check").out
    assert "nothing found" not in text and "at train.py:3" in text and said in text
    assert torchwise("shapes", "--format=json", "net.py").json["models"][0]["checked"] is False


def test_a_model_that_no_script_calls_is_partly_checked(check):
    (model,) = check(files={"net.py": NET}).json["coverage"]
    assert model["status"] == "partly" and "A script that calls it" in model["message"]


def test_a_layer_that_never_ran_is_named(check):
    net = NET.replace("2)\n", "2)\n        self.spare = nn.Linear(9, 9)\n")
    model = check("net.py", files={"net.py": net, "train.py": TRAIN.format(KNOWN)}).json["coverage"]
    assert [(each["status"], each["lost_at"]["line"]) for each in model] == [("partly", 7)]


def test_the_script_that_got_furthest_counts(check):
    blind = TRAIN.format("net, x = Net(), mystery.load()")
    files = {"net.py": NET, "train.py": blind, "try.py": TRAIN.format(KNOWN)}
    assert check("net.py", files=files).json["coverage"][0]["message"] == "Checked through try.py"


@pytest.mark.parametrize(
    "source",
    [
        "def fit(loss):\n    for _ in range(3):\n        loss.backward()",
        "from mystery import Trainer\ntrainer = Trainer(torch.ones(1))\ntrainer.train()",
        "def build():\n    class Inner(torch.nn.Module):\n        def forward(self, x):\n"
        "            return x",
    ],
)
def test_strict_fails_on_what_was_never_reached(check, torchwise, source):
    done = check(files={"main.py": "import torch\n" + source})
    assert (done.status, [each[3] for each in entries(done)]) == (0, ["unchecked"])
    assert check("--strict").status == 1
    assert "nothing found" not in torchwise("check").out


def test_the_rules_alone_check_no_model(check):
    done = check("--no-dry-run", files={"net.py": NET, "train.py": TRAIN.format(KNOWN)})
    assert (done.status, [each[3] for each in entries(done)]) == (0, ["unchecked"] * 2)


def test_an_error_leaves_the_loop_partly_checked(check):
    done = check(files={"net.py": NET, "train.py": TRAIN.format(KNOWN.replace("4", "5"))})
    assert entries(done)[1][3:] == ("partly", {"path": "net.py", "line": 8})


def test_what_is_no_model_has_no_entry(check):
    source = """
        import torch
        class Twice(torch.autograd.Function):
            @staticmethod
            def forward(context, x):
                return x * 2
        class Base(torch.nn.Module):
            def forward(self, x):
                raise NotImplementedError
        Base().train()
        """
    assert check("--strict", files={"main.py": textwrap.dedent(source)}).json["coverage"] == []


def test_a_notebook_names_its_cell(check):
    book = notebook(NET, "import mystery\nx = mystery.load()", "Net()(x)")
    (model,) = check(files={"n.ipynb": book}).json["coverage"]
    assert (model["cell"], model["lost_at"]) == (1, {"path": "n.ipynb", "cell": 2, "line": 2})
    assert "n.ipynb:cell 2:2" in model["message"]
