"""Rebuild the status classifier of `clinical`: `python -m negscope_models.clinical.status.recipe DATA`.

It keeps the shipped scope tagger, needs the `status` extra, and downloads MiniLM's word piece embeddings.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from negscope_core.assertion.classifier import StatusClassifier
from negscope_core.assertion.sequence import RESERVED_ROW_COUNT
from negscope_core.data.batch import Array
from negscope_core.model import Model, load
from negscope_core.systems import System
from negscope_core.training.status_adaptation import extract_inputs
from negscope_core.training.status_calibration import calibrate_head, favour_tagger_negation
from negscope_core.training.status_examples import Layout, Phrases, StatusExamples
from negscope_core.training.status_export import export_classifier, quantize_columns
from negscope_core.training.status_fitting import fit_network
from negscope_core.training.status_network import StatusNetwork
from negscope_models.clinical.corpora import MODEL_DIRECTORY
from negscope_models.clinical.status import corpora
from negscope_models.clinical.status.card import HEADING, render_card_section
from negscope_models.clinical.status.corpora import StatusDocument
from negscope_models.clinical.status.encoding import encode_texts
from negscope_models.clinical.status.examples import add_scope_documents, build_examples, collect_mentions
from negscope_models.clinical.status.findings import count_labelled_names, load_ontology_names
from negscope_models.clinical.status.reference import REFERENCE_PATH, compute_reference_outputs
from negscope_models.clinical.status.vocabulary import Vocabulary, build_vocabulary
from negscope_models.clinical.status.word_pieces import WordPieces

STEP_COUNT = 11_000
GENERATED_COUNT = 24_000
ONTOLOGY_SWAP_COUNT = 10_000  # names that replace mentions, beside the labelled ones
REHEARSAL_COUNT = 4000
PUBLIC_WEIGHT = 4  # in calibration, as the invented text is much denser in difficult mentions than real notes
# A document's weight in ranking words by frequency, by source; 0.6 for the others.
_VOCABULARY_WEIGHTS = {"invented": 2, "marked": 3, "scopes": 2, "generated": 0.2, "tcga": 0.1}


class TrainingData(NamedTuple):
    examples: StatusExamples
    layout: Layout
    findings: Phrases
    vocabulary: Vocabulary
    word_keys: Array


def prepare_data(
    system: System, data_directory: Path, all_documents: Sequence[StatusDocument], left_out: Sequence[str]
) -> TrainingData:
    """Prepare all but the development split and the `left_out` sources."""
    documents = [item for item in all_documents if not item.is_development and item.source not in left_out]
    excluded_ids = {item.id for item in all_documents} - {item.id for item in documents}
    names, ontology_names = sorted(count_labelled_names(documents)), load_ontology_names(data_directory)
    scopes = add_scope_documents(data_directory, documents, excluded_ids)
    documents += corpora.generate_status_documents(GENERATED_COUNT)
    pieces = WordPieces()
    dictionary = " ".join([*pieces.list_whole_words(), *map(str, range(1900, 2100))])
    texts = encode_texts([*(item.text for item in documents), *names, *ontology_names, dictionary])
    weights = [_VOCABULARY_WEIGHTS.get(item.source, 0.6) for item in documents] + [1] * len(names)
    vocabulary = build_vocabulary(
        texts,
        np.array(weights + [0] * (len(ontology_names) + 1)),
        pieces.split_words(texts.spellings),
        pieces.vectors,
        np.unique(texts.words[texts.bounds[len(documents)] :]),
    )
    mentions = collect_mentions(system, documents, scopes, [name for name in names if len(name.split()) <= 4])
    ontology_sample = np.random.default_rng(0).permutation(len(ontology_names))[:ONTOLOGY_SWAP_COUNT]
    findings = texts.get_phrases(
        len(documents) + np.r_[np.repeat(np.arange(len(names)), 2), len(names) + ontology_sample]
    )
    return TrainingData(
        build_examples(system, documents, mentions, texts), texts.layout, findings, vocabulary, texts.keys
    )


def finish_classifier(
    system: System, network: StatusNetwork, data: TrainingData, documents: Sequence[StatusDocument]
) -> StatusClassifier:
    """Quantise `network`, calibrate it on the development split of `documents`, and add rehearsal inputs."""
    rows = data.vocabulary.rows[:, 0]
    is_known = rows >= RESERVED_ROW_COUNT
    classifier = export_classifier(network, data.word_keys[is_known], rows[is_known])
    model = Model(system, classifier=classifier)
    development = [item for item in documents if item.is_development]
    weights = [
        PUBLIC_WEIGHT if item.source in corpora.PUBLIC_SOURCES else 1
        for item in development
        for _ in item.labels
    ]
    arrays = extract_inputs(model, [item.to_gold() for item in development])
    head = favour_tagger_negation(calibrate_head(classifier.head, *arrays, np.array(weights)))
    invented = [
        item for item in documents if item.source in ("invented", "marked") and not item.is_development
    ]
    inputs, _ = extract_inputs(model, [item.to_gold() for item in invented])
    rehearsal_inputs, scales = quantize_columns(
        np.random.default_rng(0).permutation(inputs)[:REHEARSAL_COUNT]
    )
    return replace(classifier, head=head, rehearsal_inputs=rehearsal_inputs, rehearsal_scales=scales)


def train_classifier(
    system: System, data_directory: Path, left_out: Sequence[str] = ()
) -> tuple[StatusClassifier, StatusNetwork]:
    documents = corpora.load_documents(data_directory)
    data = prepare_data(system, data_directory, documents, left_out)
    network = fit_network(data.examples, data.layout, data.findings, *data.vocabulary, STEP_COUNT)
    return finish_classifier(
        system, network, data, [item for item in documents if item.source not in left_out]
    ), network


def save_clinical(model: Model, network: StatusNetwork, card: str, data_directory: Path) -> None:
    """Replace the shipped bundle, the classifier's section of `card`, and the network's stored outputs."""
    assert model.classifier
    section = render_card_section(model, corpora.load_documents(data_directory))
    model.save(MODEL_DIRECTORY, f"{card.partition(HEADING)[0].rstrip()}\n\n{section}")
    np.save(REFERENCE_PATH, compute_reference_outputs(network, model.classifier))
    print(section)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that holds the corpora")
    parser.add_argument("--leave-out", nargs="+", default=(), choices=corpora.PUBLIC_SOURCES)
    parser.add_argument("--output", type=Path, help="save the model here, and leave `clinical` unchanged")
    arguments = parser.parse_args()
    if arguments.leave_out and not arguments.output:
        parser.error("--leave-out needs --output")
    system = load("clinical").system
    classifier, network = train_classifier(system, arguments.data, arguments.leave_out)
    model = Model(system, classifier=classifier)
    if arguments.output:
        model.save(arguments.output)
    else:
        save_clinical(model, network, (MODEL_DIRECTORY / "MODEL_CARD.md").read_text("utf-8"), arguments.data)


if __name__ == "__main__":
    main()
