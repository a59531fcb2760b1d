"""Reading the agents' names out of a file of links."""

from typing import TYPE_CHECKING

import numpy as np

from veridic.arrays import Ints
from veridic.context import Context
from veridic.errors import InputError, unknown
from veridic.tables.symbols import match_symbol

if TYPE_CHECKING:
    from veridic.tables import Batch


def agent_column(rows: "Batch", column: str, context: Context) -> Ints:
    """The index of the agent that each row names."""
    text, names = rows.texts[column], list(context.agents)
    for row in np.flatnonzero(text.codes < 0)[:1]:
        raise InputError(f"{rows.place(row, column)}: the agent's name is missing")
    indices = []
    for code, label in enumerate(text.labels):
        index = context.agents[label] if label in context.agents else match_symbol(label, names)
        if index is None:
            place = rows.place(int(np.argmax(text.codes == code)), column)
            raise InputError(f"{place}: {unknown('agent', label, names)}")
        indices.append(index)
    return np.array(indices, np.int64)[text.codes]
