import jax
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import expit

import mlgcn
from mlgcn import functional as F
from mlgcn.graph.index import Index
from mlgcn.methods.gcn import GCN


def eq_1(distances, k):
    gaps = np.maximum(np.sort(distances)[:, k : k + 1] - distances, 0)
    return gaps / gaps.sum(axis=1, keepdims=True)


def train_by_hand(weights, a, x, y, epochs):
    """Eq. 5 and 6 with dense float64 matrices, back-propagation and Adam written out."""
    known = ~np.isnan(y)
    first, second = [[np.zeros_like(w) for w in weights] for _ in range(2)]
    for t in range(1, epochs + 1):
        hidden = expit(a @ x @ weights[0])
        out = expit(a @ hidden @ weights[1])
        back = a.T @ (2 * np.nan_to_num(out - y) * out * (1 - out) / known.sum())
        gradients = [(a @ x).T @ (back @ weights[1].T * hidden * (1 - hidden)), hidden.T @ back]
        for i, g in enumerate(gradients):
            first[i], second[i] = 0.9 * first[i] + 0.1 * g, 0.999 * second[i] + 0.001 * g**2
            step = first[i] / (1 - 0.9**t) / (np.sqrt(second[i] / (1 - 0.999**t)) + 1e-8)
            weights[i] = weights[i] - 0.01 * step
    return weights


def plain_knn(distances, k):
    return (distances < np.sort(distances)[:, k : k + 1]) / k


@pytest.mark.parametrize(
    ("symmetric", "weights"), [(False, "learned"), (True, "learned"), (False, "uniform")]
)
def test_training_and_prediction_match_dense_float64(make_problem, symmetric, weights):
    graph_of = eq_1 if weights == "learned" else plain_knn
    x, y = make_problem()
    y[45:], y[3, 1] = np.nan, np.nan
    new = make_problem(n=7, seed=1)[0]
    method = GCN(k=4, hidden=6, epochs=40, symmetric=symmetric, weights=weights)
    key = jax.random.key(0)
    state, _ = jax.jit(F.fit)(method, key, x, y)

    start = jax.jit(method.network(4).init)(jax.random.split(key)[0], None, x)["params"]
    s = graph_of(cdist(x, x, "sqeuclidean") + np.diag([np.inf] * 60), 4)
    looped = ((s + s.T) / 2 if symmetric else s) + np.eye(60)
    scale = looped.sum(axis=1) ** -0.5
    a, centred = scale[:, None] * looped * scale, x - x[:45].mean(axis=0)
    w0, w1 = train_by_hand(
        [np.array(start[name]["kernel"], float) for name in ("hidden", "output")], a, centred, y, 40
    )
    hidden = expit(a @ centred @ w0)
    np.testing.assert_allclose(method.predict_fitted(state)[0], expit(a @ hidden @ w1), atol=2e-4)

    links = graph_of(cdist(new, x, "sqeuclidean"), 4) * scale / np.sqrt(2)
    new_hidden = expit((links @ centred + (new - x[:45].mean(axis=0)) / 2) @ w0)
    expected = expit((links @ hidden + new_hidden / 2) @ w1)
    np.testing.assert_allclose(jax.jit(method.predict)(state, new)[0], expected, atol=2e-4)


def test_a_new_row_may_need_more_neighbours_than_any_training_row():
    # From the middle of a circle, every row is equally near.
    angles = np.linspace(0, 2 * np.pi, 80, endpoint=False)
    x = np.column_stack([np.cos(angles), np.sin(angles)])
    model = mlgcn.GCNClassifier(beta=0.01, epochs=1).fit(x, x > 0)
    np.testing.assert_allclose(model.explain([[0, 0]]).weights, np.full((1, 80), 1 / 80), atol=1e-4)


@pytest.mark.parametrize("settings", [{"learning_rate": 1e38}, {"learning_rate": 1e3}])
def test_a_diverged_fit_says_so(make_problem, settings):
    with pytest.raises(mlgcn.InputError, match="diverged; lower learning_rate"):
        mlgcn.GCNClassifier(loss="bce", epochs=15, **settings).fit(*make_problem())


def test_a_fit_can_be_given_its_neighbours(make_problem):
    x, y = make_problem()
    method, key = GCN(k=4, hidden=6, epochs=40), jax.random.key(0)
    neighbours = Index.build(x).search(x, 5, exclude=np.arange(60))
    given, _ = jax.jit(GCN.fit)(method, key, mlgcn.TrainingSet(x, y, np.ones(60, bool), neighbours))
    np.testing.assert_allclose(given.logits, jax.jit(F.fit)(method, key, x, y)[0].logits, atol=1e-5)
