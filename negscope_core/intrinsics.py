"""Memory operations for kernels that numba does not provide. None checks bounds."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

_READ, _ALL_CACHE_LEVELS, _DATA_CACHE = 0, 3, 1


@intrinsic
def prefetch_item(typing_context: Any, array: Any, index: Any) -> Any:
    """Call as `prefetch_item(array, index)` to start loading an item of a contiguous array, by flat index.

    An index out of bounds is harmless.
    """

    def emit_prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        offset = context.cast(builder, arguments[1], index, types.intp)
        address = builder.bitcast(builder.gep(data, [offset]), cgutils.voidptr_t)
        function_type = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [address, *map(cgutils.int32_t, (_READ, _ALL_CACHE_LEVELS, _DATA_CACHE))])
        return context.get_dummy_value()

    return types.none(array, index), emit_prefetch


@intrinsic
def copy_bytes(
    typing_context: Any, output: Any, offset: Any, source: Any, start: Any, byte_count: Any
) -> Any:
    """Call as `copy_bytes(output, offset, source, start, byte_count)` on two contiguous uint8 arrays.

    It is C's memcpy. A loop would be vectorized again at each call site, which is slow to compile.
    """

    def emit_copy(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        target = builder.gep(context.make_array(output)(context, builder, arguments[0]).data, [arguments[1]])
        origin = builder.gep(context.make_array(source)(context, builder, arguments[2]).data, [arguments[3]])
        cgutils.raw_memcpy(builder, target, origin, arguments[4], 1)
        return context.get_dummy_value()

    return types.none(output, types.intp, source, types.intp, types.intp), emit_copy
