import jax
import numpy as np
import optax
from scipy.sparse import csr_array

from mlgcn.nn import sparse_layer
from mlgcn.numerics.sparse_rows import SparseRows


def test_it_steps_as_adamw_without_momentum_where_their_moments_agree():
    # They do if no two rows of a batch share a column, and a row's slopes are of one size.
    rng, rate, decay = np.random.RandomState(0), 0.05, 4.0
    weights = jax.jit(lambda: sparse_layer.start_weights(jax.random.key(0), 9, 3, fan_in=9))()
    moments, descend = sparse_layer.start_moments(9), jax.jit(sparse_layer.descend)
    adam, expected = optax.adam(rate, b1=0), weights.whole()
    state = adam.init(expected)
    for _ in range(12):  # The factor falls below a half at every fourth step.
        x = np.zeros((2, 9), np.float32)
        x[[0, 0, 1], rng.permutation(8)[:3]] = rng.uniform(0.5, 2, 3)
        slopes = (rng.choice([-1, 1], (2, 3)) * rng.uniform(0.1, 1, (2, 1))).astype(np.float32)
        rows = SparseRows.from_scipy(csr_array(x))
        weights, moments = descend(weights, moments, rows, slopes, rate, decay)
        update, state = jax.jit(adam.update)(x.T @ slopes, state)
        expected = (expected + update) * (1 - rate * decay)
        assert weights.factor >= 0.5
        np.testing.assert_allclose(weights.whole(), expected, atol=1e-5)
    np.testing.assert_allclose(weights.apply(rows), x @ expected, atol=1e-5)
