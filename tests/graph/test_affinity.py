import numpy as np
import pytest
from scipy.spatial.distance import cdist

import mlgcn
from mlgcn.runtime import memory

LINE = [[0], [1], [3], [7]]


def dense(x, **settings):
    return mlgcn.learn_graph(x, **settings).to_scipy().toarray()


def solve_by_bisection(x, beta):
    values = -cdist(x, x, "sqeuclidean") / (2 * beta)
    np.fill_diagonal(values, -np.inf)
    high = values.max(axis=1, keepdims=True)
    low = high - 1
    for _ in range(60):
        middle = (low + high) / 2
        too_much = np.maximum(values - middle, 0).sum(axis=1, keepdims=True) > 1
        low, high = np.where(too_much, middle, low), np.where(too_much, high, middle)
    return np.maximum(values - low, 0)


def test_points_on_a_line():
    np.testing.assert_allclose(dense(LINE, k=2)[0], [0, 6 / 11, 5 / 11, 0], atol=1e-6)
    np.testing.assert_allclose(dense(LINE, beta=8)[0], [0, 0.75, 0.25, 0], atol=1e-6)


@pytest.mark.parametrize("beta", [1e-3, 1, 60, 1e6])
def test_any_beta_is_solved_exactly(beta):
    x = np.random.RandomState(0).standard_normal((150, 3))
    np.testing.assert_allclose(
        dense(x, beta=beta), solve_by_bisection(x, beta), atol=1e-6 + 1e-6 / beta
    )


def test_a_dense_cluster_late_in_the_rows_is_not_truncated():
    rng = np.random.RandomState(0)
    x = np.vstack([10 * rng.standard_normal((80, 3)), 30 + 0.01 * rng.standard_normal((70, 3))])
    np.testing.assert_allclose(dense(x, beta=1), solve_by_bisection(x, 1), atol=1e-4)


def test_k_is_eq_1_with_each_rows_own_beta():
    x = np.random.RandomState(1).standard_normal((40, 3))
    distances = np.sort(cdist(x, x, "sqeuclidean"))[:, 1:7]
    betas = (distances[:, -1:] - distances[:, :-1]).sum(axis=1, keepdims=True) / 2
    graph = dense(x, k=5)
    np.testing.assert_allclose(graph, solve_by_bisection(x, betas), atol=1e-5)
    assert (np.count_nonzero(graph, axis=1) == 5).all()


def test_duplicates_share_equal_weights():
    graph = mlgcn.learn_graph(np.ones((8, 2)), k=4).to_scipy()
    assert set(graph.data) == {0.25}
    assert not graph.diagonal().any()


@pytest.mark.parametrize(("scale", "offset"), [(1, 1e8), (1e30, 0), (1e-30, 0)])
def test_offset_and_scale_change_nothing(scale, offset):
    x = np.random.RandomState(1).standard_normal((40, 3))
    np.testing.assert_allclose(dense(scale * x + offset, k=5), dense(x, k=5), atol=1e-5)


@pytest.mark.parametrize(
    ("x", "settings", "message"),
    [
        (np.eye(5), {"k": 10}, "k=10 is too large for 5 rows; valid: 1 to 3"),
        (LINE, {"k": 0}, "at least 1"),
        (LINE, {"beta": 0}, "above 0"),
        (LINE, {"k": 2, "beta": 1}, "not both"),
        ([[0], [np.nan], [1]], {"k": 1}, "row 1, column 0"),
    ],
)
def test_bad_input_is_refused(x, settings, message):
    with pytest.raises(mlgcn.InputError, match=message):
        mlgcn.learn_graph(x, **settings)


def test_a_beta_too_large_for_memory_is_refused(monkeypatch):
    monkeypatch.setattr(memory, "host_bytes", lambda: 500_000)
    with pytest.raises(mlgcn.InputError, match="lower beta"):
        mlgcn.learn_graph(np.random.RandomState(0).standard_normal((150, 3)), beta=1e6)
