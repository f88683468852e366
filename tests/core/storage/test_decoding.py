import bz2
import gzip
from compression import zstd
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from negscope_core.errors import InputError, UsageError
from negscope_core.storage import decoding
from negscope_core.storage.decoding import read_text

TEXT = "Sjögren’s – no fever, 38°C.\r\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_read_text_detects_common_encodings(tmp_path, encoding):
    (tmp_path / "note.txt").write_bytes(TEXT.encode(encoding))
    assert read_text(tmp_path / "note.txt") == TEXT


@pytest.mark.parametrize(("suffix", "module"), [(".gz", gzip), (".GZ", gzip), (".bz2", bz2), (".zst", zstd)])
def test_read_text_decompresses_and_raises_on_truncation(tmp_path, suffix, module):
    path = tmp_path / f"note.txt{suffix}"
    path.write_bytes(module.compress(TEXT.encode()) * 2)
    assert read_text(path) == TEXT * 2
    path.write_bytes(path.read_bytes()[:-3])
    with pytest.raises(InputError, match="truncated"):
        read_text(path)


def test_read_text_raises_on_an_invalid_byte_in_utf8(tmp_path):
    (tmp_path / "note.txt").write_bytes(TEXT.encode() + b"\xe9")
    with pytest.raises(InputError, match="not utf-8 text at byte"):
        read_text(tmp_path / "note.txt")


def test_decode_text_detects_utf8_if_the_head_ends_inside_a_character():
    text = "a" * (decoding.HEAD_BYTES - 3) + "őő"
    assert decoding.decode_text(text.encode()) == text


def test_read_text_uses_the_given_encoding(tmp_path):
    (tmp_path / "note.txt").write_bytes("Łódź".encode("cp1250"))
    assert read_text(tmp_path / "note.txt", "cp1250") == "Łódź"
    with pytest.raises(UsageError, match="no encoding called"):
        read_text(tmp_path / "note.txt", "base64")


@given(st.lists(st.tuples(st.binary(max_size=9), st.integers(1, 99)), min_size=1), st.integers(1, 64))
def test_read_chunks_decompresses_concatenated_gzip_members(tmp_path_factory, members, size):
    path = tmp_path_factory.getbasetemp() / "joined.gz"
    path.write_bytes(b"".join(gzip.compress(part * times) for part, times in members) + bytes(5))
    with mock.patch.object(decoding, "_CHUNK_BYTES", size):
        assert b"".join(decoding.read_chunks(path)) == b"".join(part * times for part, times in members)
