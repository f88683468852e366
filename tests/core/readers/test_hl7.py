from base64 import b64encode
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from negscope_core.data.records import Reject, Retraction, SkippedRecord
from negscope_core.errors import InputError
from negscope_core.readers.source import TOO_LONG
from negscope_core.storage import decoding

NOTES = [("A1", "No evidence of\npneumonia."), ("A2", "Cough.")]


def write_message(*segments, type="ORU^R01", time="202401011200"):
    return "\r".join([f"MSH|^~\\&|RIS|H|||{time}||{type}|1|P|2.5", "PID|1||123^^^H||ROE^JANE", *segments, ""])


def write_result(value, type="TX", status="F"):
    return f"OBX|1|{type}|GDT||{value}||||||{status}"


def write_document(id, parent="", availability="AV"):
    return f"TXA|1|PN||20240102||||||||{id}|{parent}||||AU||{availability}"


MESSAGES = [write_message(f"OBR|1||{id}", *map(write_result, text.split("\n"))) for id, text in NOTES]


@pytest.mark.parametrize(
    "content",
    [
        "".join(MESSAGES),
        "\ufeff" + "\n".join(MESSAGES).replace("\r", "\r\n"),
        "".join(MESSAGES).replace("\r", "\n").rstrip(),
        "".join(f"\x0b{message}\x1c\r" for message in MESSAGES),
        "FHS|^~\\&\rBHS|^~\\&\r" + "".join(MESSAGES) + "BTS|2\rFTS|1\r",
        "".join(MESSAGES).replace("|", "#").replace("^", "$"),
        MESSAGES[0] + MESSAGES[1].partition("JANE\r")[2],
        write_message("OBR|1||A1", write_result("No evidence of~pneumonia.")) + MESSAGES[1],
        write_message("OBR|1||A1", write_result("No evidence of\npneumonia.")) + MESSAGES[1],
        write_message("OBR|1||A1", "OBX|1|TX|||No evidence of~pneu", "ADD|monia.") + MESSAGES[1],
    ],
)
def test_read_normalizes_framing_and_separators(read, content):
    assert read("feed.hl7", content) == NOTES


@pytest.mark.parametrize(
    ("segments", "expected"),
    [
        ([write_result(r"a\F\\S\\T\\R\\E\\.br\\H\b\N\\X0D0A\C:\notes")], "a|^&~\\\nb\r\nC:\\notes"),
        ([write_result(r"{\E\rtf1 No fe"), write_result("ver}")], r"{\rtf1 No fever}"),
        ([write_result(f"^text^html^Base64^{b64encode(b'<p>a</p>').decode()}", "ED")], "<p>a</p>"),
        ([write_result("a"), write_result("b", status="D"), write_result("7", "NM"), "NTE|1||c"], "a\nc"),
        ([write_result("^application^pdf^Base64^JVBERg==", "ED")], "attachment is not plain text"),
        (
            [write_result("7", "NM"), write_result("Yellow", "ST"), "NTE|1||Fasting"],
            "report that never had text",
        ),
    ],
)
def test_read_decodes_result_values(read, segments, expected):
    assert [value for _, value in read("feed.hl7", write_message("OBR|1||A1", *segments))] == [expected]


@pytest.mark.parametrize(
    ("message", "is_deletion"),
    [
        (write_message("OBR|1||A1", write_result("a", status="W"), time="20240102"), False),
        (write_message("OBR|1||A1" + "|" * 22 + "X", time="20240102"), True),
    ],
)
def test_read_retracts_a_withdrawn_report(read, message, is_deletion):
    note, retraction = read("feed.hl7", MESSAGES[0] + message, raw=True)
    assert (retraction.id, retraction.id_namespace, retraction.is_deletion) == (
        "A1",
        note.id_namespace,
        is_deletion,
    )
    assert retraction.version > note.version


def test_read_handles_document_events(read):
    content = (
        write_message("OBR|1||A1", write_document("D2", parent="D1"), write_result("a"), type="MDM^T10")
        + write_message(write_document("D3"), type="MDM^T11")
        + write_message(write_document("D4"), type="MDM^T03")
        + write_message(type="ADT^A01")
        + "MSH|^~\\&|cut"
    )
    note, *others = read("feed.hl7", content, raw=True, keep=("patient_id", "date", "PID-5.2"))
    assert (note.id, note.passthrough_fields) == (
        "D2",
        {"patient_id": "123", "date": "2024-01-02", "PID-5.2": "JANE"},
    )
    assert [(type(item), item.id) for item in others] == [
        (Retraction, "D1"),
        (Retraction, "D3"),
        (SkippedRecord, "D4"),
        (SkippedRecord, None),
        (Reject, None),
    ]


def test_read_rejects_an_oversized_message_and_continues(read):
    content = write_message("OBR|1||A0", write_result("x" * 3_000_000)) + MESSAGES[1]
    assert read("feed.hl7", content, max_text_bytes=99) == [("message 1", TOO_LONG), NOTES[1]]


def test_probe_refuses_a_file_without_messages(read):
    with pytest.raises(InputError, match="no MSH segment"):
        read("feed.hl7", "No fever.")


@settings(max_examples=30)
@given(st.integers(1, 300), st.integers(1, 40))
def test_read_is_independent_of_chunk_and_shard_size(read, shard_bytes, chunk_bytes):
    with mock.patch.object(decoding, "_CHUNK_BYTES", chunk_bytes):
        assert read("feed.hl7", "".join(MESSAGES * 3), lanes=2, shard_bytes=shard_bytes) == NOTES * 3
