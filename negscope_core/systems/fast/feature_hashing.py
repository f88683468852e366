"""Compiling feature templates to code that hashes them, for training and inference alike."""

from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from negscope_core.systems.fast.templates import Templates, list_value_names

FEATURE_BITS = 22  # at 20, hash collisions cause a tenth more wrong flags
FEATURE_COUNT = 1 << FEATURE_BITS

# Saved models depend on these multipliers.
_ID_MULTIPLIER = 0x9E3779B97F4A7C15
_VALUE_MULTIPLIERS = (0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9, 0xD6E8FEB86659FD93, 0xA0761D6478BD642F)
_FINAL_MULTIPLIER = 0xE7037ED1A0B428DB
_INT64 = ir.IntType(64)


def compile_feature_hasher(supported: Templates, value_type: np.dtype[Any]) -> Any:
    """Return `hash_features(values, columns, ids)`, which kernels call to hash one `value_type` record.

    It writes the feature id of `supported[i]` to `ids[columns[i]]`. columns: uint8 (templates,), from
    `assign_columns`; ids: int32 (templates,), contiguous. Modulo 2**64, an id is the top FEATURE_BITS of

        total = template_id * _ID_MULTIPLIER + sum(value * multiplier for each value)
        (total ^ total >> 32) * _FINAL_MULTIPLIER

    The code has no loop: a loop over a table of templates takes four times as long for one record.
    """
    value_indexes = {name: index for index, name in enumerate(list_value_names(value_type))}

    def emit_hashes(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = builder.bitcast(arguments[0], _INT64.as_pointer())
        columns, ids = (
            context.make_array(signature.args[index])(context, builder, arguments[index]).data
            for index in (1, 2)
        )

        @cache
        def emit_product(value_name: str, multiplier: int) -> Any:
            value = builder.load(builder.gep(values, [_INT64(value_indexes[value_name])]))
            return builder.mul(value, _INT64(multiplier))

        for index, (template_id, name) in enumerate(supported):
            total = _INT64(template_id * _ID_MULTIPLIER % (1 << 64))
            for position, value_name in enumerate(name.split()):
                total = builder.add(total, emit_product(value_name, _VALUE_MULTIPLIERS[position]))
            mixed = builder.mul(
                builder.xor(total, builder.lshr(total, _INT64(32))), _INT64(_FINAL_MULTIPLIER)
            )
            feature_id = builder.trunc(builder.lshr(mixed, _INT64(64 - FEATURE_BITS)), cgutils.int32_t)
            column = builder.zext(builder.load(builder.gep(columns, [_INT64(index)])), _INT64)
            builder.store(feature_id, builder.gep(ids, [column]))
        return context.get_dummy_value()

    @intrinsic
    def hash_features(typing_context: Any, values: Any, columns: Any, ids: Any) -> Any:
        return types.none(values, types.uint8[::1], types.int32[::1]), emit_hashes

    return hash_features
