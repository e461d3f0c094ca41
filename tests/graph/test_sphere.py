import functools

import jax
import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.preprocessing import normalize

from mlgcn.graph.leaves import grow_leaves
from mlgcn.graph.sphere import nearest_on_sphere
from mlgcn.numerics.sparse_rows import SparseRows

search = jax.jit(functools.partial(nearest_on_sphere, count=10))


def on_sphere(n, d):
    return normalize(np.random.RandomState(0).standard_normal((n, d))).astype(np.float32)


def expected(rows, sources, mask, groups):
    distances = cdist(rows[sources], rows, "sqeuclidean")
    distances[~mask | (groups == groups[sources, None])] = np.inf
    return np.argsort(distances)[:, :10], np.sort(distances)[:, :10]


@pytest.mark.parametrize(("n", "is_sparse"), [(150, False), (150, True), (20_100, False)])
def test_the_exact_search_leaves_out_masked_rows_and_the_sources_group(n, is_sparse):
    rows, sources, mask, groups = (
        on_sphere(n, 12),
        np.arange(70),
        np.arange(n) % 7 > 0,
        np.arange(n),
    )
    rows, groups = normalize(rows * (abs(rows) > 0.1)), groups // 3
    stored = (lambda x: SparseRows.from_scipy(csr_array(x))) if is_sparse else np.asarray
    found = search(stored(rows), stored(rows[sources]), mask=mask, groups=groups, sources=sources)
    indices, distances = expected(rows, sources, mask, groups)
    np.testing.assert_allclose(found.distances, distances, atol=1e-5)
    assert np.mean(found.indices == indices) > 0.99


def test_a_list_ends_where_too_few_rows_are_left():
    rows = on_sphere(12, 3)
    found = search(rows, rows[:1], mask=np.arange(12) < 4, groups=np.arange(12))
    assert np.isfinite(found.distances[0]).tolist() == [True] * 4 + [False] * 6


def test_the_leaves_hold_every_row_once_and_nearly_all_neighbours():
    n, sources = 12_001, np.arange(70)
    rows, mask, groups = on_sphere(n, 6), np.arange(n) % 7 > 0, np.arange(n) // 3
    leaves = jax.jit(grow_leaves)(rows)
    np.testing.assert_array_equal(np.sort(leaves.members, axis=None)[:n], np.arange(n))
    found = search(rows, rows[sources], mask=mask, groups=groups, sources=sources, leaves=leaves)
    indices, _ = expected(rows, sources, mask, groups)
    assert np.mean(found.indices == indices) > 0.97
