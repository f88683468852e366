"""Fuzz the readers of notes, gold and terms with atheris, which is no dependency: `pip install atheris`.

    python -m benchmarks.fuzz_readers -max_total_time=300

A reader may refuse a file, but must not fail otherwise, must give records that can be written, and must give
the same records for any shard size. The CSV scanner runs uncompiled, so that its branches guide the search
and a bad index raises.
"""

import io
import logging
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

import atheris
import openpyxl
import orjson

import negscope_core.assertion.mentions

# Their kernels stay compiled.
import negscope_core.learn.tagger
import negscope_core.text.sentences  # noqa: F401

with atheris.instrument_imports(include=["negscope_core.readers", "negscope_core.corpora"]):
    from negscope_core.corpora.gold import read_gold
    from negscope_core.data.records import Document
    from negscope_core.errors import InputError
    from negscope_core.readers import cell_parser, dispatch, line_classifier, row_scanner
    from negscope_core.readers.discovery import find_sources
    from negscope_core.readers.file_types import FORMAT_BY_SUFFIX
    from negscope_core.readers.source import ReadOptions, Record
    from negscope_core.terminology.terms import read_terms

    for format in {"json_document", *FORMAT_BY_SUFFIX.values()}:
        dispatch.get_reader(format)

for module in (cell_parser, line_classifier, row_scanner):
    for name, value in vars(module).items():
        setattr(module, name, getattr(value, "py_func", value))


def write_archives() -> list[tuple[str, bytes]]:
    zip_stream, tar_stream, workbook_stream = io.BytesIO(), io.BytesIO(), io.BytesIO()
    with (
        zipfile.ZipFile(zip_stream, "w") as zip_archive,
        tarfile.open(fileobj=tar_stream, mode="w") as tar_archive,
    ):
        for name, content in [("1.txt", b"No fever"), ("2.jsonl", b'{"text":"a"}')]:
            zip_archive.writestr(name, content)
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar_archive.addfile(member, io.BytesIO(content))
    workbook = openpyxl.Workbook()
    workbook.active.append(["id", "text"])
    workbook.save(workbook_stream)
    return [
        ("a.zip", zip_stream.getvalue()),
        ("a.tar", tar_stream.getvalue()[:3072]),
        ("a.xlsx", workbook_stream.getvalue()),
    ]


# A file's name and a valid content, part of which the fuzzed bytes replace. --format reads those named `a`.
SEED_FILES = [
    ("a.csv", b""),
    ("a.csv", b"id,text,mentions\n1,a,\n"),
    ("a.csv", b"id,text\n1,a\n2,b\n\nTotal: 2\n"),
    ("a.csv", b"note_id,line,version,text\n7,1,1,a\n8,1,1,b\n7,2,1,c\n"),
    ("a.csv", b"\xff\xfe" + "id;text\r\n".encode("utf-16-le")),
    ("a.tsv", b"text\tid\na\t1\n"),
    ("a", b"1,P1,No fever\n2,P2,a\n"),
    ("a.jsonl", b""),
    ("a.jsonl", b'{"text":"a"}\n{"text":"ab","mentions":[{"start":0,"end":1}]}'),
    ("a.jsonl", b'{"note_id":7,"line":1,"text":"a"}\n{"note_id":7,"line":2,"text":"b"}\n'),
    ("a.jsonl.gz", b"\x1f\x8b\x08\0\0\0\0\0\0\x03"),
    ("a.json", b'[\n{"id":1,"text":"a"},\n{"text":"b"}]'),
    ("a.json", b'{\n"count":1,"data":[{"text":"a"}]}'),
    (
        "a.ndjson",
        b'{"resourceType":"DocumentReference","meta":{},"content":[{"attachment":{"data":"QQ=="}}]}',
    ),
    (
        "a.json",
        b'{"resourceType":"Bundle","entry":[{"request":{"method":"DELETE","url":"DocumentReference/1"}},'
        b'{"resource":{"resourceType":"DiagnosticReport","conclusion":"a","relatesTo":[{"code":"replaces"}]}}]}',
    ),
    (
        "a.hl7",
        b"MSH|^~\\&|||||20240101||ORU^R01\rOBR|1||A\rOBX|1|TX|||a\\.br\\b~c\rOBX|2|ED|||^^^Base64^QQ==\r",
    ),
    ("a.hl7", b"\x0bMSH|^~\\&|||||||MDM^T10\rTXA|1|||||||||||D2|D1\rOBX|1|ST|||a\\X41\\\rNTE|1||b\r\x1c\r"),
    (
        "a.xml",
        b'<ClinicalDocument><id root="1"/>'
        b"<section><title>a</title><text>b<br/></text></section></ClinicalDocument>",
    ),
    ("a.txt", b""),
    ("a.txt", b"id|text\n1|a\n"),
    *write_archives(),
    ("terms.csv", b""),
    ("gold.jsonl", b'{"text":"No fever","mentions":[]}'),
    ("gold.ann", b""),
    ("gold.conll", b""),
    ("gold.marked", b"kind N negation\n\n> No fever\n"),
    ("gold.tagged", b""),
    ("gold.xml", b"<DocumentSet><Document><sentence>a</sentence></Document></DocumentSet>"),
]
TEMPORARY_DIRECTORY = tempfile.TemporaryDirectory()
Path(TEMPORARY_DIRECTORY.name, "gold.txt").write_text("No fever")


def read_records(path: Path, shard_bytes: int) -> list[Record]:
    options = ReadOptions(shard_bytes=shard_bytes, format=None if path.suffix else "csv")
    (source,), _ = find_sources([path], format=options.format)
    dispatch.probe_source(source, options)
    return [
        record
        for shards, _ in dispatch.get_shard_ranges(source, options)
        for shard in dispatch.read_shards(source, options, shards)
        for record in shard
    ]


def check_input(data: bytes) -> None:
    """The first four bytes of `data` choose a seed file, and the offset and length of the part to replace."""
    if len(data) < 4:
        return
    name, seed = SEED_FILES[data[0] % len(SEED_FILES)]
    start = int.from_bytes(data[1:3]) % (len(seed) + 1)
    path = Path(TEMPORARY_DIRECTORY.name, name)
    path.write_bytes(seed[:start] + data[4:] + seed[start + data[3] % 16 :])
    try:
        if name.startswith(("terms", "gold")):
            (read_terms if name == "terms.csv" else read_gold)(path)
            return
        records = read_records(path, 1 << 20)
    except InputError:
        return
    # Unsorted lines of notes are assigned to shards by a hash, so the order may differ.
    assert sorted(map(repr, records)) == sorted(map(repr, read_records(path, 37)))
    orjson.dumps([(item.id, item.mentions, item.version) for item in records if isinstance(item, Document)])


if __name__ == "__main__":
    logging.disable()
    atheris.Setup(sys.argv, check_input)
    atheris.Fuzz()
