"""Rebuild the tagger: `python -m negscope_models.tagger.recipe DATA/treebanks`."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from negscope_core.corpora.treebanks import Article, read_treebanks
from negscope_core.evaluate.tables import Row, Table
from negscope_core.learn.tagger import EPOCHS, Tagger, find_chunk_starts, get_tagger_directory
from negscope_core.storage.bundle import write_bundle

CARD = """\
# tagger

Lemmas, Penn Treebank POS tags and IOB chunk tags for biomedical English. The `morante2009` system takes its
features from it, where the paper used the GENIA tagger. It is not an annotation model, so `--model` does not
take it.

Two averaged structured perceptrons ({epochs} epochs) over hashed features give POS tags, then chunk tags.
Lemmas come from suffix rules, checked against a list of the treebanks' uninflected words. That list is the
only text in the bundle.

{accuracy}

Chunk F1 counts whole chunks, on predicted POS tags. The gold chunks are flattened from the trees by rule, in
the manner of CoNLL-2000. The treebanks have no lemmas, so lemma accuracy is not measured; nor is accuracy on
clinical notes, which will be lower.

## Training data

{words:,} words of {articles} articles. Every tenth article of each treebank was held out.

- CRAFT, the Colorado Richly Annotated Full-Text corpus, by the CRAFT project: CC BY 3.0. Words that it splits
  at hyphens are joined, as in GENIA.
- The GENIA treebank, without the abstracts that are also in BioScope: CC BY 3.0.
  Corpus annotations (c) GENIA Project.

## Rebuild

```sh
python -m negscope_models.tagger.recipe DATA/treebanks
```
"""


def select_test_articles(articles: Sequence[Article], treebank: str) -> list[Article]:
    return [article for article in articles if article.id.startswith(treebank)][9::10]


def measure_accuracy(tagger: Tagger, articles: Sequence[Article]) -> tuple[int, float, float]:
    """Return the number of words, POS accuracy and chunk F1."""
    sentences = [sentence for article in articles for sentence in article.sentences]
    gold = [word for sentence in sentences for word in sentence]
    tags = tagger.tag([[item.word for item in sentence] for sentence in sentences])
    correct_count = sum(item.pos == pos for item, pos in zip(gold, tags.pos, strict=True))
    expected, predicted = _collect_chunks([item.chunk for item in gold]), _collect_chunks(tags.chunks)
    return (
        len(gold),
        100 * correct_count / len(gold),
        200 * len(expected & predicted) / (len(expected) + len(predicted)),
    )


def _collect_chunks(tags: Sequence[str]) -> set[tuple[int, int, str]]:
    starts = find_chunk_starts(tags)
    spans = zip(starts, [*starts[1:], len(tags)], strict=True)
    return {(start, end, tags[start][2:]) for start, end in spans if tags[start] != "O"}


def build_tagger(articles: Sequence[Article]) -> tuple[Tagger, str]:
    """Return the tagger and its card."""
    tests = {name: select_test_articles(articles, name.lower()) for name in ("CRAFT", "GENIA")}
    tests["Both"] = tests["CRAFT"] + tests["GENIA"]
    test_ids = {article.id for article in tests["Both"]}
    training = [article for article in articles if article.id not in test_ids]
    sentences = [sentence for article in training for sentence in article.sentences]
    tagger = Tagger.fit(sentences)
    rows = [Row(name, (len(test), *measure_accuracy(tagger, test))) for name, test in tests.items()]
    table = Table(
        "Accuracy on held-out articles", ("Articles", "Words", "POS", "Chunk F1"), rows
    ).to_markdown()
    card = CARD.format(
        epochs=EPOCHS, accuracy=table[1:], words=sum(map(len, sentences)), articles=len(training)
    )
    return tagger, card


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("treebanks", type=Path)
    tagger, card = build_tagger(list(read_treebanks(parser.parse_args().treebanks)))
    write_bundle(get_tagger_directory(), "tagger", *tagger.export(), card)
    print(card)


if __name__ == "__main__":
    main()
