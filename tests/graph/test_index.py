import jax
import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.preprocessing import normalize

from mlgcn.graph.index import Index
from mlgcn.numerics.sparse_rows import SparseRows

OWN = np.arange(70)


def unit_rows(n, d):
    rows = np.random.RandomState(0).standard_normal((n, d))
    return normalize(rows * (abs(rows) > 0.3)).astype(np.float32)


def expected(rows, forbidden):
    distances = np.where(forbidden, np.inf, cdist(rows[OWN], rows, "sqeuclidean"))
    return np.argsort(distances)[:, :10], np.sort(distances)[:, :10]


@pytest.mark.parametrize(
    ("kind", "n", "is_sparse"),
    [
        ("euclidean", 150, False),
        ("cosine", 150, False),
        ("cosine", 150, True),
        ("cosine", 20_100, False),
        ("tree", 150, False),  # So few leaves are all searched.
    ],
)
def test_every_kind_leaves_out_the_same_rows(kind, n, is_sparse):
    rows, mask, groups = unit_rows(n, 12), np.arange(n) % 7 > 0, np.arange(n) // 3
    stored = (lambda x: SparseRows.from_scipy(csr_array(x))) if is_sparse else np.asarray
    cases = [
        ({"groups": groups}, False),
        ({"exclude": OWN}, np.eye(70, n, dtype=bool)),
        ({"exclude": OWN, "mask": mask, "groups": groups}, ~mask | (groups == groups[OWN, None])),
        ({"mask": np.arange(n) < 4}, np.arange(n) >= 4),
    ]

    @jax.jit
    def search(rows, queries, options):
        index = Index.build(rows, kind)
        return [index.search(queries, 10, **each) for each in options]

    results = search(stored(rows), stored(rows[OWN]), [options for options, _ in cases])
    for found, (_, forbidden) in zip(jax.device_get(results), cases, strict=True):
        indices, distances = expected(rows, forbidden)
        np.testing.assert_allclose(found.distances, distances, atol=1e-5)
        assert np.mean(found.indices == np.where(np.isinf(distances), 0, indices)) > 0.99


def test_the_tree_holds_every_row_once_and_finds_nearly_all_neighbours():
    n = 12_001
    rows = normalize(np.random.RandomState(0).standard_normal((n, 6))).astype(np.float32)
    mask, groups = np.arange(n) % 7 > 0, np.arange(n) // 3
    index = jax.jit(Index.build, static_argnums=1)(rows, "tree")
    np.testing.assert_array_equal(np.sort(index.leaves.members, axis=None)[:n], np.arange(n))
    found = jax.jit(Index.search, static_argnums=2)(index, rows[OWN], 10, OWN, mask, groups)
    indices, _ = expected(rows, ~mask | (groups == groups[OWN, None]))
    assert np.mean(found.indices == indices) > 0.97
