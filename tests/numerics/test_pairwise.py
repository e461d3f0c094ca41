import jax
import numpy as np
import pytest
import scipy.sparse

from mlgcn.numerics.pairwise import inner_products
from mlgcn.numerics.sparse_rows import SparseRows


@pytest.mark.parametrize("width", [50, 50_000])
def test_sparse_products_equal_scipys_whether_a_block_fills_the_columns_or_not(width):
    rng = np.random.RandomState(0)
    shared = rng.uniform(size=(70, 50)) * (rng.uniform(size=(70, 50)) < 0.2)
    x = scipy.sparse.csr_array(shared, dtype=np.float32)
    x = scipy.sparse.csr_array((x.data, x.indices * (width // 50), x.indptr), (70, width))
    rows, expected = SparseRows.from_scipy(x), shared @ shared.T
    whole, half = jax.jit(lambda a: (inner_products(a, a), inner_products(a, a, lower=True)))(rows)
    np.testing.assert_allclose(whole, expected, atol=1e-5)
    np.testing.assert_allclose(np.tril(half), np.tril(expected), atol=1e-5)
