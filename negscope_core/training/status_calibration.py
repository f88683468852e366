"""Fit the status classifier's temperature, biases and weight of the scope tagger on held-out mentions."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from negscope_core.assertion.classifier import KIND_COUNT, NEGATED_STEM_FEATURE, SCOPE_FEATURE_COUNT, Head
from negscope_core.assertion.labels import LABEL_FLAGS, LABELS
from negscope_core.data.batch import Array
from negscope_core.training.status_adaptation import compute_logits

L2_PENALTY = 3.0
NEGATED_STEM_WEIGHT = 15.0  # overrides the network, which cannot see part of a token
PLAIN_NEGATION_WEIGHT = 4.0  # a prefix denies a finding; it does not say that it resolved
NEGATION_BONUS, NEGATION_PENALTY = (
    2.0,
    0.5,
)  # logits, where the tagger negates a mention and where it does not
# float (scope features, labels): whether a label has the flag that a scope feature stands for.
_HAS_FLAG = ((LABEL_FLAGS >> np.arange(SCOPE_FEATURE_COUNT)[:, None] % KIND_COUNT) & 1).astype(float)


def calibrate_head(head: Head, inputs: Array, allowed: Array, mention_weights: Array) -> Head:
    """Scale the logits of `head`, and add a bias for each label and a weight for each scope feature.

    allowed: bool (mentions, labels), the labels that agree with the gold.
    """
    logits = compute_logits(head, inputs)[1].astype(float)
    scope_features = inputs[:, -SCOPE_FEATURE_COUNT:]

    def unpack_parameters(parameters: Array) -> tuple[float, Array, Array]:
        scope = parameters[1 : -len(LABELS), None] * _HAS_FLAG
        scope[NEGATED_STEM_FEATURE] += NEGATED_STEM_WEIGHT * _HAS_FLAG[NEGATED_STEM_FEATURE]
        scope[NEGATED_STEM_FEATURE, LABELS.index("N")] += PLAIN_NEGATION_WEIGHT
        return 1 + parameters[0], scope, parameters[-len(LABELS) :]

    def compute_loss(parameters: Array) -> tuple[float, Array]:
        scale, scope, bias = unpack_parameters(parameters)
        probabilities = softmax(scale * logits + scope_features @ scope + bias, axis=1)
        likelihoods = (probabilities * allowed).sum(axis=1)
        errors = probabilities * (1 - allowed / likelihoods[:, None]) * mention_weights[:, None]
        gradient = np.r_[
            np.vdot(errors, logits), (scope_features.T @ errors * _HAS_FLAG).sum(axis=1), errors.sum(axis=0)
        ]
        loss = L2_PENALTY * parameters @ parameters - mention_weights @ np.log(likelihoods)
        return loss, gradient + 2 * L2_PENALTY * parameters

    start = np.zeros(1 + SCOPE_FEATURE_COUNT + len(LABELS))
    scale, scope, bias = unpack_parameters(minimize(compute_loss, start, jac=True, method="L-BFGS-B").x)
    return head._replace(
        output=(scale * head.output).astype(np.float32),
        scope=scope.astype(np.float32),
        output_bias=(scale * head.output_bias + bias).astype(np.float32),
    )


def favour_tagger_negation(head: Head) -> Head:
    """Move the negated labels towards the scope tagger's answer, by more than calibration does.

    Calibration sees only dictionary terms, where this costs almost nothing. On the spans of other tools,
    such as whole clauses, the tagger is the more reliable of the two.
    """
    is_negated, scope = _HAS_FLAG[0].astype(np.float32), head.scope.copy()
    scope[0] += NEGATION_PENALTY * is_negated
    scope[KIND_COUNT] += NEGATION_BONUS * is_negated
    return head._replace(scope=scope, output_bias=head.output_bias - NEGATION_PENALTY * is_negated)
