import gzip
import io
import tarfile
import zipfile

import pytest

from negscope_core.errors import InputError
from negscope_core.readers import archives
from negscope_core.readers.source import CORRUPT_ARCHIVE
from tests.core.readers.test_parquet import write_parquet

TABLE_NOTES = [(str(number), f"Note {number**7}.") for number in range(3000)]
TABLE = ("id,text\n" + "".join(f"{id},{text}\n" for id, text in TABLE_NOTES)).encode()


def write_archive(name, members):
    stream = io.BytesIO()
    if name.endswith(".zip"):
        with zipfile.ZipFile(stream, "w") as archive:
            archive.mkdir("files")
            for path, content in members.items():
                archive.writestr(path, content)
        return stream.getvalue()
    with tarfile.open(fileobj=stream, mode="w" if name.endswith(".tar") else "w:gz") as archive:
        for path, content in members.items():
            member = tarfile.TarInfo(f"./{path}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return stream.getvalue()


@pytest.mark.parametrize("name", ["cxr.zip", "cxr.tar", "cxr.tar.gz", "cxr.tgz"])
@pytest.mark.parametrize(("lanes", "shard_bytes"), [(None, 1 << 20), (3, 9000)])
def test_read_returns_the_records_of_each_member(read, name, lanes, shard_bytes):
    members = {
        "LICENSE.txt": b"Terms",
        **{f"files/s{number}.txt": b"No fever." for number in range(40)},
        "a.csv.gz": gzip.compress(TABLE),
        "scan.pdf": b"%PDF",
        "b.csv.gz": gzip.compress(TABLE),
        "c.parquet": write_parquet({"text": ["a"]}),
        "c_detail.csv": b"note_id,field_name\n1,author\n",
        "inner.zip": b"",
    }
    assert read(name, write_archive(name, members), lanes=lanes, shard_bytes=shard_bytes) == [
        ("file", "companion file that holds no notes"),
        *((f"cxr/files/s{number}", "No fever.") for number in range(40)),
        *TABLE_NOTES,
        ("file", "unknown type of file"),
        *TABLE_NOTES,
        ("cxr/c.parquet:1", "a"),
        ("file", "companion file that holds no notes"),
        ("file", "archive inside an archive"),
    ]


def test_read_rejects_a_corrupt_member_and_continues(read):
    content = write_archive("a.zip", {"1.txt": b"first", "2.txt": b"second"}).replace(b"first", b"FIRST")
    assert read("a.zip", content) == [("file", "damaged member of an archive"), ("a/2", "second")]


@pytest.mark.parametrize("length", [1024, 1100])
def test_read_reports_a_truncated_tar(read, length):
    content = write_archive("a.tar", {"1.txt": b"first", "2.txt": b"second"})
    assert read("a.tar", content[:length]) == [("a/1", "first"), ("file", CORRUPT_ARCHIVE)]


def test_read_applies_format_to_members(read):
    content = write_archive("a.zip", {"part-0": b'{"id": "n", "text": "a"}'})
    assert read("a.zip", content, format="jsonl") == [("n", "a")]


@pytest.mark.parametrize(
    ("name", "members", "message"),
    [
        ("a.zip", {"a.csv": b"id,body\n1,x\n"}, "the fields are id, body"),
        ("a.zip", {"scan.pdf": b"%PDF"}, "archive without a file of notes"),
        ("a.tgz", {"1.txt": bytes(200_000)}, archives.UNPACKS_TOO_LARGE),
    ],
)
def test_probe_refuses_an_archive_without_a_readable_member(read, monkeypatch, name, members, message):
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match=message):
        read(name, write_archive(name, members))


@pytest.mark.parametrize(
    ("name", "message"), [("a.zip", "truncated or damaged"), ("a.xlsx", "not an xlsx workbook")]
)
def test_probe_reports_an_empty_file_as_damaged(read, name, message):
    with pytest.raises(InputError, match=message):
        read(name, b"")
