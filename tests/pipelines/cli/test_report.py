import json
from collections import Counter
from html import escape

import pytest

from negscope_core.results.findings import STATUSES
from negscope_pipelines.output import OutputFolder
from tests.pipelines.commands import EXAMPLES, NOTES, TERMS, read_csv_rows, run_negscope, write_jsonl

MARKUP = "\"'><img src=x onerror=alert(1)></script><h6>{{7*7}}"


def annotate_file(notes, output, *options, command="annotate"):
    assert run_negscope(command, notes, "-o", output, "--workers", 1, *options) in (0, 3)
    return output


def write_report(output, *options):
    assert run_negscope("report", output, *options) == 0
    return output / "report.html"


@pytest.fixture
def open_page(browser):
    """Open a report. Afterwards, check that it fetched nothing and that its script ran cleanly."""
    page, errors = browser.new_page(), []
    page.on("request", lambda request: request.url.endswith("/report.html") or errors.append(request.url))
    page.on("console", errors.append)
    page.on("pageerror", errors.append)

    def load_page(path):
        page.goto(path.as_uri())
        return page

    yield load_page
    page.close()
    assert not errors


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    return annotate_file(
        NOTES, tmp_path_factory.mktemp("run") / "out", "--terms", TERMS, "--keep", "patient_id"
    )


def test_report_concept_counts_match_exports_and_link_to_examples(output, open_page):
    mentions = [item for record in OutputFolder(output).records() for item in record["mentions"]]
    status_counts = Counter(item["status"] for item in mentions if item["term"] == "pneumonia")
    affirmed_counts = []
    for field in ("patient_id", "id"):
        assert run_negscope("export", output, "--to", "csv", "--by", field) == 0
        rows = read_csv_rows(output / f"export/by_{field}.csv")
        affirmed_counts.append(
            sum(row["concept"] == "pneumonia" and row["affirmed"] == "true" for row in rows)
        )
    patient_count = len({row["patient_id"] for row in read_csv_rows(NOTES)})

    page = open_page(write_report(output, "--input", NOTES))
    assert "holds patient text" in page.inner_text("header")
    assert page.inner_text(".tile").split() == ["Patients", str(patient_count)]
    page.fill("#concepts input", "j18.9")
    patients, family, *cells = page.locator("#concepts [data-row]:visible td").all_inner_texts()
    assert patients.split() == [str(affirmed_counts[0]), f"{affirmed_counts[0] / patient_count:.1%}"]
    assert affirmed_counts[0] > 0 and family == "1"
    assert cells == [
        str(affirmed_counts[1]),
        str(status_counts.total()),
        "",
        *(str(status_counts[s]) for s in STATUSES),
    ]
    page.click("#concepts [data-row]:visible a[data-status=negated]")
    excerpts = page.locator("#examples article:visible").all_inner_texts()
    assert excerpts and all("pneumonianegated" in text for text in excerpts)


def test_report_shows_html_note_as_plain_text(tmp_path):
    text = "<html><body><p>She denies <i>fever</i> today.</p></body></html>"
    notes = write_jsonl(tmp_path / "n.jsonl", [{"text": text}])
    html = write_report(
        annotate_file(notes, tmp_path / "out", "--terms", TERMS), "--input", notes
    ).read_text()
    assert ">fever</mark>" in html and "&lt;" not in html


def test_report_contains_no_note_text_by_default(tmp_path):
    mention = {"start": 7, "end": 14, "term": "zanzino", "text": "zanzino"}
    notes = write_jsonl(
        tmp_path / "n.jsonl", [{"text": "Denies zanzino or fever.", "mentions": [mention]}, "zanzino"]
    )
    html = write_report(
        annotate_file(notes, tmp_path / "out", "--terms", TERMS, "--keep", "text")
    ).read_text()
    assert "zanzino" not in html and "holds patient text" not in html
    assert "(given spans)" in html


def test_report_shows_snippets_with_warning(tmp_path):
    notes = write_jsonl(tmp_path / "n.jsonl", [{"text": "Unseen words. Denies chest pain or fever."}])
    html = write_report(annotate_file(notes, tmp_path / "out", "--snippets")).read_text()
    assert "holds patient text" in html and ">chest pain</mark>" in html
    assert "Unseen" not in html and "\uffff" not in html


