import jax
import numpy as np
import pytest

from mlgcn.numerics.row_threshold import above_threshold, best_cut, fit_threshold

# From Mulan's ThresholdFunctionTest.
Y = np.array([[0, 1, 1], [1, 0, 0], [1, 0, 1], [0, 0, 1]], float)
SCORES = np.array([[-0.8, 0.5, 0.6], [0.9, -0.8, -0.4], [0.7, -0.6, 0.9], [-0.5, -0.6, 0.8]])


def test_the_published_thresholds_are_reproduced():
    expected = [-0.15, 0.25, 0.05, 0.15]
    np.testing.assert_allclose(jax.jit(jax.vmap(best_cut))(SCORES, Y), expected, atol=1e-6)
    coefficients = jax.jit(fit_threshold)(SCORES, Y)
    np.testing.assert_allclose(
        np.c_[SCORES, np.ones(4)] @ np.array(coefficients), expected, atol=1e-4
    )
    np.testing.assert_array_equal(jax.jit(above_threshold)(coefficients, SCORES), Y)


@pytest.mark.parametrize(
    ("scores", "y", "cut"),
    [
        ([1, 2, 3], [0, 0, 0], 3.1),
        ([1, 2, 3], [1, 1, 1], 0.9),
        ([1, 2, 3], [1, 0, 1], 0.9),
        ([1, 2, 2], [0, 0, 1], 1.5),
    ],
)
def test_empty_full_misranked_and_tied_rows(scores, y, cut):
    assert jax.jit(best_cut)(np.array(scores, float), np.array(y, float)) == pytest.approx(cut)
