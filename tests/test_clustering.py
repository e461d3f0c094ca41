import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits, make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.utils.estimator_checks import check_estimator

import mlgcn
from mlgcn import GraphClustering
from mlgcn.graph import components


def onto_simplex(v):
    descending = np.sort(v)[::-1]
    levels = (descending.cumsum() - 1) / np.arange(1, len(v) + 1)
    return np.maximum(v - levels[descending > levels][-1], 0)


def dense_graph(x, m, k):
    """Nie, Wang and Huang's alternation with n x n matrices in float64."""
    d = cdist(x, x, "sqeuclidean") + np.diag(np.full(len(x), np.inf))
    ordered = np.sort(d)
    is_near, twice_beta = (
        d <= ordered[:, [k - 1]],
        (ordered[:, [k]] - ordered[:, :k]).sum(1)[:, None],
    )
    strength, apart, steps = 0, 0, 0
    while True:
        targets = np.where(is_near, -(d + strength * apart) / twice_beta, -1e9)
        s = np.array([onto_simplex(row) for row in targets])
        if (count := connected_components(s > 0, directed=False)[0]) == m:
            return s, steps
        steps += 1
        if count > m:
            strength *= 0.75
            continue
        w = (s + s.T) / 2
        f = np.linalg.eigh(np.diag(w.sum(axis=1)) - w)[1][:, :m]
        apart = cdist(f, f, "sqeuclidean")
        strength = 2 * strength or 0.05 / (apart / twice_beta)[is_near].max()


@pytest.mark.parametrize("restarts", [40, 1], ids=["lanczos", "factorised"])
@pytest.mark.parametrize(("seed", "m"), [(0, 3), (1, 4)])
def test_the_graph_equals_a_dense_one_in_float64(seed, m, restarts, monkeypatch):
    monkeypatch.setattr(components, "_LANCZOS_RESTARTS", restarts)
    x, _ = make_blobs(120, centers=m, cluster_std=2, random_state=seed)
    expected, steps = dense_graph(x, m, k=8)
    found = GraphClustering(m, k=8).fit(x)
    assert found.n_iter_ == steps > 0
    np.testing.assert_allclose(found.graph_.to_scipy().toarray(), expected, atol=2e-4)
    count, pieces = connected_components(found.graph_.to_scipy(), directed=False)
    assert (count, found.converged_, adjusted_rand_score(pieces, found.labels_)) == (m, True, 1)


def test_without_a_need_to_cut_it_is_eq_1s_graph():
    x, _ = make_blobs(120, centers=1, random_state=0)
    ours, plain = GraphClustering(1, k=8).fit(x).graph_, mlgcn.learn_graph(x, k=8)
    np.testing.assert_allclose(ours.to_scipy().toarray(), plain.to_scipy().toarray(), atol=1e-5)


def test_it_says_why_it_could_not():
    x, _ = make_blobs(120, centers=3, cluster_std=0.1, random_state=0)
    with pytest.warns(mlgcn.Notice, match="3 components and not 2, because no row's 8 nearest"):
        found = GraphClustering(2, k=8).fit(x)
    assert (found.n_clusters_, found.converged_) == (3, False)
    with pytest.warns(mlgcn.Notice, match="no cut into exactly that many"):
        GraphClustering(5, k=8).fit(np.zeros((12, 2)))
    with pytest.raises(mlgcn.InputError, match="too few for 61"):
        GraphClustering(61).fit(x)


def test_it_finds_moons():
    x, y = make_moons(1000, noise=0.08, random_state=0)
    assert normalized_mutual_info_score(y, GraphClustering(2).fit_predict(x)) > 0.95


@pytest.mark.slow
def test_it_finds_digits_and_no_crumb_counts_as_a_cluster():
    x, y = load_digits(return_X_y=True)
    assert normalized_mutual_info_score(y, GraphClustering(10).fit_predict(x)) > 0.83
    x, _ = make_blobs(30_000, 5, centers=5, cluster_std=2.5, random_state=0)
    assert np.bincount(GraphClustering(5).fit_predict(x)).min() > 5000


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::mlgcn.Notice")
def test_it_is_a_scikit_learn_clusterer():
    check_estimator(GraphClustering())


def test_gcn_trains_on_the_clusterers_graph(make_problem):
    x, y = make_problem()
    x = (x - x.min(axis=0)) / np.ptp(x, axis=0)
    state = mlgcn.GCNClassifier(clusters=3, epochs=12, hidden=8).fit(x, y)._model.state
    a = (GraphClustering(3).fit(x).graph_.to_scipy().toarray() + np.eye(60)) / 2
    np.testing.assert_allclose(state.logits[:60], a @ state.messages[:60], atol=1e-4)
    plain = (mlgcn.learn_graph(x).to_scipy().toarray() + np.eye(60)) / 2
    assert abs(a - plain).max() > 0.02
