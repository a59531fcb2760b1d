import itertools

import numpy as np
import pytest

from veridic.errors import InputError
from veridic.hypotheses import Compromised, Named
from veridic.noise import branch

KEYS = branch(np.uint64([1]), np.arange(4000))[0]


@pytest.mark.parametrize("factored", [False, True])
def test_every_set_survives_encoding_and_naming(factored):
    space = Compromised(["a", "b", "c"], factored)
    for members in itertools.product([False, True], repeat=3):
        name = space.name(space.encode(np.array(members)))
        assert name == ("+".join(itertools.compress("abc", members)) or "none")
        assert tuple(space.members(space.parse(name))) == members
    assert space.name(space.parse(" C, a ")) == "a+c"


@pytest.mark.parametrize("factored", [False, True])
def test_a_false_set_is_any_but_the_truth(factored):
    space = Compromised(["a", "b", "c"], factored)
    drawn = space.draw_false(KEYS[:200], np.tile(space.parse("b"), (200, 1)))
    assert set(map(space.name, drawn)) == {"none", "a", "c", "a+b", "a+c", "b+c", "a+b+c"}


def test_too_many_open_sets_become_one_pattern():
    space, allowed = Compromised([f"u{index}" for index in range(15)], True), np.ones((15, 2), bool)
    allowed[:2] = [[False, True], [True, False]]
    assert space.names(allowed) == ["u0+" + "+".join(f"u{index}?" for index in range(2, 15))]
    allowed[3:, 1] = False
    assert space.names(allowed) == ["u0", "u0+u2"]


@pytest.mark.parametrize("name", ["None", "a+b", "a,b"])
def test_a_name_that_reads_as_a_set_is_refused(name):
    with pytest.raises(InputError, match="rename the agent"):
        Compromised([name, "c"], True)


def test_named_hypotheses_are_drawn_from_the_prior():
    space = Named(["x", "y", "z"], np.array([0.6, 0.3, 0.1]))
    truth = space.draw(KEYS)
    assert np.bincount(truth[:, 0]) / len(KEYS) == pytest.approx([0.6, 0.3, 0.1], abs=0.03)
    assert (space.draw_false(KEYS, truth) != truth).all()
