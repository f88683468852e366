"""A roll-up as FHIR R4 Condition resources, one on each line."""

import re
import uuid
from collections import Counter
from collections.abc import Mapping
from typing import Any

import orjson

from negscope_core.results.arrow import Record
from negscope_core.storage.filesystem import create_file
from negscope_core.terminology.concepts import Concept
from negscope_pipelines.export.cohort import iter_cohort_tables
from negscope_pipelines.export.options import ExportOptions
from negscope_pipelines.monitoring.log import format_count, log_event
from negscope_pipelines.output import OutputFolder
from negscope_pipelines.output.concepts import read_concepts

_VERIFICATION_SYSTEM = "http://terminology.hl7.org/CodeSystem/condition-ver-status"
_CLINICAL_SYSTEM = "http://terminology.hl7.org/CodeSystem/condition-clinical"
_UNKNOWN_SUBJECT = {
    "extension": [
        {"url": "http://hl7.org/fhir/StructureDefinition/data-absent-reason", "valueCode": "unknown"}
    ]
}
# The verification status and clinical status. A history includes chronic disease, so it is not `inactive`.
# The other statuses assert nothing about the patient.
_CODES_BY_STATUS = {
    "present": ("confirmed", "active"),
    "historical": ("confirmed", None),
    "resolved": ("confirmed", "resolved"),
    "negated": ("refuted", None),
    "uncertain": ("unconfirmed", None),
}
_RESOURCE_ID = re.compile(r"[A-Za-z0-9.-]{1,64}")
_REFERENCE = re.compile(rf"(https?://\S+/)?(Patient|Group)/{_RESOURCE_ID.pattern}|urn:(uuid|oid):\S+")
_CONTROLS = re.compile(r"[\0-\x20\x7f\s]+")
_ID_NAMESPACE = uuid.UUID("6f0d5c1e-8b0a-4f6e-9a57-3f1c2d7e9b44")
_ROW_BATCH_SIZE = 2000


def export_fhir(output: OutputFolder, location: str, options: ExportOptions) -> int:
    """Return the number of resources. Without a patient in `options.by`, each is about one note."""
    concepts = {concept.code: concept for concept in read_concepts(output.location)}
    has_subject = options.by not in (None, "id")
    system = f"negscope {output.summary['negscope']}"
    counts: Counter[bool] = Counter()  # by whether a row is written
    with create_file(location) as stream:
        for table in iter_cohort_tables(output, options):
            for batch in table.rename_columns(["value", *table.column_names[1:]]).to_batches(_ROW_BATCH_SIZE):
                rows = [row for row in batch.to_pylist() if row["status"] in _CODES_BY_STATUS]
                counts.update({True: len(rows), False: len(batch) - len(rows)})
                conditions = (_build_condition(row, concepts, has_subject, system) for row in rows)
                stream.write(
                    b"".join(orjson.dumps(item, option=orjson.OPT_APPEND_NEWLINE) for item in conditions)
                )
    if not has_subject:
        message = "no patient field was kept or named with --by, so each Condition has an unknown subject"
        log_event("no_subject", message, "WARNING")
    if count := counts[False]:
        message = f"{format_count(count, 'finding')} left out: hypothetical, generic or about another person"
        log_event("not_conditions", message, count=count)
    return counts[True]


def _build_condition(
    row: Record, concepts: Mapping[str | None, Concept], has_subject: bool, system: str
) -> dict[str, Any]:
    value = str(row["value"])
    verification_code, clinical_code = _CODES_BY_STATUS[row["status"]]
    if row["status"] == "present" and not row["current"]:
        clinical_code = "inactive"  # a later note denies it
    identity = orjson.dumps([has_subject, value, row["code"], None if row["code"] else row["concept"]])
    condition: dict[str, Any] = {"resourceType": "Condition", "id": uuid.uuid5(_ID_NAMESPACE, identity)}
    if clinical_code:
        condition["clinicalStatus"] = {"coding": [{"system": _CLINICAL_SYSTEM, "code": clinical_code}]}
    condition["verificationStatus"] = {
        "coding": [{"system": _VERIFICATION_SYSTEM, "code": verification_code}]
    }
    condition["code"] = {"text": _sanitize_string(row["concept"])}
    if code := row["code"]:
        codings = concepts.get(code, Concept(code, "")).get_codings()
        condition["code"]["coding"] = [
            {"system": uri, "code": _sanitize_string(system_code)} for uri, system_code in codings
        ] or [{"code": _sanitize_string(code)}]
    condition["subject"] = _build_subject(value) if has_subject else _UNKNOWN_SUBJECT
    if recorded_date := row.get("first_affirmed_date") or row.get("first_date"):
        condition["recordedDate"] = recorded_date
    detail: dict[str, Any] = {"identifier": {"value": _sanitize_string(row["evidence_id"])}}
    if "evidence_text" in row:
        detail["display"] = _sanitize_string(row["evidence_text"])
    condition["evidence"] = [{"detail": [detail]}]
    counts = f"{format_count(row['mention_count'], 'mention')} in {format_count(row['note_count'], 'note')}"
    condition["note"] = [
        {"authorString": system, "text": f"Extracted from text as {row['status']}: {counts}."}
    ]
    return condition


def _build_subject(value: str) -> dict[str, Any]:
    if _REFERENCE.fullmatch(value):
        return {"reference": value}
    if _RESOURCE_ID.fullmatch(value):
        return {"reference": f"Patient/{value}"}
    return {"type": "Patient", "identifier": {"value": _sanitize_string(value)}}


def _sanitize_string(text: str) -> str:
    """A FHIR string is not empty and has no control characters. A code also has no runs of spaces."""
    return _CONTROLS.sub(" ", text).strip() or "?"
