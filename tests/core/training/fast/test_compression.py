import numpy as np
import pytest

from negscope_core.systems.fast.system import FastSystem
from negscope_core.training.fast import compression
from negscope_core.training.fast.gold import predict_annotations


@pytest.fixture(scope="module")
def compressed(fast_system, train_documents):
    return FastSystem.restore(*compression.compress_system(fast_system, train_documents).export())


def test_compress_system_shrinks_tables(fast_system, compressed):
    assert len(fast_system.scope_model.crf.weights.slots) == 1 << 22
    assert (
        max(len(compressed.scope_model.crf.weights.slots), len(compressed.cue_model.weights.slots)) <= 1 << 19
    )


def test_compress_system_keeps_predictions_on_unseen_text(fast_system, compressed, test_documents):
    def list_scopes(system):
        predictions = predict_annotations(system, test_documents)
        return [[(item.kind, item.cue, item.scope) for item in items] for _, items in predictions]

    pairs = zip(list_scopes(fast_system), list_scopes(compressed), strict=True)
    assert np.mean([expected == actual for expected, actual in pairs]) > 0.9
