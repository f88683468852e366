"""Explicit float32 and int16 vectors for kernels. LLVM lowers them to the CPU's SIMD instructions.

numba's auto-vectoriser adds alias checks to every short loop and keeps no accumulator in a register.
An `offset` counts the elements of a C-contiguous array in memory order, and is not bounds-checked.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model

LANES = 16
MAX_GATE_LEVEL = 127
MAX_GATE = (MAX_GATE_LEVEL / 128) ** 4
STATE_SCALE = 128  # a state that equals a value, divided by that value
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INT8S, _INT16S, _INT32S = (ir.VectorType(ir.IntType(bits), LANES) for bits in (8, 16, 32))


class _VectorType(types.Type):
    def __init__(self, llvm_type: Any) -> None:
        super().__init__(str(llvm_type))
        self.llvm_type = llvm_type


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, numba_type.llvm_type)


_VECTOR, _INT16_VECTOR = _VectorType(_FLOATS), _VectorType(_INT16S)


def _define_intrinsic(result_type: Any, dtype: Any = None) -> Callable[[Callable[..., Any]], Any]:
    """Make an intrinsic of `emit(builder, *values)`. With `dtype`, the first is an array's data."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate_code(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            values = list(cgutils.unpack_tuple(builder, packed[0]))
            if dtype:
                values[0] = context.make_array(signature.args[0][0])(context, builder, values[0]).data
            return emit(builder, *values)

        def resolve_types(typing_context: Any, *arguments: Any) -> Any:
            if dtype and (arguments[0].dtype, arguments[0].layout) != (dtype, "C"):
                return None
            return result_type(types.StarArgTuple.from_types(arguments)), generate_code

        resolve_types.__name__, resolve_types.__doc__ = emit.__name__, emit.__doc__
        return intrinsic(resolve_types)

    return decorate


def _get_pointer(builder: Any, data: Any, offset: Any, element_type: Any) -> Any:
    return builder.bitcast(builder.gep(data, [offset]), element_type.as_pointer())


def _call_llvm(builder: Any, name: str, *vectors: Any) -> Any:
    """Call an LLVM intrinsic whose arguments and result have one type."""
    function_type = ir.FunctionType(vectors[0].type, [vector.type for vector in vectors])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, function_type, f"llvm.{name}"), vectors
    )


def _fill_vector(vector_type: Any, value: int) -> Any:
    return vector_type([value] * LANES)


def _define_load(dtype: Any, vector_type: _VectorType) -> Any:
    @_define_intrinsic(vector_type, dtype)
    def load_items(builder: Any, array: Any, offset: Any) -> Any:
        pointer = _get_pointer(builder, array, offset, vector_type.llvm_type)
        return builder.load(pointer, align=dtype.bitwidth // 8)

    return load_items


def _define_store(dtype: Any, vector_type: _VectorType) -> Any:
    @_define_intrinsic(types.none, dtype)
    def store_items(builder: Any, array: Any, offset: Any, vector: Any) -> Any:
        pointer = _get_pointer(builder, array, offset, vector_type.llvm_type)
        builder.store(vector, pointer, align=dtype.bitwidth // 8)
        return cgutils.voidptr_t(None)

    return store_items


# Call as `load_vector(array, offset)` and `store_vector(array, offset, vector)`.
load_vector = _define_load(types.float32, _VECTOR)
load_int16_vector = _define_load(types.int16, _INT16_VECTOR)
load_int8_vector = _define_load(types.int8, _VectorType(_INT8S))
store_vector = _define_store(types.float32, _VECTOR)
store_int16_vector = _define_store(types.int16, _INT16_VECTOR)


@_define_intrinsic(_VECTOR, types.float32)
def broadcast_element(builder: Any, array: Any, offset: Any) -> Any:
    vector = builder.insert_element(
        _FLOATS(None), builder.load(builder.gep(array, [offset])), cgutils.int32_t(0)
    )
    return builder.shuffle_vector(vector, vector, _INT32S(None))


@_define_intrinsic(_VECTOR)
def multiply_add(builder: Any, *vectors: Any) -> Any:
    """Call as `multiply_add(left, right, addend)`."""
    return _call_llvm(builder, f"fmuladd.v{LANES}f32", *vectors)


@_define_intrinsic(_VECTOR)
def apply_relu(builder: Any, vector: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", vector, _FLOATS(None)), vector, _FLOATS(None))


@_define_intrinsic(_VECTOR)
def convert_to_floats(builder: Any, vector: Any) -> Any:
    return builder.sitofp(vector, _FLOATS)


@_define_intrinsic(_INT16_VECTOR)
def add_byte_pairs(builder: Any, *vectors: Any) -> Any:
    """Add two int16 vectors as pairs of int8, each with saturation."""
    pairs = [builder.bitcast(vector, ir.VectorType(ir.IntType(8), 2 * LANES)) for vector in vectors]
    return builder.bitcast(_call_llvm(builder, f"sadd.sat.v{2 * LANES}i8", *pairs), _INT16S)


def _multiply_high(builder: Any, extend: Any, left: Any, right: Any) -> Any:
    """Return the upper 16 bits of each product, in a form that LLVM turns into one instruction.

    The fence emits no code. Without it, LLVM widens a chain of such products to 32 bits.
    """
    product = builder.mul(extend(left, _INT32S), extend(right, _INT32S))
    high = builder.trunc(builder.lshr(product, _fill_vector(_INT32S, 16)), _INT16S)
    fenced = builder.bitcast(high, ir.VectorType(ir.FloatType(), LANES // 2))
    return builder.bitcast(_call_llvm(builder, f"arithmetic.fence.v{LANES // 2}f32", fenced), _INT16S)


@_define_intrinsic(_INT16_VECTOR)
def update_state(builder: Any, state: Any, pairs: Any) -> Any:
    """Return `state + gate * (value * STATE_SCALE - state)`, rounded.

    An item of `pairs` has an int8 value in its high byte and an int8 level in its low byte, which adds less
    than 1 to the value. The gate is `(max(level, 0) / 128) ** 4`, which is near a sigmoid and needs no table.
    """

    def shift(operation: Any, vector: Any, bit_count: int) -> Any:
        return operation(vector, _fill_vector(_INT16S, bit_count))

    level = shift(builder.shl, pairs, 8)
    level = builder.select(builder.icmp_signed(">", level, _INT16S(None)), level, _INT16S(None))
    square = shift(builder.shl, _multiply_high(builder, builder.sext, level, level), 2)
    gate = shift(builder.lshr, _multiply_high(builder, builder.zext, square, square), 1)  # 15 fractional bits
    difference = builder.sub(shift(builder.ashr, pairs, 1), state)
    carry = shift(builder.lshr, builder.mul(difference, gate), 15)
    half_step = builder.add(_multiply_high(builder, builder.sext, difference, gate), carry)
    return builder.add(state, builder.add(half_step, half_step))
