"""Each code point's class and normalized form: case-folded, without accents, with ASCII punctuation."""

import unicodedata

import numpy as np

from negscope_core.data.batch import Array

# The classes up to INVISIBLE make up words.
LOWER, UPPER, DIGIT, INVISIBLE, MARK, BLANK, TAB, NEWLINE = 1, 2, 4, 8, 16, 17, 18, 19
CLASS_SHIFT = 16
FOLD_MASK = (1 << CLASS_SHIFT) - 1
MAX_TABLE_CODE_POINT = 0xFFFF  # later code points, emoji among them, are marks

_VARIANTS_BY_MARK = {
    "'": "‘’‚‛′ʼ´`\x91\x92",
    '"': "“”„‟″«»\x93\x94",
    "-": "‐‑‒–—―−﹣\x96\x97",
    "•": "·∙●○◦▪▫■◆◇‣⁃►▶➢➤\x95\uf0b7\uf0a7",
    "☐": "□▢◻❏",
    "☒": "☑✅✓✔",
    "/": "⁄∕",
    ".": "。",
    ",": "、",
}
_FOLDED_RANGES = ((0x41, 0x530), (0x1E00, 0x2000), (0xFF01, 0xFF5F))


def _build_character_table() -> Array:
    codes = np.arange(MAX_TABLE_CODE_POINT + 1, dtype=np.uint32)
    characters = codes.view("U1")
    classes = np.full(len(codes), MARK, np.uint32)
    classes[np.char.isalpha(characters)] = LOWER
    classes[np.char.isupper(characters)] = UPPER
    classes[np.char.isdecimal(characters)] = DIGIT
    classes[np.char.isspace(characters)] = BLANK
    classes[[*range(0x20), 0x7F, 0x200B]] = BLANK
    classes[ord("\t")] = TAB
    classes[[ord(character) for character in "\n\r\v\f\x85\u2028\u2029"]] = NEWLINE
    classes[[0xAD, *range(0x300, 0x370), *range(0x200C, 0x2010), 0x2060, 0xFE0E, 0xFE0F, 0xFEFF]] = INVISIBLE
    folded = codes.copy()
    for first, stop in _FOLDED_RANGES:
        for code in range(first, stop):
            if classes[code] <= DIGIT or code > 0xFF00:
                folded[code] = ord(unicodedata.normalize("NFKD", chr(code))[0].casefold()[0])
    for mark, variants in _VARIANTS_BY_MARK.items():
        for variant in variants:
            folded[ord(variant)], classes[ord(variant)] = ord(mark), MARK
    return folded | classes << CLASS_SHIFT


# uint32 (MAX_TABLE_CODE_POINT + 1,): class << CLASS_SHIFT | normalized code point.
CHARACTER_TABLE = _build_character_table()
