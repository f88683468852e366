"""Measure what `train --from clinical` gains on a new style of text, and what it loses on clinical text.

    python -m benchmarks.adaptation DATA

The new style is biomedical abstracts. Neither model was trained on the clinical mentions.
"""

import argparse
from pathlib import Path

import negscope_core
from negscope_core.corpora.folds import split_folds
from negscope_core.corpora.gold import read_gold
from negscope_core.evaluate.in_process import evaluate
from negscope_core.evaluate.scores import score
from negscope_core.evaluate.tables import Row, Table
from negscope_core.training.trainer import Trainer

FOLD_COUNT = 12  # one of them, about a hundred abstracts, is the site's


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    others, site = split_folds(read_gold(data / "bioscope" / "abstracts.xml").documents, FOLD_COUNT)[0]
    base = negscope_core.load("clinical")
    trainer = Trainer("fast", base)
    models = base, trainer.train_model(trainer.select_documents(site))

    rows = []
    before, after = (score(evaluate(model, others))["kinds"] for model in models)
    for kind in before:
        for name, key in (("cue F1", "cue_f1"), ("PCS", "pcs")):
            rows.append(Row(f"Other abstracts: {kind}, {name}", [before[kind][key], after[kind][key]]))
    for name in ("negex_kit", "hard_cases"):
        documents = read_gold(data / name).documents
        scores = (score(evaluate(model, documents))["mentions"]["negated"]["f1"] for model in models)
        rows.append(Row(f"{name}: negated, F1", list(scores)))
    title = f"Adapted to {sum(len(doc.annotations or ()) for doc in site)} scopes in {len(site)} abstracts"
    print(Table(title, ["before", "after"], rows).to_markdown())


if __name__ == "__main__":
    main()
