"""Rebuild and score the `biomedical` model: `python -m negscope_models.biomedical.recipe DATA`."""

from pathlib import Path

from negscope_core.corpora.gold import read_gold
from negscope_core.model import Model
from negscope_core.training.fast.calibration import calibrate_system
from negscope_core.training.fast.fitting import fit_system
from negscope_models.building import (
    FOLD_COUNT,
    Fold,
    parse_recipe_arguments,
    render_score_table,
    train_calibrated_folds,
)

CARD = """\
# biomedical

Negation and uncertainty (BioScope's speculation) in biomedical abstracts and papers, in English. It marks
cues and scopes, and no targets, so a mention anywhere in a scope is flagged. For clinical notes use
`clinical`.

## Training data

The {abstracts:,} abstracts and {papers} full papers of the BioScope corpus, labelled by the BioScope team at
the University of Szeged (Vincze, Szarvas, Farkas, Móra and Csirik, 2008), listed as CC BY 2.0 and offered for
research. The 13 cues that lie outside their scope are left out. Word classes come from
[words](../words/MODEL_CARD.md).

## Scores

PCS is the share of gold scopes found with exactly their cue and both their ends. Cues are predicted unless a
column says otherwise. The shipped model is trained on abstracts and papers together, so these are the scores
of the same recipe on less text.

{tables}

[The 2009 paper's tables](../../../docs/morante2009.md) score negation in ten folds. Features and settings
were chosen on three tenths of the abstracts. The papers' labels were used for no choice; the rule that ends a
scope before a closing reference follows the abstracts, and matters most on the papers.

## Limits

Confidence is calibrated on abstracts, and runs high on full papers. The bundle stores hashes of words and the
list of its cues, and no running text.

## Rebuild

```sh
python -m negscope_models.biomedical.recipe DATA --workers 2
```
"""


def build_model(data: Path, worker_count: int) -> tuple[Model, str]:
    """Return the model and its card."""
    abstracts, papers = (
        read_gold(data / "bioscope" / name).documents for name in ("abstracts.xml", "full_papers.xml")
    )
    folds, samples = train_calibrated_folds(fit_system, abstracts, worker_count)
    transfer = Fold(calibrate_system(fit_system(abstracts), samples), papers)
    tables = [
        render_score_table(f"Abstracts, {FOLD_COUNT}-fold by document", folds),
        render_score_table("Papers, trained on abstracts", [transfer]),
    ]
    card = CARD.format(abstracts=len(abstracts), papers=len(papers), tables="\n\n".join(tables))
    return Model(calibrate_system(fit_system(abstracts + papers), samples)), card


def main() -> None:
    arguments = parse_recipe_arguments(__doc__)
    model, card = build_model(arguments.data, arguments.workers)
    model.save(Path(__file__).parent, card)
    print(card)


if __name__ == "__main__":
    main()
