import csv
import json

import pytest

from negscope_core.corpora.gold import read_gold
from negscope_core.corpora.sheet_reader import build_documents
from negscope_pipelines.cli import run_command

MARKUP = "\"'></script><img src=x onerror=alert(1)>{{7*7}}"
TEXT = f"😀 Zanzibar denies fever.\r\nHas gout and the sugars. Mother had asthma. {MARKUP}"
SELECT_WORDS = """(words) => {
  const node = [...document.getElementById("note").childNodes].find((n) => n.textContent.includes(words));
  const start = node.textContent.indexOf(words);
  getSelection().setBaseAndExtent(node, start, node, start + words.length);
}"""


@pytest.fixture(scope="module")
def page_path(tmp_path_factory):
    directory = tmp_path_factory.mktemp("page")
    notes, terms, run, path = (directory / name for name in ("n.jsonl", "terms.txt", "out", "chart.html"))
    notes.write_text(json.dumps({"id": "=007", "text": TEXT}))
    terms.write_text("fever\ngout\nasthma\n")
    assert run_command(["annotate", str(notes), "-o", str(run), "--terms", str(terms), "--workers", "1"]) == 0
    assert run_command(["review", str(run), "--input", str(notes), "--by", "id", "-o", str(path)]) == 0
    return path


@pytest.fixture
def page(browser, page_path):
    """Afterwards, checks that the page requested nothing and that its script ran without an error."""
    context, errors = browser.new_context(), []
    page = context.new_page()
    page.on("request", lambda request: request.url == page_path.as_uri() or errors.append(request.url))
    page.on("console", errors.append)
    page.on("pageerror", errors.append)
    page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else errors.append(dialog))
    page.goto(page_path.as_uri())
    yield page
    context.close()
    assert not errors


def send_keys(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def save_sheet(page, path):
    with page.expect_download() as download:
        page.keyboard.press("Control+s")
    download.value.save_as(path)
    with path.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def test_page_shows_markup_as_text_and_hides_the_prediction_when_blind(page):
    assert (page.text_content("#note"), page.text_content("mark")) == (TEXT, "fever")
    assert page.text_content("#accept-label") == "Accept negated"
    send_keys(page, "b", "Enter")
    page.reload()
    assert page.text_content("#accept-label") == "Model: hidden"
    assert (page.locator(".predicted").count(), page.text_content("#progress-text")) == (0, "0 of 4 done")


def test_page_keeps_decisions_through_undo_reload_save_and_load(page, tmp_path):
    send_keys(page, "Enter", "g", "z", "/")
    page.keyboard.type('=shares, "x"')
    send_keys(page, "Enter", "b", "h", "s")
    page.evaluate(SELECT_WORDS, " sugars")
    send_keys(page, "m")
    page.select_option("#concept", "gout")
    send_keys(page, "p", "Enter")
    page.reload()
    assert page.text_content("#progress-text") == "5 of 5 done, 1 skipped"
    stored = page.evaluate("JSON.stringify([localStorage, sessionStorage, document.cookie])")
    assert not [word for word in ("Zanzibar", "fever", "gout", "sugars", "=007") if word in stored]

    rows = save_sheet(page, tmp_path / "saved.csv")
    assert [row["reviewed_status"] for row in rows] == ["negated", "historical", "skip", "done", "present"]
    assert (rows[1]["comment"], rows[0]["blind"], rows[1]["blind"]) == ('\'=shares, "x"', "", "yes")
    assert (TEXT[int(rows[4]["start"]) : int(rows[4]["end"])], rows[4]["concept"]) == ("sugars", "gout")
    missed = build_documents(read_gold(tmp_path / "saved.csv").sheets[0].rows)[-1]
    assert missed.text[missed.mentions[0]["start"] : missed.mentions[0]["end"]] == "sugars"

    page.click("#clear")
    assert page.text_content("#progress-text") == "0 of 4 done"
    page.set_input_files("#file", tmp_path / "saved.csv")
    page.wait_for_selector("#message:has-text('Loaded 5')")
    assert save_sheet(page, tmp_path / "again.csv") == rows


def test_page_loads_a_spreadsheets_file_and_refuses_an_invalid_one(page, tmp_path):
    rows = save_sheet(page, tmp_path / "blank.csv")
    rows.append(rows[-1] | {"mention": "Sugars", "reviewed_status": "present"})
    for change, expected in (
        ({"reviewed_status": "negatd"}, "row 2 has an invalid"),
        ({"sample": "other"}, "another sample"),
        ({"reviewed_status": "Other Person"}, "Loaded 2"),
    ):
        path = tmp_path / "edited.csv"
        with path.open("w", encoding="cp1252", errors="replace", newline="") as stream:
            writer = csv.DictWriter(stream, rows[0], delimiter=";")
            writer.writeheader()
            writer.writerows([rows[0] | change, *rows[1:]])
        page.set_input_files("#file", path)
        page.wait_for_selector(f"#message:has-text('{expected}')")
    assert page.text_content("#progress-text") == "2 of 5 done"


def test_page_shares_decisions_between_tabs(page, page_path):
    other = page.context.new_page()
    other.goto(page_path.as_uri())
    send_keys(other, "n")
    other.close()
    page.wait_for_selector("#progress-text:has-text('1 of 4')")
    assert page.get_attribute("[data-status=negated]", "aria-pressed") == "true"
