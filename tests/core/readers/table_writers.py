"""Write rows as each database client or library does. A None cell is null."""

import csv
import io
import re
from functools import partial


def write_rfc4180(rows, **options):
    stream = io.StringIO()
    csv.writer(stream, **options).writerows(rows)
    return stream.getvalue()


def write_unquoted(rows, delimiter, line_break="\r\n", null="NULL", escape=str):
    return "".join(
        delimiter.join(null if cell is None else escape(cell) for cell in row) + line_break for row in rows
    )


def write_sqlcmd(rows):
    underline = ["-" * len(name) for name in rows[0]]
    return write_unquoted([rows[0], underline, *rows[1:]], "|") + f"\r\n({len(rows) - 1} rows affected)\r\n"


def escape_characters(cell, replacements):
    return cell.translate(str.maketrans({"\\": "\\\\", **replacements}))


def quote_like_spark(cell):
    return '"' + escape_characters(cell, {'"': '\\"'}) + '"' if re.search('[,"\r\n]', cell) else cell


def make_backslash_writer(null, replacements):
    escape = partial(escape_characters, replacements=replacements)
    return partial(write_unquoted, delimiter="\t", line_break="\n", null=null, escape=escape)


# These leave their escapes in the note's text.
TEXT_ESCAPES = {
    "mysql_batch": {"\n": "\\n", "\t": "\\t"},
    "mysql_outfile": {"\n": "\\\n", "\t": "\\\t"},
    "postgresql_copy": {"\n": "\\n", "\r": "\\r", "\t": "\\t"},
}
WRITERS = {
    "rfc4180": write_rfc4180,
    "rfc4180_tabs": partial(write_rfc4180, delimiter="\t"),
    "ssms_csv": partial(write_unquoted, delimiter=","),
    "ssms_tsv": partial(write_unquoted, delimiter="\t"),
    "sqlcmd": write_sqlcmd,
    "mysql_batch": make_backslash_writer("NULL", TEXT_ESCAPES["mysql_batch"]),
    "mysql_outfile": make_backslash_writer("\\N", TEXT_ESCAPES["mysql_outfile"]),
    "postgresql_copy": make_backslash_writer("\\N", TEXT_ESCAPES["postgresql_copy"]),
    "spark": partial(write_unquoted, delimiter=",", line_break="\n", null="", escape=quote_like_spark),
    # A script that adds quotes without escaping those in the text.
    "unescaped_quotes": partial(
        write_unquoted,
        delimiter=",",
        escape=lambda cell: f'"{cell}"' if re.search("[ ,\r\n]", cell) else cell,
    ),
}

COLUMN_ORDERS = [
    ("note_id", "text"),
    ("note_id", "pat_id", "text"),
    ("note_id", "text", "pat_id"),
    ("text", "note_id"),
    ("text", "note_id", "pat_id"),
    ("pat_id", "text"),
]
ID_FORMATS = {
    "row_number": lambda index: str(index + 1),
    "long_number": lambda index: str(40_000_000 + index * 7919 % 100_003),
    "prefixed": lambda index: f"N{index + 1}",
    "hexadecimal": lambda index: f"a{(index + 1) * 0x9E3779B97F4A7C15 % 2**60:015x}",
}


def build_rows(texts, columns, id_format):
    """Return the header and one row per text."""
    records = [
        {"note_id": ID_FORMATS[id_format](index), "pat_id": f"P{index % 7 + 1}", "text": text}
        for index, text in enumerate(texts)
    ]
    return [columns, *(tuple(record[name] for name in columns) for record in records)]
