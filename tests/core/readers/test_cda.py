import json
from base64 import b64encode

import pytest

from negscope_core.errors import InputError


def write_document(narrative="No fever.", header="", body=None):
    section = (
        f"<section><title>Problems</title><text>{narrative}</text><entry><text>Coded</text></entry></section>"
    )
    body = body or f"<structuredBody><component>{section}</component></structuredBody>"
    return (
        f'<ClinicalDocument xmlns="urn:hl7-org:v3"><id root="1.2" extension="c1"/>{header}'
        f"<component>{body}</component></ClinicalDocument>"
    )


@pytest.mark.parametrize(
    ("narrative", "expected"),
    [
        (
            "\n  <paragraph>No <content>fever</content>.</paragraph>\n  <paragraph>Cough</paragraph>",
            "No fever.\nCough",
        ),
        ("<list><item>Asthma</item>\n<item>&lt;5 mm</item></list>", "Asthma\n<5 mm"),
        (
            "<table><tr><td>Asthma</td>\n<td>Mother</td></tr><tr><td>Gout</td></tr></table>",
            "Asthma\tMother\nGout",
        ),
        ("No fever<br/>\n  <br/>Cough\n     and rash", "No fever\n\nCough\nand rash"),
        ('<content revised="delete">No </content>fever', "fever"),
    ],
)
def test_read_renders_the_narrative_under_its_title(read, narrative, expected):
    assert read("note.xml", write_document(narrative)) == [("c1", f"Problems:\n{expected}")]


@pytest.mark.parametrize(
    ("declared", "actual"), [("utf-16", "utf-16"), ("latin1", "latin1"), ("utf-16", "utf-8")]
)
def test_read_decodes_the_declared_or_detected_encoding(read, declared, actual):
    content = f'<?xml version="1.0" encoding="{declared}"?>{write_document("café")}'
    assert read("note.xml", content.encode(actual)) == [("c1", "Problems:\ncafé")]


def test_read_decodes_an_unstructured_body(read):
    body = '<nonXMLBody><text mediaType="text/plain" representation="B64">Tm8g\nZmV2ZXI=</text></nonXMLBody>'
    assert read("note.xml", write_document(body=body)) == [("c1", "No fever")]


def test_read_returns_kept_fields_and_deletes_the_replaced_document(read):
    header = (
        '<effectiveTime value="202401021030"/>'
        '<recordTarget><patientRole><id extension="P7"/></patientRole></recordTarget>'
        '<relatedDocument typeCode="RPLC">'
        '<parentDocument><id root="1.2" extension="c0"/></parentDocument></relatedDocument>'
    )
    note, deletion = read("note.xml", write_document(header=header), raw=True, keep=("patient_id", "date"))
    assert note.passthrough_fields == {"patient_id": "P7", "date": "2024-01-02T10:30:00"}
    assert (deletion.id, deletion.id_namespace, deletion.is_deletion) == ("c0", note.id_namespace, True)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ('<!DOCTYPE d [<!ENTITY e "x">]>' + write_document("&e;"), "XML declares entities"),
        ('<!DOCTYPE d [<!ENTITY e SYSTEM "note.xml">]>' + write_document("&e;"), "XML declares entities"),
        (write_document()[:-9], "not valid XML"),
        (write_document("<b>" * 5000 + "</b>" * 5000), "nested too deeply"),
    ],
    ids=["internal", "external", "truncated", "deep"],
)
def test_read_rejects_unsafe_or_invalid_xml(read, content, reason):
    assert read("note.xml", content) == [("file", reason)]


def test_probe_refuses_other_xml(read):
    with pytest.raises(InputError, match="XML other than C-CDA"):
        read("pom.xml", "<project/>")


def test_extract_text_reads_a_fhir_attachment(read):
    attachment = {"contentType": "application/xml", "data": b64encode(write_document().encode()).decode()}
    resource = {"resourceType": "DocumentReference", "id": "d", "content": [{"attachment": attachment}]}
    assert read("notes.ndjson", json.dumps(resource)) == [("d", "Problems:\nNo fever.")]
