"""The nested learners of a morante2009 model as flat arrays with dotted keys."""

from collections.abc import Iterator, Mapping
from typing import Any, get_type_hints

import numpy as np

from negscope_core.data.batch import Array
from negscope_core.learn.crf import CrfWeights
from negscope_core.learn.ib1 import IB1
from negscope_core.learn.igtree import IGTree
from negscope_core.learn.svm import LinearSvm
from negscope_core.systems.morante2009.cues import CueClassifier
from negscope_core.systems.morante2009.scopes import Classifiers, Metalearner

# The stored key of each field. The keys are part of the bundle format, so they outlive a renamed field.
_STORED_KEYS: dict[type, dict[str, str]] = {
    CueClassifier: {
        "unambiguous": "unambiguous",
        "tree": "tree",
        "pairs": "pairs",
        "affixed": "affixed",
        "margins": "margins",
    },
    IGTree: {"feature_order": "order", "nodes": "nodes", "majority_labels": "majority"},
    Metalearner: {"classifiers": "classifiers", "feature_values": "known", "crf": "crf"},
    Classifiers: {"feature_values": "known", "ib1": "ib1", "svm": "svm", "crf": "crf"},
    IB1: {
        "feature_order": "order",
        "weights": "weights",
        "blocks": "blocks",
        "ranks": "ranks",
        "ranked_labels": "preferred",
    },
    LinearSvm: {"weights": "weights", "bias": "bias"},
    CrfWeights: {"state": "state", "transition": "transition"},
}


def flatten_arrays(learner: Any, prefix: str) -> Iterator[tuple[str, Array]]:
    """Yield each array in `learner` and its nested learners, under a key that starts with `prefix`."""
    if isinstance(learner, np.ndarray):
        yield prefix, learner
    else:
        for field, key in _STORED_KEYS[type(learner)].items():
            yield from flatten_arrays(getattr(learner, field), f"{prefix}.{key}")


def restore_arrays(learner_type: Any, prefix: str, arrays: Mapping[str, Array]) -> Any:
    """Invert `flatten_arrays`. A missing array raises KeyError."""
    if learner_type not in _STORED_KEYS:
        return arrays[prefix]
    field_types = get_type_hints(learner_type)
    keys = _STORED_KEYS[learner_type]
    return learner_type(
        **{
            field: restore_arrays(field_types[field], f"{prefix}.{key}", arrays)
            for field, key in keys.items()
        }
    )
