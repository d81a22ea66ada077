"""The vector operations that the stream's loop needs beyond those of ``lanes``."""

from typing import Any

from llvmlite import ir
from numba import types

from hscore_fast.kernels.lanes import Lanes, _address, _call, _emitting, intrinsic
from hscore_fast.kernels.stream_plan import DOUBLES, SINGLES


def _pointer_maker(dtype: Any) -> Any:
    def pointer_at(_: Any, address: Any, offset: Any) -> Any:
        """A pointer to the value number ``offset`` of the array at ``address``."""

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            start = builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))
            return builder.gep(start, [arguments[1]])

        return types.CPointer(dtype)(types.int64, types.intp), emit

    return intrinsic(pointer_at)


def _zero_maker(dtype: Any, count: int) -> Any:
    lanes = Lanes(dtype, count)
    return intrinsic(lambda _: (lanes(), lambda context, *_: context.get_value_type(lanes)(None)))


singles, doubles = _pointer_maker(types.float32), _pointer_maker(types.float64)
integers, shorts = _pointer_maker(types.int64), _pointer_maker(types.uint16)
zero_singles, zero_doubles = _zero_maker(types.float32, SINGLES), _zero_maker(types.float64, DOUBLES)


@intrinsic
def add_product(_: Any, total: Any, left: Any, right: Any) -> Any:
    return _emitting(total(total, left, right), lambda builder, t, a, b: _call(builder, "fmuladd", a, b, t))


@intrinsic
def minus(_: Any, left: Any, right: Any) -> Any:
    return _emitting(left(left, right), lambda builder, a, b: builder.fsub(a, b))


@intrinsic
def at_most(_: Any, values: Any, ceiling: Any) -> Any:
    def emit(builder: Any, values: Any, ceiling: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", ceiling, values), ceiling, values)

    return _emitting(values(values, ceiling), emit)


@intrinsic
def store_as_singles(_: Any, values: Any, pointer: Any, offset: Any) -> Any:
    def emit(builder: Any, values: Any, pointer: Any, offset: Any) -> None:
        kind = ir.VectorType(ir.FloatType(), values.type.count)
        builder.store(builder.fptrunc(values, kind), _address(builder, pointer, offset, kind), align=4)

    return _emitting(types.void(values, pointer, types.intp), emit)


@intrinsic
def gathered(_: Any, like: Any, pointer: Any, positions: Any) -> Any:
    """``pointer[positions[lane]]`` in each lane, for 16-bit positions.

    Loads are what limits this, so the positions are read four at a time. Every supported processor is
    little-endian.
    """

    def emit(builder: Any, like: Any, pointer: Any, positions: Any) -> Any:
        word, values = ir.IntType(64), like.type(ir.Undefined)
        for first in range(0, like.type.count, 4):
            four = builder.load(_address(builder, positions, word(first), word), align=2)
            for lane in range(4):
                position = builder.and_(builder.lshr(four, word(16 * lane)), word(0xFFFF))
                value = builder.load(builder.gep(pointer, [position]))
                values = builder.insert_element(values, value, word(first + lane))
        return values

    return _emitting(like(like, pointer, positions), emit)
