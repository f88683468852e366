"""The float network's outputs on development text, stored so that tests can check the int8 kernels."""

from pathlib import Path

import numpy as np

from negscope_core.assertion.classifier import SCOPE_FEATURE_COUNT, StatusClassifier
from negscope_core.assertion.sequence import BOUNDARY_ROW
from negscope_core.data.batch import Array
from negscope_core.training.status_network import Minibatch, StatusNetwork
from negscope_models.clinical.status.corpora import StatusDocument, load_marked_documents
from negscope_models.clinical.status.encoding import encode_texts

REFERENCE_PATH = Path(__file__).with_name("network_outputs.npy")


def load_reference_documents() -> list[StatusDocument]:
    return [document for document in load_marked_documents() if document.id.startswith("dev-typed-notes")]


def compute_reference_outputs(network: StatusNetwork, classifier: StatusClassifier) -> Array:
    """Return float16 (mentions, labels): calibrated probabilities where no annotation flags a mention."""
    documents = load_reference_documents()
    texts = encode_texts([document.text for document in documents])
    row_by_key = dict(zip(classifier.word_keys.tolist(), classifier.word_rows.tolist(), strict=True))
    rows = np.array(list(map(row_by_key.get, texts.keys.tolist(), texts.oov_rows.tolist(), strict=True)))
    indexes = np.array([index for index, document in enumerate(documents) for _ in document.labels])
    spans, _ = texts.locate_spans(indexes, [span for document in documents for span in document.labels])
    scope_inputs = np.zeros((len(spans), SCOPE_FEATURE_COUNT + 1), np.float32)
    scope_inputs[:, -1] = 1
    weights = network.weights._replace(output=classifier.head.output, output_bias=classifier.head.output_bias)
    batch = Minibatch(np.r_[BOUNDARY_ROW, rows[texts.words]], spans + 1, scope_inputs)
    return StatusNetwork(network.frozen_vectors, weights).predict(batch).astype(np.float16)
