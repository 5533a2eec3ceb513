"""A size is known only where nothing unknown went into it."""

import operator

import pytest

from torchwise.dryrun.worker.core import dims
from torchwise.dryrun.worker.core.dims import ANY_SIZE, BATCH, HEIGHT, Dim, SampledShape
from torchwise.dryrun.worker.core.values import Unknown


def test_only_known_sizes_equal_a_number_or_surely_differ():
    assert Dim(6) == 6 and {Dim(6)} == {6}
    assert BATCH.size == 6 and BATCH != 6
    assert Dim(6).surely_differs(Dim(7))
    assert not BATCH.surely_differs(Dim(7)) and not BATCH.surely_differs(HEIGHT)


def test_a_size_survives_the_way_through_the_program():
    doubled = Unknown("int", dim=dims.apply(operator.mul, BATCH.as_value(), 2))
    assert Dim.of(doubled) == BATCH + BATCH == BATCH * 2
    assert Dim.of(Dim(3).as_value()) == 3


@pytest.mark.parametrize(
    "dim", [None, Dim(4), Dim(0), Dim.between(0.5, 2), Dim.between(-1, 3), Dim.unknown(1 << 50)]
)
def test_an_unknown_number_is_a_valid_size_and_never_a_known_one(dim):
    size = Dim.of(Unknown("int", dim=dim))
    assert not size.is_known and dims.are_whole(size) and 0 <= size.smallest <= dims.MAX_SAMPLE


@pytest.mark.parametrize(
    ("resized", "deeper", "shown"),
    [
        ((10, 32), None, "[B, 32]"),
        (None, None, "[?, ?]"),  # the rerun failed
        ((10, 32, 1), None, "[?, ?]"),
        ((10, 32), (10, 10, 32), "[…, 32]"),
        ((10, 32), (10, 10, 7), "[…]"),
        ((10, 32), (10, 320), "[B, ?]"),  # a flatten took the hidden dimension in
    ],
)
def test_a_size_is_known_where_all_runs_agree(resized, deeper, shown):
    assert str(SampledShape.from_runs((6, 32), resized, deeper)) == shown


def test_forgetting_keeps_the_program_s_sizes():
    sizes = SampledShape([ANY_SIZE, Dim(0), Dim(5)]).forgetting([0, 1])
    assert str(sizes) == "[N, ?, 5]"
    assert [sizes.dim(axis).size for axis in range(3)] == [ANY_SIZE.size, 0, 5]
