import json

from fhir.resources.R4B.condition import Condition

from tests.pipelines.commands import TERMS, annotate_records, run_negscope


def export_conditions(output, *options):
    assert run_negscope("export", output, "--to", "fhir", *options) == 0
    lines = (output / "export/Condition.ndjson").read_bytes().splitlines()
    for line in lines:
        Condition.model_validate_json(line)
    return list(map(json.loads, lines))


def get_status_codes(condition):
    keys = ("verificationStatus", "clinicalStatus")
    return [condition[key]["coding"][0]["code"] for key in keys if key in condition]


def test_export_fhir_maps_statuses_and_omits_other_people(tmp_path):
    expected = {
        ("She has a fever.",): ["confirmed", "active"],
        ("She has a fever.", "She denies fever."): ["confirmed", "inactive"],
        ("She has a history of asthma.",): ["confirmed"],
        ("She denies fever.",): ["refuted"],
        ("Possible pneumonia.",): ["unconfirmed"],
        ("Her mother has asthma.",): None,
        ("Return if she develops a fever.",): None,
    }
    records = [
        {"id": f"{patient}-{day}", "patient_id": patient, "date": f"2024-01-0{day}", "text": text}
        for patient, texts in enumerate(expected)
        for day, text in enumerate(texts, 1)
    ]
    output = annotate_records(tmp_path, records, "--terms", TERMS, "--keep", "patient_id", "--keep", "date")
    conditions = export_conditions(output)
    assert {item["subject"]["reference"]: get_status_codes(item) for item in conditions} == {
        f"Patient/{patient}": codes for patient, codes in enumerate(expected.values()) if codes
    }
    assert conditions[0]["recordedDate"] == "2024-01-01" and conditions[0]["code"]["text"] == "fever"
    assert len({item["id"] for item in conditions}) == 5 and export_conditions(output) == conditions
    assert "She " not in json.dumps(conditions)


def test_export_fhir_writes_subjects_codings_and_evidence(tmp_path):
    (tmp_path / "terms.csv").write_text("term,code\nasthma,ICD10CM:J45\n")
    subjects = [{"reference": "Patient/a"}, "b 1/2"]
    records = [
        {"id": str(n), "subject": item, "text": "She has\nasthma\x07."} for n, item in enumerate(subjects)
    ]
    output = annotate_records(tmp_path, records, "--terms", tmp_path / "terms.csv", "--keep", "subject")
    first, second = export_conditions(output, "--input", tmp_path / "notes.jsonl")
    assert first["subject"] == subjects[0] and second["subject"]["identifier"] == {"value": "b 1/2"}
    assert first["code"]["coding"] == [{"system": "http://hl7.org/fhir/sid/icd-10-cm", "code": "J45"}]
    assert first["evidence"] == [{"detail": [{"identifier": {"value": "0"}, "display": "She has asthma ."}]}]


def test_export_fhir_warns_without_patient_field(tmp_path, capsys):
    (condition,) = export_conditions(
        annotate_records(tmp_path, [{"text": "She has asthma."}], "--terms", TERMS)
    )
    assert condition["subject"]["extension"][0]["valueCode"] == "unknown"
    assert "unknown subject" in capsys.readouterr().err
