"""One comparison of keys serves the dry run and the reading of a message."""

import pytest

from torchwise.diagnoses.state_dicts import Difference, difference

KEYS = ["features.0.weight", "features.0.bias", "classifier.weight", "classifier.bias"]


def under(prefix):
    return [prefix + key for key in KEYS]


@pytest.mark.parametrize(
    ("missing", "unexpected", "found"),
    [
        (KEYS, under("module."), Difference(saved="module.")),
        (KEYS, under("_orig_mod.module."), Difference(saved="_orig_mod.module.")),
        (KEYS, under("student."), Difference(saved="student.")),
        ([], under("_orig_mod."), Difference(saved="_orig_mod.")),
        (under("module."), KEYS, Difference(built="module.")),
        (under("body."), under("trunk."), Difference(saved="trunk.", built="body.")),
        (KEYS, [key[7:] for key in KEYS], Difference(cut=7)),
        (KEYS, [key[6:] for key in KEYS], Difference(cut=6)),
        (KEYS, ["rnn.weight_ih_l0", "rnn.weight_hh_l0"], Difference()),
        (KEYS, [], Difference()),
    ],
)
def test_difference(missing, unexpected, found):
    assert difference(missing, unexpected) == found
