from pathlib import Path

from negscope_core.storage import filesystem
from negscope_pipelines.cli import run_command

NOTES = Path(__file__).parents[3] / "examples/notes.csv"


def test_export_and_report_write_to_s3(bucket):
    filesystem.write_bytes(f"{bucket}/notes.csv", NOTES.read_bytes())
    out, notes = f"{bucket}/out", f"{bucket}/notes.csv"
    assert run_command(["annotate", notes, "-o", out, "--workers", "1"]) == 0
    for name, options in {
        "findings.parquet": ["--to", "parquet"],
        "findings.csv": ["--to", "csv"],
        "note_nlp.csv": ["--to", "omop", "--input", notes],
    }.items():
        assert (
            run_command(["export", out, *options]) == run_command(["export", out, *options, "-o", name]) == 0
        )
        assert filesystem.read_bytes(f"{out}/export/{name}") == Path(name).read_bytes() != b""
    assert run_command(["report", out, "--input", notes]) == 0
    assert b"pneumonia</mark>" in filesystem.read_bytes(f"{out}/report.html")
