import numpy as np
import pytest

from veridic.compiled import kernel
from veridic.lanes import ANY_LENGTH, add_and_shift, copy_row, count_above, cut, part


@pytest.mark.parametrize("length", [2, 7, 11, 24])
def test_blocks_of_any_width_agree_with_numpy(length):
    total, gain = np.random.default_rng(length).normal(size=(2, length))
    gain[0] = -np.inf
    expected = total + gain - (total + gain).max()
    padded = np.full(length + 2, 9.0)
    assert add_and_shift(cut(length), total, gain)
    copy_row(cut(length), total, padded[1:-1])
    assert padded.tolist() == [9.0, *expected, 9.0]
    assert count_above(cut(length), total, -1.0) == (expected > -1).sum()


def test_a_gain_that_leaves_nothing_changes_nothing():
    total = np.array([0.0, -np.inf])
    assert not add_and_shift(ANY_LENGTH, total, np.array([-np.inf, 0.0]))
    assert total.tolist() == [0.0, -np.inf]


@kernel
def _sum_of_part(row, low, high):
    return part(row, low, high).sum()


@pytest.mark.parametrize(("low", "high"), [(0, 5), (1, 3), (4, 4)])
def test_a_part_is_the_same_compiled_or_not(low, high):
    row = 2.0 ** np.arange(5)
    assert _sum_of_part(row, low, high) == part(row, low, high).sum() == 2**high - 2**low
