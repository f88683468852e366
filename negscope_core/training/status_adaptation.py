"""Fine-tune the status classifier's head on a site's labelled mentions, with NumPy alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import softmax

from negscope_core.assertion.classifier import SCOPE_FEATURE_COUNT, Head, StatusClassifier
from negscope_core.assertion.labels import STATUS_OF_LABEL, get_label_flags
from negscope_core.data.batch import Array, Batch, batch_documents
from negscope_core.data.records import Document
from negscope_core.errors import ModelError
from negscope_core.model import Model, get_stage_names
from negscope_core.systems import System

STEP_COUNT, LEARNING_RATE, BATCH_SIZE = 150, 0.002, 512
DROPOUT_RATE = 0.3
REHEARSAL_WEIGHT = 1000  # the rehearsal inputs together count as this many labelled mentions
WEIGHT_DECAY = 0.04  # per step, towards the base model


def get_allowed_labels(mention: Mapping[str, Any]) -> list[bool]:
    """Return whether each label agrees with the `status` and the flags that `mention` has."""
    return [
        mention.get("status", status) == status
        and all(mention.get(flag, value) == value for flag, value in get_label_flags(label).items())
        for label, status in STATUS_OF_LABEL.items()
    ]


def iter_tagged_batches(system: System, documents: Sequence[Document]) -> Iterator[tuple[Batch, Array]]:
    """Yield the documents that have mentions in batches, ready to classify, with their scope confidences."""
    tagger = Model(system)  # without terms and rules
    for group in batch_documents(document for document in documents if document.mentions):
        batch = Batch.from_documents(group)
        for name in get_stage_names()[:-1]:
            batch = getattr(tagger, name)(batch)
        yield batch, tagger.get_scope_confidences(batch)


def extract_inputs(model: Model, documents: Sequence[Document]) -> tuple[Array, Array]:
    """Return the head's inputs, and bool (mentions, labels), for each mention of `documents` in order."""
    if model.classifier is None:
        raise ModelError(f"model {model.name} has no status classifier; train --from clinical")
    parts = [np.empty((0, len(model.classifier.rehearsal_scales)), np.float32)]
    parts += [
        model.classifier.extract_features(batch, batch.mention_spans, confidences)
        for batch, confidences in iter_tagged_batches(model.system, documents)
    ]
    allowed = [get_allowed_labels(mention) for document in documents for mention in document.mentions or ()]
    return np.vstack(parts), np.array(allowed, bool).reshape(-1, len(STATUS_OF_LABEL))


def compute_logits(head: Head, inputs: Array) -> tuple[Array, Array]:
    """Return the hidden layer and the logits for the rows of `StatusClassifier.extract_features`."""
    hidden = np.maximum(inputs @ head.hidden + head.hidden_bias, 0)
    return hidden, hidden @ head.output + inputs[:, -SCOPE_FEATURE_COUNT:] @ head.scope + head.output_bias


def adapt_classifier(model: Model, documents: Sequence[Document]) -> StatusClassifier:
    """Return the classifier of `model`, fine-tuned on the mentions of `documents`.

    A mention has `start`, `end` and a `status` or some flags. One whose labels contradict is left out.
    """
    inputs, allowed = extract_inputs(model, documents)
    assert model.classifier
    return adapt_head(model.classifier, inputs, allowed)


def adapt_head(classifier: StatusClassifier, inputs: Array, allowed: Array) -> StatusClassifier:
    """Fine-tune on the arrays of `extract_inputs`. The same arrays always give the same classifier.

    The loss also keeps the base model's predictions on its rehearsal inputs, so other styles lose little.
    """
    is_informative = allowed.any(axis=1) & ~allowed.all(axis=1)
    if not is_informative.any():
        return classifier
    inputs, allowed, base = inputs[is_informative], allowed[is_informative], classifier.head
    rehearsal = classifier.rehearsal_inputs * classifier.rehearsal_scales
    rehearsal_targets = softmax(compute_logits(base, rehearsal)[1], axis=1)
    # Adam moves every weight equally far, so its steps are divided by the spread of the weight's input.
    spreads = np.maximum(rehearsal.std(axis=0), 0.2)[:, None]
    step_scales: tuple[Array | int, ...] = 1 / spreads / 2, 1, 1, 1, 1
    rng = np.random.default_rng(0)
    head = Head._make(array.copy() for array in base)
    moments = [np.zeros((2, *array.shape), np.float32) for array in base]
    site_share = len(inputs) / (len(inputs) + REHEARSAL_WEIGHT)
    for step in range(1, STEP_COUNT + 1):
        rows, rehearsal_rows = (rng.permutation(len(array))[:BATCH_SIZE] for array in (inputs, rehearsal))
        noisy = inputs[rows]
        is_kept = rng.random((len(rows), len(spreads) - SCOPE_FEATURE_COUNT), np.float32) > DROPOUT_RATE
        noisy[:, :-SCOPE_FEATURE_COUNT] *= is_kept / np.float32(1 - DROPOUT_RATE)
        batch = np.vstack([noisy, rehearsal[rehearsal_rows]])
        hidden, logits = compute_logits(head, batch)
        site_targets = softmax(np.where(allowed[rows], logits[: len(rows)], -np.inf), axis=1)
        errors = softmax(logits, axis=1) - np.vstack([site_targets, rehearsal_targets[rehearsal_rows]])
        errors[: len(rows)] *= site_share / len(rows)
        errors[len(rows) :] *= (1 - site_share) / len(rehearsal_rows)
        gradients = _compute_gradients(head, batch, hidden, errors)
        rate = LEARNING_RATE * (1 - step / STEP_COUNT)
        for weights, origin, gradient, moment, scale in zip(
            head, base, gradients, moments, step_scales, strict=True
        ):
            moment[0] += 0.1 * (gradient - moment[0])
            moment[1] += max(0.01, 1 / step) * (gradient**2 - moment[1])
            weights -= rate * scale * moment[0] / (np.sqrt(moment[1]) + 1e-6)
            weights -= WEIGHT_DECAY * rate / LEARNING_RATE * (weights - origin)
    return replace(classifier, head=head)


def _compute_gradients(head: Head, inputs: Array, hidden: Array, errors: Array) -> Head:
    """Backpropagate `errors`, the gradient of the loss with respect to the logits."""
    hidden_errors = errors @ head.output.T * (hidden > 0)
    return Head(
        inputs.T @ hidden_errors,
        hidden_errors.sum(axis=0),
        hidden.T @ errors,
        inputs[:, -SCOPE_FEATURE_COUNT:].T @ errors,
        errors.sum(axis=0),
    )
