import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from negscope_core.learn.dense import apply_layer, pack_layer


@given(st.integers(0, 40), st.integers(1, 20), st.integers(1, 40), st.booleans())
def test_apply_layer_matches_numpy_and_ignores_other_rows(row_count, input_count, output_count, has_relu):
    rng = np.random.default_rng(0)
    weights, bias = rng.normal(size=(input_count, output_count)), rng.normal(size=output_count)
    inputs = rng.normal(size=(row_count, input_count)).astype(np.float32)
    layer, expected = pack_layer(weights, bias), inputs @ weights + bias

    outputs = apply_layer(layer, inputs, has_relu)

    np.testing.assert_allclose(
        outputs[:, :output_count], expected.clip(0) if has_relu else expected, atol=1e-4
    )
    assert not outputs[:, output_count:].any()
    np.testing.assert_array_equal(apply_layer(layer, inputs[1:], has_relu), outputs[1:])
