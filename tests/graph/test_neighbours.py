import re

import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from mlgcn.graph.neighbours import nearest


@pytest.mark.parametrize(("n", "count"), [(2, 1), (12, 11), (101, 3), (1300, 11)])
def test_matches_a_full_sort_in_float64(n, count):
    x = np.random.RandomState(n).standard_normal((n, 4)).astype(np.float32)
    distances = cdist(x, x, "sqeuclidean")
    np.fill_diagonal(distances, np.inf)
    found = nearest(x, x, count, jnp.arange(n))
    np.testing.assert_array_equal(found.indices, np.argsort(distances)[:, :count])
    np.testing.assert_allclose(found.distances, np.sort(distances)[:, :count], rtol=1e-5)


def test_a_row_is_excluded_by_index_and_its_duplicate_is_not():
    x = np.array([[0.0], [0.0], [5.0]])
    assert nearest(x, x, 1, jnp.arange(3)).indices[:2, 0].tolist() == [1, 0]
    assert nearest(x, x[2:], 1).indices.tolist() == [[2]]


@pytest.mark.parametrize("n", [5000, 70_000])
def test_the_program_asks_for_full_precision_and_holds_nothing_n_by_n(n):
    # A CPU ignores the precision, so no test of values could miss it.
    x = jnp.zeros((n, 8))
    program = nearest.lower(x, x, 11).as_text()
    products = re.findall(r"dot_general.*", program)
    assert products
    assert all("HIGHEST" in product for product in products)
    shapes = re.findall(r"tensor<([\dx]+)x[a-z]", program)
    assert max(np.prod(list(map(int, shape.split("x")))) for shape in shapes) < n * n / 8


def test_a_search_by_tiles_matches_a_full_sort():
    # The rows do not fill the last tile, and the last row is a query's nearest.
    x = np.random.RandomState(0).standard_normal((70_001, 3)).astype(np.float32)
    x[-1] = x[7] + 1e-4
    own = np.array([0, 7, 1023, 1024, 69_999, 70_000])
    distances = cdist(x[own], x, "sqeuclidean")
    distances[np.arange(6), own] = np.inf
    found = nearest(x, x[own], 11, own)
    np.testing.assert_array_equal(found.indices, np.argsort(distances)[:, :11])


@pytest.mark.parametrize(("n", "real"), [(40, 25), (40, 4), (70_001, 69_000)])
def test_padding_is_never_a_neighbour(n, real):
    x = np.random.RandomState(0).standard_normal((n, 3)).astype(np.float32)
    x[real:] = x[0]
    found, count = nearest(x, x[:4], 6, np.arange(4), np.arange(n) < real), min(6, real - 1)
    distances = cdist(x[:4], x[:real], "sqeuclidean") + np.where(np.eye(4, real), np.inf, 0)
    np.testing.assert_array_equal(found.indices[:, :count], np.argsort(distances)[:, :count])
    assert np.isinf(found.distances[:, count:]).all()
    assert not found.indices[:, count:].any()


@pytest.mark.parametrize("n", [300, 70_001])
def test_a_whole_group_is_left_out_even_if_it_holds_all_the_nearest_rows(n):
    x = np.random.RandomState(0).standard_normal((n, 3)).astype(np.float32)
    groups = (x[:, 0] > 0).astype(int)
    distances = np.where(groups[:4, None] == groups, np.inf, cdist(x[:4], x, "sqeuclidean"))
    found = nearest(x, x[:4], 6, np.arange(4), groups=groups)
    np.testing.assert_array_equal(found.indices, np.argsort(distances)[:, :6])
