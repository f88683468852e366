"""Finding which decoding passes each document needs. A clean document costs one vectorized scan."""

import numpy as np

from negscope_core.data.batch import Array
from negscope_core.jit import as_int64, as_uint64, inline_kernel, kernel
from negscope_core.text.markup.buffer import BACKSLASH, CR, FORM_FEED
from negscope_core.text.markup.escapes import has_escapes
from negscope_core.text.markup.html_syntax import INLINE, scan_entity, scan_tag
from negscope_core.text.markup.repairs import SUBSTITUTE_CHAR, scan_damage
from negscope_core.text.markup.rtf import is_rtf

RTF, ESCAPES, HTML, DAMAGE = 1, 2, 4, 8
_BLOCK_CHARS = 256


@inline_kernel
def _may_start_markup(char: int, following: int) -> bool:
    """A branch-free test that is true at the first character of everything that a pass decodes."""
    return (
        (char == ord("<"))
        | (char == ord("&"))
        | (char == BACKSLASH)
        | (char == FORM_FEED)
        | (char == SUBSTITUTE_CHAR)
        | (char == ord("?"))
        | (char >= ord("¿"))
        | ((char == CR) & (following == CR))
        | ((char == ord("_")) & (following == ord("x")))
    )


@inline_kernel
def _has_candidate(chars: Array, start: int, end: int, buffer: Array) -> bool:
    """Return whether markup may start in chars[start:end]. buffer: uint8 (_BLOCK_CHARS + 1,)."""
    for index in range(end + 1 - start):  # a vector holds four times as many bytes as code points
        buffer[index] = min(chars[as_uint64(start + index)], np.uint32(255))
    has_candidate = False
    for index in range(end - start):
        has_candidate |= _may_start_markup(buffer[index], buffer[index + 1])
    return has_candidate


@inline_kernel
def _detect_block_markup(chars: Array, start: int, end: int, stop: int) -> int:
    """Return the passes needed by what starts in chars[start:end]. ESCAPES is only a candidate."""
    passes = 0
    for position in range(start, end):
        char = as_int64(chars[as_uint64(position)])
        if not _may_start_markup(char, as_int64(chars[as_uint64(position + 1)])):
            continue
        if char == ord("<"):
            _, element, is_end_tag = scan_tag(chars, position, stop)
            passes |= HTML * (element > INLINE or is_end_tag)
        elif char == ord("&"):
            passes |= HTML * (scan_entity(chars, position, stop)[0] > position + 1)
        elif char == BACKSLASH:
            passes |= ESCAPES
        else:
            damage_end, repaired = scan_damage(chars, position, stop, as_int64(chars[position - 1]))
            passes |= DAMAGE * (char == FORM_FEED or damage_end > position + 1 or repaired != char)
    return passes


@kernel
def detect_markup(chars: Array, bounds: Array) -> Array | None:
    """Return uint8 (documents,): the union of the passes that each needs; None if all are clean.

    chars: uint32 (code points,) and bounds: int32 (documents + 1,), as in a `Batch`.
    """
    document_passes, has_markup = np.zeros(len(bounds) - 1, np.uint8), False
    buffer = np.empty(_BLOCK_CHARS + 1, np.uint8)
    for document in range(len(bounds) - 1):
        start, stop = as_int64(bounds[document]), as_int64(bounds[document + 1] - 1)
        passes = 0
        if is_rtf(chars, start, stop):
            passes = RTF | DAMAGE
        for block_start in range(start, start if passes else stop, _BLOCK_CHARS):
            block_end = min(block_start + _BLOCK_CHARS, stop)
            if _has_candidate(chars, block_start, block_end, buffer):
                passes |= _detect_block_markup(chars, block_start, block_end, stop)
        if passes & ESCAPES:
            # Escapes may encode damage, as \r\r\n does.
            passes = passes | DAMAGE if has_escapes(chars, start, stop) else passes ^ ESCAPES
        document_passes[document] = passes
        has_markup |= passes != 0
    return document_passes if has_markup else None
