"""A few doubles in vector registers. Over so few, a compiled loop costs several times its arithmetic.

A row is cut into equal blocks. Their width must be known when compiling, so a `Cut` holds it as the length
of a tuple. `load` gives a block as one value, which takes +, - and * with another or with a number.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.extending import intrinsic, lower_builtin, models, overload, register_model, type_callable

from veridic.arrays import Floats
from veridic.compiled import inlined

WIDEST = 8


class Cut(NamedTuple):
    lanes: tuple[int, ...]
    """As long as a block. Its values mean nothing."""
    several: tuple[int, ...]
    """Empty if one block is the whole row, which lets the compiler drop the loop over blocks."""


ANY_LENGTH = Cut((0,), (0,))
"""One number at a time, which needs no compiling for each length."""


def cut(length: int) -> Cut:
    """The widest blocks that divide a row of this length."""
    width = max(width for width in range(1, WIDEST + 1) if length % width == 0)
    return Cut((0,) * width, (0,) * (width < length))


class _Block(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Block({width})")


@register_model(_Block)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, block: _Block) -> None:
        super().__init__(manager, block, ir.VectorType(ir.DoubleType(), block.width))


def _pack(builder: Any, numbers: list[Any]) -> Any:
    packed = ir.VectorType(ir.DoubleType(), len(numbers))(ir.Undefined)
    for lane, number in enumerate(numbers):
        packed = builder.insert_element(packed, number, ir.IntType(32)(lane))
    return packed


def _places(context: Any, builder: Any, kind: Any, row: Any, block: Any, width: int) -> list[Any]:
    array, first = context.make_array(kind)(context, builder, row), builder.mul(block, block.type(width))
    indices = [builder.add(first, block.type(lane)) for lane in range(width)]
    return [cgutils.get_item_pointer(context, builder, kind, array, [index]) for index in indices]


@intrinsic
def _zeros(_typing: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return ir.VectorType(ir.DoubleType(), len(lanes))(None)

    return _Block(len(lanes))(lanes), generate


@intrinsic
def _load(_typing: Any, lanes: Any, row: Any, block: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        places = _places(context, builder, row, values[1], values[2], len(lanes))
        return _pack(builder, [builder.load(place) for place in places])

    return _Block(len(lanes))(lanes, row, types.intp), generate


@intrinsic
def _store(_typing: Any, value: Any, row: Any, block: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = _places(context, builder, row, values[1], values[2], value.width)[0]
        builder.store(values[0], builder.bitcast(first, values[0].type.as_pointer()), align=8)
        return context.get_dummy_value()

    return (types.none(value, row, types.intp), generate) if row.layout == "C" else None


@intrinsic
def _greatest(_typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [values[0].type])
        name = f"llvm.vector.reduce.fmax.v{value.width}f64"
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, name), values, fastmath=["nnan"]
        )

    return types.float64(value), generate


@intrinsic
def _count_above(_typing: Any, value: Any, floor: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        above = builder.fcmp_ordered(">", values[0], _pack(builder, [values[1]] * value.width))
        return builder.ctpop(builder.zext(builder.bitcast(above, ir.IntType(value.width)), ir.IntType(64)))

    return types.int64(value, types.float64), generate


def _define(operation: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_typing: Any, left: Any, right: Any) -> Any:
        result = left if isinstance(left, _Block) else right

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            each = zip((left, right), values, strict=True)
            blocks = [
                value if kind == result else _pack(builder, [value] * result.width) for kind, value in each
            ]
            return getattr(builder, instruction)(*blocks)

        return result(left, right), generate

    @overload(operation, strict=False)
    def choose(left: Any, right: Any) -> Any:
        others = {left, right} - {types.float64}
        if len(others) == 1 and isinstance(others.pop(), _Block):
            return lambda left, right: apply(left, right)
        return None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")


@inlined
def blocks(cut: Cut, row: Floats) -> int:
    return len(row) // len(cut.lanes) if len(cut.several) else 1


@inlined
def zeros(cut: Cut) -> Any:
    return _zeros(cut.lanes)


@inlined
def load(cut: Cut, row: Floats, block: int) -> Any:
    return _load(cut.lanes, row, block)


@inlined
def store(value: Any, row: Floats, block: int) -> None:
    _store(value, row, block)


@inlined
def add_and_shift(cut: Cut, total: Floats, gain: Floats) -> bool:
    """Add `gain`, and shift the greatest entry to 0. If all would be -inf, change nothing and return False."""
    top = -math.inf
    for block in range(blocks(cut, total)):
        top = max(top, _greatest(load(cut, total, block) + load(cut, gain, block)))
    if top == -math.inf:
        return False
    for block in range(blocks(cut, total)):
        store(load(cut, total, block) + load(cut, gain, block) - top, total, block)
    return True


@inlined
def count_above(cut: Cut, row: Floats, floor: float) -> int:
    count = 0
    for block in range(blocks(cut, row)):
        count += _count_above(load(cut, row, block), floor)
    return count


@inlined
def copy_row(cut: Cut, source: Floats, target: Floats) -> None:
    for block in range(blocks(cut, source)):
        store(load(cut, source, block), target, block)


def part(row: Any, low: int, high: int) -> Any:
    """`row[low:high]`. Compiled, it does not look at the bounds, which costs more than a short sum over it."""
    return row[low:high]


@type_callable(part)
def _type_part(context: Any) -> Any:
    return lambda row, low, high: row if row.ndim == 1 and row.layout == "C" else None


@lower_builtin(part, types.Array, types.Integer, types.Integer)
def _lower_part(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    low, high = (context.cast(builder, values[at], signature.args[at], types.intp) for at in (1, 2))
    piece = context.make_array(signature.return_type)(context, builder, values[0])
    piece.data = builder.gep(piece.data, [low])
    piece.nitems = builder.sub(high, low)
    piece.shape = cgutils.pack_array(builder, [piece.nitems])
    return impl_ret_borrowed(context, builder, signature.return_type, piece._getvalue())
