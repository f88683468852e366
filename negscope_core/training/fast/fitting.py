"""Training the fast system: scikit-learn for the filter and the cues, CRFsuite for scopes and targets."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.linear_model import LogisticRegression

from negscope_core.corpora.folds import get_note_id, split_folds
from negscope_core.data.batch import Array
from negscope_core.data.records import Document
from negscope_core.errors import ModelError
from negscope_core.learn.crf import FeatureSequences, export_crf, fit_crf
from negscope_core.learn.naive_bayes import fit_naive_bayes
from negscope_core.systems.fast.cue_decisions import NO_CUE, build_cue_candidates
from negscope_core.systems.fast.cue_features import CUE_TEMPLATES, LEXICAL_TEMPLATE_IDS
from negscope_core.systems.fast.feature_hashing import FEATURE_COUNT
from negscope_core.systems.fast.filter import MAX_SCORE, score_sentences
from negscope_core.systems.fast.lexicon import ODDS_SCALE, WORD_ID_MASK, replace_log_odds
from negscope_core.systems.fast.parameters import SparseWeights
from negscope_core.systems.fast.scope_decoder import LABEL_COUNT, OUTSIDE, STOP
from negscope_core.systems.fast.scope_features import SCOPE_TEMPLATES
from negscope_core.systems.fast.system import FastSystem
from negscope_core.training.fast.calibration import calibrate_system, collect_calibration_samples
from negscope_core.training.fast.examples import build_cue_examples, build_scope_examples
from negscope_core.training.fast.gold import (
    GoldBatch,
    collect_kinds,
    encode_gold_labels,
    fill_missing_targets,
    find_kinds_with_targets,
)
from negscope_core.training.fast.vocabulary import (
    build_lexicon,
    collect_cue_words,
    collect_part_pairs,
    load_word_classes,
    lookup_gold_words,
)

CUE_L2_ALPHA = 2.5
LEXICAL_FEATURE_SCALE = 4.0  # otherwise the many context features outweigh the few that identify the word
CRF_L2_PENALTY, CRF_ITERATIONS = 1.0, 80  # the penalty is CRFsuite's c2
WORD_DROPOUT_RATE = 0.05  # so that class features learn to cover unknown words
_MIN_ITEMS_TO_DROP_SINGLETONS = 5000
_MIN_COUNT_TO_NEED_TARGET = 400
_CALIBRATION_FOLDS, _MIN_ANNOTATIONS_TO_CALIBRATE = 4, 400

_MAX_FILTER_MISS_RATE = 0.001  # among the training sentences that have a cue
_MAX_FILTER_THRESHOLD = -4 * ODDS_SCALE  # unseen text has cues in lower-scoring sentences than training text
_MIN_FILTER_COUNT = 5  # rarer words would overfit the threshold, which is chosen on the training set


def train_system(documents: Sequence[Document]) -> FastSystem:
    """Fit on the labelled `documents`, and calibrate with a second fit on three quarters of the notes."""
    labeled = [document for document in documents if document.annotations is not None]
    system = fit_system(labeled)
    annotation_count = sum(len(document.annotations or ()) for document in labeled)
    note_count = len(set(map(get_note_id, labeled)))
    if annotation_count < _MIN_ANNOTATIONS_TO_CALIBRATE or note_count < 2 * _CALIBRATION_FOLDS:
        return system
    training, held_out = split_folds(labeled, _CALIBRATION_FOLDS)[0]
    if not collect_kinds(training):
        return system
    return calibrate_system(system, collect_calibration_samples(fit_system(training), held_out))


def fit_system(documents: Sequence[Document], l2_penalty: float = CRF_L2_PENALTY) -> FastSystem:
    """Return a model whose confidence is not calibrated."""
    kinds = collect_kinds(documents)
    if not kinds:
        raise ModelError(
            "no annotation in the training data has a cue; for spans without cues use --system slots"
        )
    has_targets = any(item.targets for document in documents for item in document.annotations or ())
    complete = [
        document
        for document in documents
        if all(item.targets is not None for item in document.annotations or ())
    ]
    if has_targets and len(complete) < len(documents):
        documents = fill_missing_targets(documents, fit_system(complete) if collect_kinds(complete) else None)
    gold = encode_gold_labels(documents, kinds)
    if not len(gold.annotations.rows):
        raise ModelError("every cue in the training data is white space")

    lexicon, tag_weights = build_lexicon(gold), load_word_classes().tag_weights
    words = lookup_gold_words(lexicon, gold)
    entries, filter_threshold = _fit_filter(lexicon.entries, gold, words)
    part_pairs = collect_part_pairs(gold, words)
    candidates = build_cue_candidates(lexicon, part_pairs)
    cue_weights = _fit_cues(*build_cue_examples(CUE_TEMPLATES, candidates, gold, words))
    chains, labels = build_scope_examples(SCOPE_TEMPLATES, tag_weights, gold, apply_word_dropout(words))
    scope_weights, transition = _fit_scopes(chains, labels, l2_penalty)
    return FastSystem(
        kinds=kinds,
        has_targets=has_targets,
        cue_words=tuple(collect_cue_words(gold)),
        filter_threshold=filter_threshold,
        lexicon=lexicon._replace(entries=entries),
        tag_weights=tag_weights,
        cue_weights=cue_weights,
        part_pairs=part_pairs,
        scope_weights=scope_weights,
        transition=transition,
        calibration=np.tile(np.array([1, 0], np.float32), (len(kinds), 1)),
        needs_target=find_kinds_with_targets(gold, len(kinds), _MIN_COUNT_TO_NEED_TARGET),
    )


def apply_word_dropout(words: Array) -> Array:
    """Return the entries `words`, with a fixed random share of their word ids set to 0."""
    is_dropped = np.random.default_rng(0).random(len(words)) < WORD_DROPOUT_RATE
    return np.where(is_dropped, words & ~WORD_ID_MASK, words)


def _fit_filter(entries: Array, gold: GoldBatch, words: Array) -> tuple[Array, int]:
    """Return `entries` with their Naive Bayes log-odds, and a filter threshold that is set for recall."""
    sentences, word_ids = gold.batch.sentences, words & WORD_ID_MASK
    has_cue = np.add.reduceat(gold.token_labels != NO_CUE, sentences[:, 0]) > 0
    if has_cue.all():
        return entries, -MAX_SCORE
    log_odds = fit_naive_bayes(word_ids, sentences, has_cue, len(entries)).weights
    is_frequent = np.bincount(word_ids, minlength=len(entries)) >= _MIN_FILTER_COUNT
    entries = replace_log_odds(entries, log_odds * is_frequent)
    scores = np.sort(score_sentences(entries[word_ids], sentences)[has_cue])
    return entries, min(int(scores[int(_MAX_FILTER_MISS_RATE * len(scores))]), _MAX_FILTER_THRESHOLD)


def _fit_cues(ids: Array, labels: Array) -> SparseWeights:
    """Fit a logistic regression to ids: int32 (decisions, templates) and labels: bool (decisions,)."""
    used_ids, columns = np.unique(ids, return_inverse=True)
    is_lexical = [template_id in LEXICAL_TEMPLATE_IDS for template_id, _ in CUE_TEMPLATES]
    scales = np.ones(len(used_ids))
    scales[columns.reshape(ids.shape)[:, is_lexical]] = LEXICAL_FEATURE_SCALE
    columns = columns.ravel()
    # Append one all-zero row for each class: `LogisticRegression.fit` requires both in the labels.
    bounds = [*range(0, ids.size + 1, ids.shape[1]), ids.size, ids.size]
    samples = csr_matrix((scales[columns], columns, bounds), (len(ids) + 2, len(used_ids)))
    samples.sum_duplicates()
    regression = LogisticRegression(alpha=CUE_L2_ALPHA, solver="newton-cg", tol=1e-5, fit_intercept=False)
    weights = np.zeros((FEATURE_COUNT, 1))
    weights[used_ids, 0] = regression.fit(samples, [*labels, True, False]).coef_[0] * scales
    return SparseWeights.from_dense(CUE_TEMPLATES, weights, _compute_log2_counts(ids))


def _fit_scopes(chains: FeatureSequences, labels: Array, l2_penalty: float) -> tuple[SparseWeights, Array]:
    """Return a CRF's weights and transitions, shifted so that an OUTSIDE token scores 0."""
    log2_counts = _compute_log2_counts(chains.features)
    # Features seen once only memorize, yet they make up most of the training time and the model's size.
    is_used = log2_counts > (len(labels) > _MIN_ITEMS_TO_DROP_SINGLETONS)
    chains = FeatureSequences(np.where(is_used[chains.features], chains.features, -1), chains.bounds)
    trained = fit_crf(chains, labels, algorithm="lbfgs", c2=l2_penalty, max_iterations=CRF_ITERATIONS)
    crf = export_crf(trained, FEATURE_COUNT, LABEL_COUNT)
    transition = crf.transition[:OUTSIDE, :OUTSIDE].copy()
    transition[STOP, STOP] = 0
    if OUTSIDE in labels:
        transition[STOP, STOP] = crf.transition[STOP, OUTSIDE]
        transition -= crf.transition[OUTSIDE, OUTSIDE]
    weights = crf.state[:, :OUTSIDE] - crf.state[:, OUTSIDE:]
    return SparseWeights.from_dense(SCOPE_TEMPLATES, weights, log2_counts), transition


def _compute_log2_counts(ids: Array) -> Array:
    """Return uint8 (FEATURE_COUNT,): the bit length of each feature's count in `ids`."""
    return np.frexp(np.bincount(ids.ravel(), minlength=FEATURE_COUNT))[1].astype(np.uint8)
