from statistics import fmean

import pytest

from negscope_core.corpora.folds import split_folds
from negscope_core.corpora.gold import read_gold
from negscope_core.data.records import Document
from negscope_core.errors import InputError
from negscope_core.evaluate.operators import ALL_OCCURRENCES, score_operators
from negscope_core.reproduction.desitter2003 import published
from negscope_core.reproduction.desitter2003.duplicates import group_duplicates
from negscope_core.reproduction.desitter2003.experiments import count_fillers, train_as_published
from negscope_core.reproduction.desitter2003.tables import CORPUS, SLOTS, reproduce
from negscope_core.systems.slots.system import SlotSystem


def test_published_table_3_averages_to_overall_row():
    means = [fmean(column) for column in zip(*published.TABLE_3.values(), strict=True)]
    assert means == pytest.approx(published.OVERALL, abs=1.5)


def test_group_duplicates_ignores_headers():
    body = "we need a tester who knows databases and likes long walks on the beach"
    texts = [
        f"From: one\n\n{body}",
        f"From: two\n\n{body} today",
        "From: one\n\nbakers wanted for night work",
    ]
    groups = group_duplicates([Document(str(number), text) for number, text in enumerate(texts)])
    assert groups["0"] == groups["1"] != groups["2"]


def test_reproduce_builds_every_table(tmp_path):
    for number in range(14):
        lines = (f"{slot.replace('_', '')}: <{slot}>v{number}</{slot}>" for slot in SLOTS)
        (tmp_path / f"job{number}.tagged").write_text(
            "\n".join(lines) + f"\n\nOnly w{number} x{number} here."
        )
    tables = list(reproduce(tmp_path, tmp_path / "cache", 1))
    assert [table.title.partition(":")[0] for table in tables] == [
        *(f"Table {number}" for number in range(1, 7)),
        "Past the paper",
    ]
    assert all(len(row.ours) == len(table.columns) for table in tables for row in table.rows)
    assert "(55.5)" in tables[2].to_markdown()
    assert tables[-1].rows[len(SLOTS)].ours[2] > 90


def test_reproduce_rejects_other_corpus(tmp_path):
    (tmp_path / "note.tagged").write_text("<dose>5 mg</dose>")
    with pytest.raises(InputError, match="not the Software Jobs corpus"):
        next(reproduce(tmp_path, tmp_path, 1))


@pytest.mark.parametrize(("train", "floor"), [(train_as_published, 55), (SlotSystem.train, 75)])
def test_systems_are_accurate_on_held_out_postings(shared_data, train, floor):
    training, test = split_folds(read_gold(shared_data / CORPUS).documents, 3)[0]
    scores = score_operators(count_fillers(train(training), test))[ALL_OCCURRENCES]["exact"]
    assert scores["macro"]["f1"] > floor
