import jax
import numpy as np
import scipy.sparse

from mlgcn.numerics import matrices
from mlgcn.numerics.pairwise import inner_products
from mlgcn.numerics.side_by_side import SideBySide
from mlgcn.numerics.sparse_rows import SparseRows


def test_a_split_matrix_acts_as_the_whole():
    rng = np.random.RandomState(0)
    x = (rng.standard_normal((9, 12)) * (rng.uniform(size=(9, 12)) < 0.4)).astype(np.float32)
    w, g, rows = rng.uniform(size=(12, 3)), rng.uniform(size=(9, 2)), np.array([4, 0, 8])

    @jax.jit
    def results(sparse):
        both = SideBySide.split(sparse, 4)
        scaled = matrices.scale_rows(matrices.scale_columns(both, w[:, 0]), g[:, 0])
        pairs = inner_products(matrices.take_rows(both, rows), both)
        return (
            both.dense,
            both @ w,
            matrices.transposed_product(both, g),
            matrices.row_sums(scaled),
            pairs,
        )

    expected = x[:, :4], x @ w, x.T @ g, x @ w[:, 0] * g[:, 0], x[rows] @ x.T
    found = results(SparseRows.from_scipy(scipy.sparse.csr_array(x)))
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
