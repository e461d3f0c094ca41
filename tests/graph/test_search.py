import sys
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.distance import cdist

import mlgcn
from mlgcn.errors import Notice
from mlgcn.graph import approximate, index, search
from mlgcn.graph.search import Search, check_search, find_neighbours
from mlgcn.runtime.resources import Resources


def true_distances(x):
    return cdist(x, x, "sqeuclidean") + np.diag([np.inf] * len(x))


def test_a_sharded_search_equals_one_device_when_the_rows_do_not_divide(monkeypatch):
    x = jnp.asarray(np.random.RandomState(0).standard_normal((101, 4)), jnp.float32)
    alone, part_sizes = find_neighbours(x, Search(5)), []

    def spy(rows, queries, *arguments, nearest=index.nearest):
        part_sizes.append(len(queries))
        return nearest(rows, queries, *arguments)

    monkeypatch.setattr(index, "nearest", spy)
    monkeypatch.setattr(search, "_QUERIES_PER_CALL", 10)
    sharded = find_neighbours(x, Search(5), resources=Resources(least_rows_to_shard=100))
    assert part_sizes == [9]  # Four calls of 26 rows, on three devices.
    np.testing.assert_array_equal(sharded.indices, alone.indices)
    np.testing.assert_allclose(sharded.distances, alone.distances, rtol=1e-6)


@pytest.mark.parametrize("factors", [4, 64])
@pytest.mark.usefixtures("faiss")
def test_the_approximate_search_widens_until_it_finds_nearly_all(factors):
    x = mlgcn.load_dataset(f"synthetic:rows=3000:factors={factors}").x
    found, true = find_neighbours(jnp.asarray(x), Search(2, "approximate")), true_distances(x)
    measured = np.take_along_axis(true, np.asarray(found.indices), axis=1)
    np.testing.assert_allclose(found.distances, measured, rtol=1e-4)
    assert np.mean(measured <= np.sort(true)[:, 1:2]) >= 0.95


@pytest.mark.usefixtures("faiss")
def test_a_search_that_cannot_reach_its_recall_turns_exact(monkeypatch):
    monkeypatch.setattr(approximate, "_TARGET_RECALL", 2)
    x = np.random.RandomState(0).standard_normal((200, 6))
    with pytest.warns(Notice, match="using the exact"):
        indices, _ = approximate.approximate_neighbours(x, 3)
    np.testing.assert_array_equal(indices, np.argsort(true_distances(x))[:, :3])


@pytest.mark.filterwarnings("ignore::mlgcn.errors.Notice")
@pytest.mark.usefixtures("faiss")
def test_among_many_copies_no_row_is_its_own_neighbour():
    x = np.repeat(np.eye(3), 300, axis=0)
    graph = mlgcn.learn_graph(x, search="approximate")
    assert (graph.indices != np.arange(900)[:, None]).all()
    assert np.mean(graph.indices // 300 == np.arange(900)[:, None] // 300) >= 0.95
    np.testing.assert_allclose(graph.to_scipy().sum(axis=1), 1, rtol=1e-6)


@pytest.mark.usefixtures("faiss")
def test_only_fitting_needs_faiss(make_problem, monkeypatch, tmp_path):
    x, y = make_problem()
    model = mlgcn.make_classifier("mlknn", search="approximate").fit(x, y)
    exact = mlgcn.make_classifier("mlknn").fit(x, y)
    np.testing.assert_allclose(model.predict_proba(x), exact.predict_proba(x), atol=1e-6)
    mlgcn.save(model, tmp_path / "model.npz")
    monkeypatch.setitem(sys.modules, "faiss", None)
    np.testing.assert_array_equal(mlgcn.load(tmp_path / "model.npz").predict(x), model.predict(x))
    with pytest.raises(mlgcn.InputError, match="pip install faiss-cpu"):
        model.fit(x, y)


def test_beta_is_never_approximate():
    with pytest.raises(mlgcn.InputError, match="beta needs the exact search"):
        mlgcn.learn_graph(np.eye(5), beta=1, search="approximate")
    with pytest.raises(mlgcn.InputError, match="beta needs the exact search"):
        mlgcn.METHODS["gcn"](beta=1, search="approximate")


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="an accelerator needs no such notice")
@pytest.mark.usefixtures("faiss")
def test_only_a_slow_exact_search_gives_notice():
    with pytest.warns(Notice, match="search=approximate"):
        check_search("exact", 300_000, 64)
    with pytest.warns(Notice, match="search=approximate"):
        mlgcn.METHODS["gcn_plus"]().check(300_000, 64, 20)
    with warnings.catch_warnings(action="error", category=Notice):
        check_search("exact", 30_303, 1024)
        check_search("approximate", 1_000_000, 64)
