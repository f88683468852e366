import json
from base64 import b64encode, encodebytes

import pytest

from negscope_core.data.records import Document, Reject, SkippedRecord
from negscope_core.readers.source import UNDECODABLE


def create_attachment(content, media="text/plain"):
    return {"contentType": media, "data": b64encode(content).decode()}


def write_resource(*attachments, **fields):
    content = [{"attachment": attachment} for attachment in attachments]
    return json.dumps({"resourceType": "DocumentReference", "id": "d", "content": content, **fields}) + "\n"


@pytest.mark.parametrize(
    "attachments",
    [
        [create_attachment("café".encode())],
        [create_attachment("café".encode("latin-1"), "Text/Plain; charset=ISO-8859-1")],
        [{"data": encodebytes("café".encode()).decode()}],
        [
            create_attachment(b"%PDF", "application/pdf"),
            create_attachment("café".encode()),
            create_attachment("café".encode()),
        ],
    ],
)
def test_read_prefers_the_plain_text_attachment(read, attachments):
    assert read("DocumentReference.ndjson", write_resource(*attachments)) == [("d", "café")]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (write_resource({"contentType": "text/plain", "url": "Binary/7"}), "attachment is only a URL"),
        (write_resource(create_attachment(b"%PDF", "application/pdf")), "attachment is not plain text"),
        (write_resource({"data": b64encode(b"%PDF").decode()}), "attachment is not plain text"),
        (
            write_resource({"contentType": "text/plain", "data": "no fever!"}),
            "attachment is not valid base64",
        ),
        (write_resource(create_attachment(b"\xff", "text/plain; charset=utf-8")), UNDECODABLE),
        (
            write_resource(create_attachment(b"a"), status="entered-in-error"),
            "retracted note (entered-in-error)",
        ),
        (
            write_resource(create_attachment(b"a"), docStatus="entered-in-error"),
            "retracted note (entered-in-error)",
        ),
        (write_resource(), "no attachment"),
        (write_resource(7), "malformed DocumentReference"),
        (write_resource(resourceType=None), "not a DocumentReference"),
    ],
)
def test_read_rejects_a_resource_without_text_with_its_id(read, line, reason):
    good, reject = read("notes.ndjson", write_resource(create_attachment(b"ok")) + line, raw=True)
    assert (good.text, reject.id, reject.position, reject.reason) == ("ok", "d", "line 2", reason)


def test_read_returns_one_document_per_distinct_attachment(read):
    line = write_resource(
        create_attachment(b"one"), create_attachment(b"two"), subject={"reference": "Patient/1"}
    )
    assert [
        (item.text, item.passthrough_fields)
        for item in read("notes.ndjson", line, raw=True, keep=("subject",))
    ] == [
        ("one", {"field": "content[0]", "subject": {"reference": "Patient/1"}}),
        ("two", {"field": "content[1]", "subject": {"reference": "Patient/1"}}),
    ]


def test_read_keeps_a_nested_field(read):
    lines = write_resource(create_attachment(b"a"), subject={"reference": "Patient/7"}) + write_resource(
        create_attachment(b"b")
    )
    records = read("notes.ndjson", lines, raw=True, keep=("subject.reference",))
    assert [item.passthrough_fields["subject.reference"] for item in records] == ["Patient/7", None]


def test_read_rejects_a_pdf_declared_as_text(read):
    assert read("notes.ndjson", write_resource(create_attachment(b"%PDF-1.4"))) == [
        ("line 1", "attachment is not plain text")
    ]


def write_bundle(*entries, indent=None, **fields):
    return json.dumps({"resourceType": "Bundle", **fields, "entry": entries}, indent=indent) + "\n"


def create_report(id, **fields):
    return {"resourceType": "DiagnosticReport", "id": id, "status": "final", **fields}


@pytest.mark.parametrize(
    ("content", "media_type"),
    [
        ("<p>No fever</p>", "text/html"),
        (r"{\rtf1 No fever}", "application/rtf"),
        (r"{\rtf1 a}", "text/plain"),
    ],
)
def test_read_passes_markup_through(read, content, media_type):
    line = write_resource(
        create_attachment(b"%PDF", "application/pdf"), create_attachment(content.encode(), media_type)
    )
    assert read("notes.ndjson", line) == [("d", content)]


@pytest.mark.parametrize("attachment", [{"contentType": "text/plain"}, {"data": ""}, {"data": " "}])
def test_read_rejects_an_attachment_without_data(read, attachment):
    assert read("notes.ndjson", write_resource(attachment)) == [("line 1", "attachment has no data")]


def test_read_skips_reports_that_never_had_text(read):
    reports = [
        create_report("form", presentedForm=[create_attachment(b"Whole report")], conclusion="Summary"),
        create_report(
            "pdf", presentedForm=[create_attachment(b"%PDF", "application/pdf")], conclusion="Summary"
        ),
        create_report("panel", result=[{"reference": "Observation/1"}]),
        create_report("url", presentedForm=[{"url": "Binary/1"}]),
    ]
    form, pdf, panel, url = read("reports.ndjson", "\n".join(map(json.dumps, reports)), raw=True)
    assert (form.text, form.id_namespace, pdf.text) == ("Whole report", "DiagnosticReport", "Summary")
    assert (type(panel), type(url)) == (SkippedRecord, Reject)


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("bundle_count", [1, 2])
def test_read_finds_notes_after_many_other_entries(read, indent, bundle_count):
    note = json.loads(write_resource(create_attachment(b"a"), id=None, subject={"reference": "Patient/7"}))
    entries = [{"resource": {"resourceType": "Observation"}}] * 300 + [
        {"fullUrl": "urn:uuid:u1", "resource": note}
    ]
    content = write_bundle(*entries, indent=indent) * bundle_count
    records = read("bundle.json", content, raw=True, keep=("subject.reference",))
    documents = [record for record in records if not isinstance(record, SkippedRecord)]
    assert len(records) == 301 * bundle_count
    assert documents == [Document("u1", "a", None, {"subject.reference": "Patient/7"})] * bundle_count


def test_read_returns_deletions_and_versions(read):
    urls = [
        "DocumentReference/d",
        "https://ehr/fhir/DiagnosticReport/r",
        "Patient/d",
        "DocumentReference?identifier=7",
    ]
    content = write_resource(create_attachment(b"a"), meta={"lastUpdated": "1970-01-01T01:00:01+01:00"})
    content += write_bundle(*({"request": {"method": "DELETE", "url": url}} for url in urls))
    note, *deletions, other, conditional = read("notes.ndjson", content, raw=True)
    assert note.version == 1_000_000
    assert [(item.id, item.id_namespace, item.is_deletion) for item in deletions] == [
        ("d", "", True),
        ("r", "DiagnosticReport", True),
    ]
    assert (type(other), type(conditional)) == (SkippedRecord, Reject)


@pytest.mark.parametrize(("code", "deleted_ids"), [("replaces", ["old"]), ("appends", [])])
def test_read_deletes_a_replaced_note(read, code, deleted_ids):
    relation = {"code": code, "target": {"reference": "DocumentReference/old"}}
    line = write_resource(create_attachment(b"a"), status="superseded", relatesTo=[relation])
    note, *deletions = read("notes.ndjson", line, raw=True)
    assert (note.text, [item.id for item in deletions]) == ("a", deleted_ids)
