"""Write notes as hospital systems export them: in each file format, and with each kind of markup."""

import csv
import html
import io
import json
import random
import re
import tarfile
import zipfile
from base64 import b64encode
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

type Notes = Sequence[tuple[str, str]]

_HEADING = re.compile(r"([A-Z][A-Z /]{3,40}):\s*")
_CLARITY_COLUMNS = ("NOTE_ID", "LINE", "NOTE_TEXT")


def write_table(path: Path, rows: Iterable[Sequence[Any]], columns: Sequence[str] = ("id", "text")) -> None:
    """Write `rows` in the format that the suffix of `path` names."""
    objects = [dict(zip(columns, row, strict=True)) for row in rows]
    if path.suffix == ".jsonl":
        _write_json_lines(path, objects)
    elif path.suffix == ".json":
        path.write_text(json.dumps(objects, indent=2))
    elif path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(objects), path)
    elif path.suffix == ".xlsx":
        workbook = openpyxl.Workbook(write_only=True)
        sheet = workbook.create_sheet()
        for row in [columns, *(list(item.values()) for item in objects)]:
            sheet.append(row)
        workbook.save(path)
    else:
        with path.open("w", encoding="utf-8", newline="") as stream:
            csv.writer(stream).writerows([columns, *(item.values() for item in objects)])


def write_split_rows(path: Path, notes: Notes, row_length: int, is_shuffled: bool = False) -> None:
    rows = [
        (id, line, text[start : start + row_length])
        for id, text in notes
        for line, start in enumerate(range(0, len(text), row_length), 1)
    ]
    if is_shuffled:
        random.Random(0).shuffle(rows)
    write_table(path, rows, _CLARITY_COLUMNS)


def write_unquoted(path: Path, notes: Notes, escapes: dict[str, str]) -> None:
    table = str.maketrans({"\\": "\\\\", **escapes} if escapes else {})
    lines = [f"{id}\t{text.translate(table)}\n" for id, text in [("id", "text"), *notes]]
    path.write_text("".join(lines), "utf-8", newline="")


def write_spark(path: Path, notes: Notes) -> None:
    table = str.maketrans({"\\": "\\\\", '"': '\\"'})
    path.write_text("id,text\n" + "".join(f'{id},"{text.translate(table)}"\n' for id, text in notes), "utf-8")


def write_fhir(path: Path, notes: Notes, resource_type: str, is_html: bool = False) -> None:
    """Write a bulk export, or a Bundle if the suffix of `path` is .json."""
    resources = []
    for id, text in notes:
        data = b64encode((format_html(text) if is_html else text).encode()).decode()
        attachment = {"contentType": "text/html" if is_html else "text/plain", "data": data}
        is_report = resource_type == "DiagnosticReport"
        content = {"presentedForm": [attachment]} if is_report else {"content": [{"attachment": attachment}]}
        resources.append({"resourceType": resource_type, "id": id, **content})
    if path.suffix == ".json":
        entries = [{"resource": resource} for resource in resources]
        path.write_text(json.dumps({"resourceType": "Bundle", "entry": entries}, indent=2))
    else:
        _write_json_lines(path, resources)


def write_hl7(path: Path, notes: Notes) -> None:
    table = str.maketrans({"\\": "\\E\\", "|": "\\F\\", "^": "\\S\\", "&": "\\T\\", "~": "\\R\\"})
    segments = []
    for id, text in notes:
        segments += [f"MSH|^~\\&|RIS|H|||202401011200||ORU^R01|{id}|P|2.5", "PID|1||123", f"OBR|1||{id}"]
        lines = enumerate(text.translate(table).split("\n"), 1)
        segments += [f"OBX|{number}|TX|GDT||{line}||||||F" for number, line in lines]
    path.write_text("\r".join(segments), "utf-8", newline="")


def write_files(path: Path, notes: Notes, suffix: str, format_text: Callable[[str], str] = str) -> None:
    """Write a file for each note, in a zip or tar archive or in a directory."""
    files = {id + suffix: format_text(text).encode() for id, text in notes}
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as zip_archive:
            for name, content in files.items():
                zip_archive.writestr(name, content)
    elif path.suffix == ".tgz":
        with tarfile.open(path, "w:gz", compresslevel=1) as tar_archive:
            for name, content in files.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                tar_archive.addfile(member, io.BytesIO(content))
    else:
        path.mkdir()
        for name, content in files.items():
            (path / name).write_bytes(content)


