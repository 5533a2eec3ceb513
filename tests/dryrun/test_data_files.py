import json
import os
import pickle
import random
import zipfile

import pytest

from torchwise.dryrun.datafiles import answer

SAVE = """
model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4))
saved = {
    "model": model.state_dict(),
    "epoch": 3,
    "more": {0: nn.Parameter(torch.zeros(2, 5).half()), "notes": [1.5, b"x", {1}, np.zeros(2)]},
}
torch.save(saved, "zip.pt")
torch.save(saved, "protocol-4.pt", pickle_protocol=4)
torch.save(saved, "legacy.pt", _use_new_zipfile_serialization=False)
torch.save(model, "whole.pt")
"""


def plain(outline):
    if outline and "entries" in outline:
        return {key: plain(each) for key, each in outline["entries"]}
    return outline and (outline["dtype"], outline["shape"])


@pytest.fixture
def saved(project):
    project.write(SAVE)
    assert not project.real.error(project.main)
    return project.folder


def in_zip(path, pickled):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("archive/data.pkl", pickled)
    return str(path)


def test_torch_formats(saved):
    for name in ("zip.pt", "protocol-4.pt", "legacy.pt"):
        found = plain(answer("checkpoint", str(saved / name))["value"])
        assert found["model"]["0.weight"] == ("float32", [4, 3])
        assert found["model"]["1.num_batches_tracked"] == ("int64", [])
        assert len(found["model"]) == 7
        assert found["more"] == {0: ("float16", [2, 5]), "notes": None}
    assert answer("checkpoint", str(saved / "whole.pt")) == {}


def test_real_checkpoint_is_compared_with_the_model(saved, expect):
    expect("""
        saved = torch.load("legacy.pt", weights_only=False)
        nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4)).load_state_dict(saved["model"])
        wider = nn.Sequential(nn.Linear(5, 4), nn.BatchNorm1d(4))
        wider.load_state_dict(saved["model"])  # error: state-dict-size
    """)


def test_safetensors(tmp_path):
    weight = {"dtype": "BF16", "shape": [2, 3], "data_offsets": [0, 12]}
    header = json.dumps({"__metadata__": {"format": "pt"}, "weight": weight}).encode()
    path = tmp_path / "model.safetensors"
    path.write_bytes(len(header).to_bytes(8, "little") + header + bytes(12))
    assert plain(answer("checkpoint", str(path))["value"]) == {"weight": ("bfloat16", [2, 3])}


def test_damaged_files_raise_nothing(saved):
    chance = random.Random(0)
    for number in range(300):
        data = bytearray((saved / chance.choice(["zip.pt", "legacy.pt"])).read_bytes())
        data[chance.randrange(1200)] = chance.randrange(256)
        path = saved / f"damaged-{number}.pt"
        path.write_bytes(data)
        assert json.dumps(answer("checkpoint", str(path))).startswith("{")
        path.write_bytes(data[: chance.randrange(600)])
        assert answer("checkpoint", str(path)) == {}
    assert answer("checkpoint", str(saved)) == answer("checkpoint", str(saved / "none.pt")) == {}


def test_nothing_in_a_pickle_runs(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    path = in_zip(tmp_path / "a.pt", pickle.dumps({"part": MakesFolder()}))
    assert plain(answer("checkpoint", path)["value"]) == {"part": None}
    assert not (tmp_path / "made").exists()


def test_shared_dicts_are_bounded(tmp_path):
    value = {}
    for _ in range(8):
        value = dict.fromkeys(range(50), value)
    assert answer("checkpoint", in_zip(tmp_path / "a.pt", pickle.dumps(value))) == {}


def test_yaml():
    text = "a: &a {x: 1}\nb: {<<: *a, y: [2.5, no]}\nnames: {0: cat}\nf: !!python/name:os.getcwd"
    assert answer("yaml", text)["value"] == {
        "a": {"x": 1},
        "b": {"x": 1, "y": [2.5, False]},
        "names": {"$pairs": [[0, "cat"]]},
        "f": {"$unknown": True},
    }


@pytest.mark.parametrize("form", ["[*a{0}, *a{0}]", "{{<<: [*a{0}, *a{0}]}}"])
def test_yaml_aliases_are_bounded(form):
    lines = ["a0: &a0 {x: 1}", *(f"a{n + 1}: &a{n + 1} {form.format(n)}" for n in range(60))]
    assert answer("yaml", "\n".join(lines)) == {"too_large": True}


@pytest.mark.parametrize("text", ["a: [", "&a [*a]", "[" * 5000, "a: !!int x", "a\n---\nb", "\0"])
def test_malformed_yaml(text):
    assert "value" not in answer("yaml", text)
