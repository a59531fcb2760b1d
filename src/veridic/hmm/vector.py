"""Arithmetic in vector registers, where Numba's own code would be scalar.

A *tile* is the block of a matrix product that stays in registers. Its shape must be known
when compiling, so it is passed as a nested tuple of that shape, whose values mean nothing.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from veridic.arrays import Floats, Ints
from veridic.compiled import inlined, kernel, kernel_with

Tile = tuple[tuple[int, ...], ...]

# The doubles in one register.
NARROW = 4

# ln 2 in two parts. The first is short, so its product with any exponent is exact.
_LN2_HIGH = 2977044471 / 2**32
_LN2_LOW = 1.9082149292705877e-10
# Adding this rounds to a whole number, and leaves that number in the low bits.
_ROUNDER = 1.5 * 2**52
_EXP = tuple(1 / math.factorial(power) for power in range(2, 14))
_fused = kernel_with(forceinline=True, fastmath={"contract"})


@_fused
def _polynomial(c: tuple[float, ...], x: float) -> float:
    """Twelve terms by Estrin's scheme, whose products do not wait for one another."""
    x2 = x * x
    x4 = x2 * x2
    low = (c[0] + c[1] * x) + (c[2] + c[3] * x) * x2
    middle = (c[4] + c[5] * x) + (c[6] + c[7] * x) * x2
    high = (c[8] + c[9] * x) + (c[10] + c[11] * x) * x2
    return low + (middle + high * x4) * x4


@_fused
def exp(x: float) -> float:
    """eˣ for x <= 0, without a library call, so loops over it vectorise. 0 below -708 and for NaN."""
    rounded = x * (1 / math.log(2)) + _ROUNDER
    twos = rounded - _ROUNDER
    rest = (x - twos * _LN2_HIGH) - twos * _LN2_LOW
    power = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
    value = (1.0 + (rest + rest * rest * _polynomial(_EXP, rest))) * power
    return value if x >= -708.0 else 0.0


class _Emitter:
    """Loads, stores and broadcasts of `width` doubles, as LLVM instructions."""

    def __init__(self, context: Any, builder: Any, width: int) -> None:
        self.context, self.builder, self.width = context, builder, width
        self.type = ir.VectorType(ir.DoubleType(), width)

    def array(self, kind: Any, value: Any) -> tuple[Any, list[Any]]:
        array = self.context.make_array(kind)(self.context, self.builder, value)
        return array.data, cgutils.unpack_tuple(self.builder, array.shape)

    def row_length(self, length: Any) -> Any:
        """A narrow tile spans its whole row. Saying so removes loops that would cost more than their work."""
        return length.type(NARROW) if self.width == NARROW else length

    def at(self, data: Any, row: Any, length: Any, column: Any) -> Any:
        row = length.type(row) if isinstance(row, int) else row
        return self.builder.gep(data, [self.builder.add(self.builder.mul(row, length), column)])

    def load(self, place: Any) -> Any:
        return self.builder.load(self.builder.bitcast(place, self.type.as_pointer()), align=8)

    def store(self, value: Any, place: Any) -> None:
        self.builder.store(value, self.builder.bitcast(place, self.type.as_pointer()), align=8)

    def broadcast(self, value: Any) -> Any:
        first = self.builder.insert_element(self.type(ir.Undefined), value, ir.IntType(32)(0))
        return self.builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), self.width)(None))