def write_text_form(path: Path, notes: Notes, format_text: Callable[[str], str]) -> None:
    write_table(path, [(id, format_text(text)) for id, text in notes])


def format_html(text: str) -> str:
    paragraphs = (html.escape(paragraph).replace("\n", "<br>") for paragraph in text.split("\n\n"))
    body = _HEADING.sub(r"<b>\1:</b> ", "".join(f"<p>{paragraph}</p>\n" for paragraph in paragraphs))
    body = body.replace("  ", "&nbsp; ")
    return f"<html><head><style>p {{border: none}}</style></head><body>{body}</body></html>"


def format_rtf(text: str) -> str:
    body = re.sub(r"[\\{}]", r"\\\g<0>", text).replace("\n", "\\par\n")
    body = re.sub(r"[^\0-\x7f]", lambda match: f"\\u{ord(match[0])}?", _HEADING.sub(r"{\\b \1:} ", body))
    return r"{\rtf1\ansi\deff0{\fonttbl{\f0\fswiss Arial;}}\f0\fs20 " + body + "}"


def format_cda(text: str) -> str:
    sections: list[tuple[str, list[str]]] = [("", [])]
    for paragraph in text.split("\n\n"):
        if heading := _HEADING.match(paragraph):
            sections.append((heading[1], []))
        content = html.escape(paragraph[heading.end() if heading else 0 :]).replace("\n", "<br/>")
        sections[-1][1].append(f"<paragraph>{content}</paragraph>\n")
    body = "".join(
        f"<component><section><title>{title}</title><text>{''.join(parts)}</text></section></component>"
        for title, parts in sections
    )
    body = f"<component><structuredBody>{body}</structuredBody></component>"
    return f'<ClinicalDocument xmlns="urn:hl7-org:v3">{body}</ClinicalDocument>'


def insert_page_breaks(text: str) -> str:
    return "\n".join("\f" * (number % 12 == 0) + line for number, line in enumerate(text.split("\n"), 1))


def _write_json_lines(path: Path, objects: Iterable[Any]) -> None:
    path.write_text("".join(json.dumps(item) + "\n" for item in objects))


_TEXT_FORMS: dict[str, Callable[[str], str]] = {
    "html": format_html,
    "rtf": format_rtf,
    "literal_escapes": lambda text: text.replace("\\", "\\\\").replace("\n", "\\n"),
    "cr_cr_lf": lambda text: text.replace("\n", "\r\r\n"),
    "page_breaks": insert_page_breaks,
    "x000d": lambda text: text.replace("\n", "_x000D_\n"),
    "mojibake": lambda text: text.replace("'", "’").encode().decode("cp1252", "replace"),
}
# By the name of the file or directory that each writes.
WRITERS: dict[str, Callable[[Path, Notes], None]] = {
    **dict.fromkeys(["notes.jsonl", "array.json", "notes.csv", "notes.parquet", "notes.xlsx"], write_table),
    "sql_server.tsv": partial(write_unquoted, escapes={}),
    "mysql.tsv": partial(write_unquoted, escapes={"\n": "\\\n", "\t": "\\\t"}),
    "postgresql.tsv": partial(write_unquoted, escapes={"\n": "\\n", "\r": "\\r", "\t": "\\t"}),
    "spark.csv": write_spark,
    **{
        f"clarity.{suffix}": partial(write_split_rows, row_length=1950)
        for suffix in ("csv", "jsonl", "parquet")
    },
    "clarity_short_rows.csv": partial(write_split_rows, row_length=250),
    "clarity_shuffled.csv": partial(write_split_rows, row_length=1950, is_shuffled=True),
    "DocumentReference.ndjson": partial(write_fhir, resource_type="DocumentReference", is_html=True),
    "DiagnosticReport.ndjson": partial(write_fhir, resource_type="DiagnosticReport"),
    "bundle.json": partial(write_fhir, resource_type="DocumentReference"),
    "oru.hl7": write_hl7,
    "txt_files": partial(write_files, suffix=".txt"),
    "html_files": partial(write_files, suffix=".html", format_text=format_html),
    "rtf_files": partial(write_files, suffix=".rtf", format_text=format_rtf),
    "cda_files": partial(write_files, suffix=".xml", format_text=format_cda),
    **dict.fromkeys(["txt.zip", "txt.tgz"], partial(write_files, suffix=".txt")),
    **{f"{name}.jsonl": partial(write_text_form, format_text=form) for name, form in _TEXT_FORMS.items()},
}
