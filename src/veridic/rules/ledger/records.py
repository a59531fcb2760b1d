"""A record's values as portable data, and their place on an agent's own board.

The values are [CARRIED + 1, m]: the signer's log-likelihoods at each checkpoint that the record carries,
newest first, and then the running maximum of its evidence. A checkpoint before the first is a row of zeros.
"""

from typing import Any, cast

import numpy as np

from veridic.arrays import Floats
from veridic.rules.base import Me
from veridic.rules.ledger import state
from veridic.rules.ledger.checkpoints import CARRIED
from veridic.rules.ledger.state import STORIES, Setup

ROWS = CARRIED + 1

# From Python, these cost less uncompiled than it does to pass them a `Setup`.
_entry_at, _seen = cast(Any, state.entry_at).py_func, cast(Any, state.seen).py_func


def copy_out(setup: Setup, me: Me, member: int, handle: int) -> Floats:
    """The values of the record that `handle` stands for."""
    (checkpoint, story), options = divmod(handle, STORIES), len(setup.prior)
    starts = _entry_at(setup, setup.carried[checkpoint], story, member)
    return me.board[np.append(starts, starts[0] + options)[:, None] + np.arange(options)]


def is_sound(values: Floats) -> bool:
    """Whether records [..., ROWS, m] hold no NaN, and log-likelihoods whose greatest is 0, as honest ones do."""
    tops = values.max(axis=-1)
    return not (tops[..., :-1].any() or np.isnan(tops[..., -1]).any())


def copy_in(setup: Setup, me: Me, member: int, checkpoint: int, values: Floats) -> int:
    """Put a record newer than any held of `member` on the board, and return its handle.

    A value that the agent already keeps stays as it is, whatever the record says.
    """
    options = len(setup.prior)
    for older, likelihood in zip(setup.carried[checkpoint].tolist(), values, strict=False):
        if older and not _seen(setup, me, older)[member]:
            at = _entry_at(setup, older, 0, member)
            me.board[at : at + options] = likelihood
    at = _entry_at(setup, checkpoint, 0, member) + options
    me.board[at : at + options] = values[-1]
    return checkpoint * STORIES