def test_report_refuses_other_input(output, capsys):
    assert run_negscope("report", output, "--input", EXAMPLES / "notes.jsonl") == 1
    assert "not the same input" in capsys.readouterr().err


def test_report_escapes_markup_in_notes_ids_and_terms(tmp_path, open_page):
    (tmp_path / "terms.csv").write_text("term,code\nfever,<h6>x\n")
    notes = write_jsonl(
        tmp_path / "n.jsonl", [{"id": MARKUP, "text": f"<p>Denies fever. {escape(MARKUP)} \ud800\0</p>"}]
    )
    output = annotate_file(notes, tmp_path / "<h6>out", "--terms", tmp_path / "terms.csv")
    page = open_page(write_report(output, "--input", notes))
    assert page.locator("img, h6").count() == 0 and page.locator("script").count() == 1
    assert page.locator("summary").inner_text() == MARKUP
    assert "<h6>x" in page.inner_text("#concepts") and MARKUP in page.text_content("details div")


def test_report_shows_rejects_and_change_since_previous_run(tmp_path, open_page):
    (tmp_path / "in").mkdir()
    write_jsonl(tmp_path / "in/a.jsonl", [{"text": "Denies fever."}])
    annotate_file(tmp_path / "in", tmp_path / "out")
    write_jsonl(tmp_path / "in/b.jsonl", [{"text": "Well."}, {"text": 1}, {"text": 2}, {"text": "Well."}])
    page = open_page(write_report(annotate_file(tmp_path / "in", tmp_path / "out")))
    assert page.inner_text("#rejects tr").split() == ["text", "is", "not", "a", "string", "2"]
    change = page.inner_text("#change")
    assert (
        "Records read\t1\t5\t▲ 4" in change and "100.0\t33.3\t▼ 66.7" in change and "4\t50.0%\t0.0" in change
    )


def test_report_shows_evaluation_scores_calibration_and_errors(tmp_path, open_page):
    text = "Denies chest pain or fever."
    short = {"kind": "negation", "cue": [[0, 6]], "scope": [0, 17], "targets": [[7, 17]]}
    gold = write_jsonl(
        tmp_path / "gold.jsonl",
        [
            {
                "id": "right",
                "text": text,
                "annotations": [short | {"scope": [0, 26], "targets": [[7, 17], [21, 26]]}],
            },
            {"id": "short", "text": text, "annotations": [short]},
            {"id": "unlabelled", "text": text, "annotations": []},
            {"id": "flag", "text": text, "mentions": [{"start": 21, "end": 26, "negated": False}]},
        ],
    )
    output = annotate_file(gold, tmp_path / "out", command="evaluate")
    html_without_text = write_report(output).read_text()
    assert "chest pain" not in html_without_text and "scope [0, 17]" in html_without_text

    page = open_page(write_report(output, "--input", gold))
    scores = json.loads((output / "evaluation.json").read_text())["kinds"]["negation"]
    assert "50.0\n{:.1f}–{:.1f}".format(*scores["intervals"]["pcs"]) in page.inner_text("#scores")
    assert page.locator("#scores circle").count() == 1 and "denies" in page.inner_text("#scores")
    assert page.inner_text("#errors output") == "3 of 3"
    for error, sides in {
        "scope": ["Denies chest painnegated or fever.", "Denies chest painnegated or fevernegated."],
        "flag": ["Denies chest pain or fevernot negated.", "Denies chest pain or fevernegated."],
    }.items():
        page.select_option("#errors [name=error]", error)
        assert page.locator("#errors article:visible .negscope").all_text_contents() == sides


def test_report_handles_run_without_records(tmp_path):
    notes = write_jsonl(tmp_path / "n.jsonl", [{"text": 1}])
    assert (
        "text is not a string"
        in write_report(annotate_file(notes, tmp_path / "out"), "--input", notes).read_text()
    )


def test_report_size_is_independent_of_note_count(tmp_path):
    def measure_page(count):
        notes = write_jsonl(tmp_path / f"{count}.jsonl", [{"text": "Cough. Denies fever."}] * count)
        output = annotate_file(notes, tmp_path / str(count), "--terms", TERMS)
        return write_report(output, "--input", notes).stat().st_size

    assert measure_page(3000) < 1.02 * measure_page(30)