@intrinsic
def _weigh(_typing: Any, tile: Any, laws: Any, lane: Any, table: Any, row: Any, out: Any) -> Any:
    """out[lane] = laws[lane] * table[row]."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        emit = _Emitter(context, builder, len(tile[0]))
        (left, (_, length)), (right, _), (target, _) = (
            emit.array(signature.args[index], values[index]) for index in (1, 3, 5)
        )
        length = emit.row_length(length)
        panels = builder.udiv(length, length.type(emit.width))
        with cgutils.for_range(builder, panels) as panel:
            column = builder.mul(panel.index, length.type(emit.width))
            law = emit.load(emit.at(left, values[2], length, column))
            likelihood = emit.load(emit.at(right, values[4], length, column))
            emit.store(builder.fmul(law, likelihood), emit.at(target, values[2], length, column))
        return context.get_dummy_value()

    return types.none(tile, laws, types.intp, table, types.intp, out), generate


@intrinsic
def _multiply(_typing: Any, tile: Any, laws: Any, panels: Any, floor: Any, out: Any) -> Any:
    """out = laws @ the matrix in `panels`. True if every entry reaches `floor`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        emit = _Emitter(context, builder, len(tile[0]))
        (left, (_, length)), (right, (_, states, _)), (target, _) = (
            emit.array(signature.args[index], values[index]) for index in (1, 2, 4)
        )
        width, zero, length = length.type(emit.width), length.type(0), emit.row_length(length)
        count = builder.udiv(length, width)
        sums = [cgutils.alloca_once(builder, emit.type) for _ in tile]
        least = cgutils.alloca_once_value(builder, emit.type([1.0] * emit.width))
        with cgutils.for_range(builder, count) as panel:
            for total in sums:
                builder.store(emit.type(None), total)
            with cgutils.for_range(builder, states) as state:
                row = builder.add(builder.mul(panel.index, states), state.index)
                entries = emit.load(emit.at(right, row, width, zero))
                for lane, total in enumerate(sums):
                    weight = emit.broadcast(builder.load(emit.at(left, lane, length, state.index)))
                    term = builder.fmul(weight, entries, flags=["contract"])
                    builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
            for lane, total in enumerate(sums):
                value, lowest = builder.load(total), builder.load(least)
                emit.store(value, emit.at(target, lane, length, builder.mul(panel.index, width)))
                builder.store(builder.select(builder.fcmp_ordered("<", value, lowest), value, lowest), least)
        short = builder.fcmp_ordered("<", builder.load(least), emit.broadcast(values[3]))
        mask = ir.IntType(emit.width)
        return builder.icmp_unsigned("==", builder.bitcast(short, mask), mask(0))

    return types.boolean(tile, laws, panels, types.float64, out), generate


@inlined
def zero_or_above(law: Floats, floor: float) -> bool:
    """Whether some entries reach `floor`, and all the others are 0."""
    above = zeros = 0
    for state in range(len(law)):
        above += law[state] >= floor
        zeros += law[state] == 0
    return above > 0 and above + zeros == len(law)


@kernel
def propagate(
    tile: Tile,
    panels: Floats,
    table: Floats,
    rows: Ints,
    cursors: Ints,
    steps: int,
    floor: float,
    true_zeros: bool,
    work: Floats,
) -> int:
    """Repeat law ← (law ∘ table[row]) @ matrix in every lane; return how many steps were made.

    It stops before a step that would leave any entry below `floor`, other than `true_zeros`.

    panels: [P, S, width], the matrix from `as_panels`.
    table: [K, P width]. At step t a lane uses its row rows[cursors[lane] + t].
    work: [3, lanes, P width]. The laws come and go in work[0].
    """
    current, following, weighted = work[0], work[1], work[2]
    made = 0
    while made < steps:
        for lane in range(len(tile)):
            _weigh(tile, current, lane, table, rows[np.uint64(cursors[lane] + made)], weighted)
        if not _multiply(tile, weighted, panels, floor, following):
            safe = true_zeros
            for lane in range(len(tile)):
                safe = safe and zero_or_above(following[lane], floor)
            if not safe:
                break
        current, following = following, current
        made += 1
    if made % 2:
        for lane in range(len(tile)):
            for state in range(panels.shape[1]):
                following[lane, state] = current[lane, state]
    return made


def aligned_zeros(*shape: int) -> Floats:
    """Zeros that start on a cache line, since a load across two lines costs double."""
    size = math.prod(shape)
    buffer = np.zeros(size + 7)
    return buffer[-buffer.ctypes.data // 8 % 8 :][:size].reshape(shape)


def as_panels(matrix: Floats, width: int, padded: int) -> Floats:
    """[P, S, width] of a square matrix. Padding repeats the last column, so it sets no new minimum."""
    states = len(matrix)
    panels = aligned_zeros(padded // width, states, width)
    columns = np.minimum(np.arange(padded), states - 1)
    panels[:] = matrix[:, columns].reshape(states, -1, width).swapaxes(0, 1)
    return panels
