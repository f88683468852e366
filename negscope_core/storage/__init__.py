"""File systems, decompression, text decoding and model bundles."""
