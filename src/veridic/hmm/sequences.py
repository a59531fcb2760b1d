"""Users' sequences, in any of their usual shapes, as one checked array."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from veridic.arrays import Bools, Ints
from veridic.errors import InputError, at


@dataclass(frozen=True)
class Sequences:
    """Sequence i is readings[bounds[i] : bounds[i + 1]], one row per step."""

    readings: NDArray[Any]
    bounds: Ints

    def symbols(self, count: int) -> Ints:
        """The readings as integers below `count`, with `count` itself where one is missing."""
        values = self.readings.reshape(-1)
        if values.dtype.kind != "f":
            symbols = np.ascontiguousarray(values, dtype=np.int64)
            # Seen as unsigned a negative number is huge, so one pass checks both ends.
            if symbols.view(np.uint64).max(initial=0) < count:
                return symbols
        self._refuse(self._not_counts() | (self.readings >= count), f"a symbol from 0 to {count - 1}")
        return np.where(np.isnan(values), count, values).astype(np.int64)

    def require(self, *, counts: bool) -> None:
        """Refuse infinite readings and, if they must be `counts`, negative or fractional ones."""
        self._refuse(np.isinf(self.readings), "finite")
        if counts:
            self._refuse(self._not_counts(), "a count")

    def _not_counts(self) -> Bools:
        return (self.readings < 0) | (self.readings > np.floor(self.readings))

    def _refuse(self, bad: Bools, wanted: str) -> None:
        if bad.any():
            row, column = np.unravel_index(bad.argmax(), bad.shape)
            sequence = np.searchsorted(self.bounds, row, side="right") - 1
            raise InputError(
                f"sequence {sequence}, reading {row - self.bounds[sequence]} (counting from 0): "
                f"{self.readings[row, column]} is not {wanted}; a missing reading is NaN or None"
            )


def gather(sequences: Any, columns: int, lengths: ArrayLike | None) -> Sequences:
    """Join one sequence, a batch or a list of sequences, whose readings have `columns` numbers."""
    if _lists_sequences(sequences, columns):
        parts = []
        for index, sequence in enumerate(sequences):
            with at(f"sequence {index}"):
                parts.append(_as_steps(_as_array(sequence), columns))
        readings, sizes = np.concatenate(parts), np.array([len(part) for part in parts])
    else:
        array = _as_array(sequences)
        if columns == 1 and array.ndim == 2 and array.shape[1] != 1:
            array = array[..., None]
        if array.ndim == 3 and array.shape[2] == columns:
            readings, sizes = array.reshape(-1, columns), np.full(len(array), array.shape[1])
        else:
            readings = _as_steps(array, columns)
            sizes = np.array([len(readings)])
    if lengths is not None:
        if len(sizes) != 1:
            raise InputError(f"lengths cuts one sequence, but there are {len(sizes)}")
        with at("lengths"):
            sizes = _as_array(lengths)
        if sizes.ndim != 1 or (sizes < 0).any() or (sizes != np.floor(sizes)).any():
            raise InputError("lengths must be a list of whole numbers, none negative")
        if sizes.sum() != len(readings):
            raise InputError(f"lengths add up to {sizes.sum()}, but there are {len(readings)} readings")
    return Sequences(readings, np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)]))


def _lists_sequences(value: Any, columns: int) -> bool:
    """Whether `value` is a list of sequences, as opposed to a list of readings."""
    if isinstance(value, list | tuple):
        if not value:
            return False
    elif not (getattr(value, "dtype", None) == np.dtype(object) and np.ndim(value) == 1 and len(value)):
        return False
    with at("sequence 0"):
        first = _as_array(next(iter(value)))
    if first.ndim != 1 or not first.size:
        return first.ndim > 0
    return columns == 1 and any(hasattr(item, "__len__") and len(item) != 1 for item in value)


def _as_array(values: Any) -> NDArray[Any]:
    try:
        if isinstance(values, np.ma.MaskedArray):
            return np.ma.filled(values.astype(np.float64), np.nan)
        array = np.asarray(values)
        if array.dtype.kind in "iuf":
            return array
        if array.dtype.kind in "bO":
            return array.astype(np.float64)
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError("expected numbers, in rows of equal length, with NaN or None where one is missing")


def _as_steps(array: NDArray[Any], columns: int) -> NDArray[Any]:
    if array.ndim == 1 and (columns == 1 or not array.size):
        return array.reshape(-1, columns)
    if array.shape[1:] != (columns,):
        shape = "[steps] or [steps, 1]" if columns == 1 else f"[steps, {columns}]"
        raise InputError(f"these models read sequences of the shape {shape}, not {list(array.shape)}")
    return array
