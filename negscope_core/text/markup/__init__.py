"""Decoding of HTML, RTF, escapes and encoding damage, with a map back to the offsets of the stored text.

The parsers are kernels because no HTML or RTF library reports the source offset of each character.
"""
