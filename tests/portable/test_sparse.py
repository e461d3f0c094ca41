import numpy as np
import pytest
from scipy.sparse import csr_array

from mlgcn.portable.sparse import Csr, dense, side_by_side, stacked


@pytest.mark.parametrize("seed", range(4))
def test_every_operation_agrees_with_a_dense_matrix(seed):
    rng = np.random.RandomState(seed)
    x = (rng.standard_normal((7, 6)) * (rng.uniform(size=(7, 6)) < 0.4)).astype(np.float32)
    x[[0, 3, 6]] = 0
    sparse, w, rows = Csr.of(csr_array(x)), rng.standard_normal((6, 3)), np.array([5, 0, 5, 1])
    first, others = sparse.split(2)

    np.testing.assert_array_equal(np.hstack([first, dense(others)]), x)
    np.testing.assert_allclose(sparse @ w, x @ w, atol=1e-6)
    np.testing.assert_allclose(sparse.squared_lengths(), (x**2).sum(axis=1), atol=1e-6)
    np.testing.assert_array_equal(dense(sparse.take(rows)), x[rows])
    np.testing.assert_array_equal(dense(side_by_side([x, sparse, x[:, :0]])), np.hstack([x, x]))
    np.testing.assert_array_equal(dense(stacked([others, others])), np.vstack([x, x])[:, 2:])
