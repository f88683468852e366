"""Tell from a file's name which reader it needs, or why it holds no notes."""

import os
import re

from negscope_core.errors import UsageError
from negscope_core.storage.decoding import strip_compression_suffix

FORMAT_BY_SUFFIX = {
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl"),
    **dict.fromkeys([".csv", ".tsv", ".tab", ".psv"], "delimited"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".xlsx", ".xlsm"], "xlsx"),
    **dict.fromkeys([".txt", ".text"], "plain_text"),
    **dict.fromkeys([".html", ".htm", ".xhtml", ".rtf"], "markup"),
    **dict.fromkeys([".hl7", ".er7"], "hl7"),
    **dict.fromkeys([".xml", ".cda", ".ccda", ".ccd"], "cda"),
    **dict.fromkeys([".tar", ".tgz", ".tbz2", ".txz"], "tar"),
    ".zip": "zip",
}
ARCHIVE_FORMATS = ("zip", "tar")
RANDOM_ACCESS_FORMATS = ("parquet", "xlsx", "zip")
SUPPORTED_FILES = (
    ".jsonl, .ndjson, .json, .csv, .tsv, .txt, .html, .rtf, .hl7, .xml or .tar (plain, .gz, .bz2 or .zst),"
    " .parquet, .xlsx or .zip"
)

# Reasons for skipping a file.
UNKNOWN_TYPE = "unknown type of file"
COMPANION_FILE = "companion file that holds no notes"

_HIDDEN_PATH = re.compile(r"(^|/)(\.|~\$|__MACOSX/)")
_WORKING_PATH = re.compile(
    r"(^|/)(_(temporary|delta_log|spark_metadata|tmp|impala_insert_staging)/"
    r"|_(SUCCESS|(common_)?metadata|(started|committed)_\w+)$|[^/]*_\$folder\$$)"
)
_COMPANION_NAME = re.compile(
    r"((LICEN[CS]E|README|COPYING|CHANGELOG|(SHA\d+|MD5)SUMS)(\.(txt|md|html?|rtf))?|index\.html?|robots\.txt)",
    re.IGNORECASE,
)
# A bulk export's log, and the tables beside MIMIC's notes. They are skipped only if they have no text field.
_COMPANION_TABLE_NAME = re.compile(
    r"(log|.*_detail|cxr-.*-list|mimic-cxr-.*|patients|admissions|manifest)\.\w+", re.IGNORECASE
)


def validate_format(name: str) -> str:
    """Return a value of --format in its usual spelling. Any known suffix is one."""
    name = name.lower().removeprefix(".")
    name = {"fhir": "json", "c-cda": "cda", "excel": "xlsx"}.get(name, name)
    if f".{name}" not in FORMAT_BY_SUFFIX:
        raise UsageError(
            f"--format {name} is unknown; use jsonl, json, csv, tsv, psv, parquet, xlsx, txt, html, rtf,"
            " hl7, cda, zip or tar"
        )
    return name


def get_format(name: str, format_option: str | None = None) -> str | None:
    """Return the `Source.format` of a file. For an archive, `format_option` describes the members."""
    uncompressed_name = strip_compression_suffix(name)
    format = FORMAT_BY_SUFFIX.get(os.path.splitext(uncompressed_name)[1].lower())
    if name.lower().endswith(".tar.xz"):
        format = "tar"
    if format_option and format not in ARCHIVE_FORMATS:
        format = FORMAT_BY_SUFFIX[f".{format_option}"]
    return None if format in RANDOM_ACCESS_FORMATS and uncompressed_name != name else format


def get_skip_reason(relative_path: str) -> str | None:
    """Return why a file in a directory or an archive is not read whatever its format, or None."""
    if _HIDDEN_PATH.search(relative_path):
        return "hidden"
    if _WORKING_PATH.search(relative_path):
        return "working file of Spark or Hive"
    return COMPANION_FILE if _COMPANION_NAME.fullmatch(relative_path.rpartition("/")[2]) else None


def is_companion_table(relative_path: str) -> bool:
    name = strip_compression_suffix(relative_path).rpartition("/")[2]
    return _COMPANION_TABLE_NAME.fullmatch(name) is not None


def escape_name(name: str) -> str:
    """Escape the bytes of a file name that are not UTF-8, because ids are made from it."""
    return name.encode("utf-8", "backslashreplace").decode()
