import re
from xml.sax.saxutils import escape

import pytest

from negscope_core.data.records import Annotation, Document
from negscope_core.evaluate.in_process import evaluate
from negscope_core.model import Model
from negscope_core.reproduction.morante2009 import tables
from negscope_core.reproduction.morante2009.measures import (
    compute_statistics,
    count_tokens,
    to_signal_documents,
)
from negscope_pipelines.cli import run_command


def as_bioscope(documents):
    """Each document with its first annotation's first cue."""
    parts = []
    for document in documents:
        text = document.text
        if document.annotations and (item := document.annotations[0]).kind == "negation":
            (start, end), (first, last) = item.scope, item.cue[0]
            cue = f'<cue type="negation" ref="x">{text[first:last]}</cue>'
            text = f'{text[:start]}<xcope id="x">{text[start:first]}{cue}{text[last:end]}</xcope>{text[end:]}'
        parts.append(f"<Document><DocID>{escape(document.id)}</DocID><sentence>{text}</sentence></Document>")
    return f"<DocumentSet>{''.join(parts)}</DocumentSet>"


def test_reproduce_prints_eight_tables_and_reuses_cached_folds(invented_gold, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(tables, "FOLD_COUNT", 2)
    corpus = tmp_path / "bioscope"
    corpus.mkdir()
    (corpus / "abstracts.xml").write_text(as_bioscope(invented_gold[:36]))
    (corpus / "full_papers.xml").write_text(as_bioscope(invented_gold[36:]))
    command = ["reproduce", "morante2009", "--cache", str(tmp_path / "cache"), "--workers", "1", "--data"]

    assert run_command([*command, str(tmp_path)]) == 0
    first = capsys.readouterr()
    assert re.findall(r"### Table (\d)", first.out) == list("12345678")
    assert re.search(r"Documents +\| 36 \(1,273\) +\| 12 \(9\)", first.out)
    assert re.search(r"Papers, metalearner .* 100\.0 \(50\.3\)", first.out)
    assert "Papers, fast" in first.out

    assert run_command([*command, str(corpus)]) == 0
    second = capsys.readouterr()
    assert second.out == first.out
    assert second.err.count("3 of 3 folds are cached") == 2


@pytest.mark.parametrize(
    ("paper", "status", "message"), [("morante2009", 1, "abstracts.xml"), ("x", 2, "choose")]
)
def test_reproduce_reports_invalid_directory_or_paper(paper, status, message, tmp_path, capsys):
    assert run_command(["reproduce", paper, "--data", str(tmp_path)]) == status
    assert message in capsys.readouterr().err


def test_compute_statistics_counts_each_cue_part(invented_gold):
    figures = compute_statistics(to_signal_documents(invented_gold[:6]))
    assert (figures["Sentences"], figures["Negation signals"]) == (6, 6)
    assert figures["% scopes to the left"] == pytest.approx(100 * 2 / 6)  # "not" and "nor"


def test_count_tokens_scores_inside_and_outside_tokens(morante):
    too_long = Annotation("negation", ((16, 18),), (16, 30))
    documents = [
        Document("a", "The patient has no fever, but the cough persists.", annotations=[too_long]),
        Document("b", "The fever was not seen.", annotations=[]),
    ]
    assert count_tokens(Model(morante).run(documents)) == {
        **{"cue_gold": 1, "cue_predicted": 2, "cue_right": 1},
        **{"scope_gold": 11, "scope_predicted": 17, "scope_right": 9},
    }


def test_spurious_signal_lowers_only_strict_pcs(morante):
    right = Annotation("negation", ((16, 18),), (16, 24))
    documents = [
        Document("a", "The patient has no fever, but the cough persists.", annotations=[right]),
        Document("b", "The fever was not seen.", annotations=[]),
    ]
    tally = tables._VariantCounts(evaluate(Model(morante), documents))
    assert (tally.get_signal_figures("no"), tally.compute_strict_pcs()) == ([1, 100], 50)
