import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import entr, expit
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import f1_score, jaccard_score, pairwise_kernels

import mlgcn
from mlgcn.methods.csmlc import embed
from mlgcn.methods.mlsvm import RankSVM
from mlgcn.methods.rethinknet import RethinkNet, label_weights
from mlgcn.numerics.forests import forest_arrays, forest_mean


def test_mlknn_worked_by_hand():
    # Each row's one neighbour has its own label, so q1 = (1/4, 3/4) and q0 = (4/5, 1/5).
    x, y = [[0], [1], [10], [11], [13]], [[1], [1], [0], [0], [0]]
    scores = mlgcn.make_classifier("mlknn", k=1).fit(x, y).predict_proba([[0.2], [12]])
    on, off = 3 / 7 * np.array([3 / 4, 1 / 4]), 4 / 7 * np.array([1 / 5, 4 / 5])
    np.testing.assert_allclose(scores[:, 0], on / (on + off), rtol=1e-5)


@pytest.mark.parametrize(
    ("kernel", "metric"), [("linear", "linear"), ("polynomial", "poly"), ("rbf", "rbf")]
)
def test_rank_svm_matches_a_general_solver_of_the_primal(make_problem, kernel, metric):
    x, y = make_problem(n=14, d=3, c=3)
    gram = pairwise_kernels(
        x - x.mean(axis=0).astype(float),
        metric=metric,
        filter_params=True,
        gamma=2,
        degree=3,
        coef0=1,
    )
    pairs = [(i, p, q) for i, p, q in np.ndindex(14, 3, 3) if y[i, p] > y[i, q]]
    i, p, q = np.transpose(pairs)
    cost = 3 / (y.sum(axis=1) * (1 - y).sum(axis=1))[i]

    def margins(v):
        scores = gram @ v[:42].reshape(14, 3) + v[42:45]
        return scores[i, p] - scores[i, q]

    def objective(v):
        return np.sum(v[:42].reshape(14, 3) * (gram @ v[:42].reshape(14, 3))) / 2 + cost @ v[45:]

    bounds = [(None, None)] * 45 + [(0, None)] * len(pairs)
    constraint = {"type": "ineq", "fun": lambda v: margins(v) + v[45:] - 1}
    best = minimize(
        objective,
        np.zeros(len(bounds)),
        bounds=bounds,
        constraints=constraint,
        options={"ftol": 1e-10, "maxiter": 300},
    )

    method = RankSVM(kernel=kernel, C=3, gamma=2, tolerance=1e-4)
    state = jax.jit(method.fit)(jax.random.key(0), x, y)
    ours = np.concatenate([state["beta"].ravel(), state["bias"]])
    assert objective(np.append(ours, np.maximum(1 - margins(ours), 0))) == pytest.approx(
        best.fun, rel=1e-3
    )
    scores = jax.jit(method.predict)(state, x)[0]
    np.testing.assert_allclose(scores[i, p] - scores[i, q], margins(ours), atol=1e-3)


def test_mldt_splits_on_multilabel_entropy(make_problem):
    x, y = make_problem(seed=2)

    def entropy(rows):
        p = y[rows].mean(axis=0)
        return rows.sum() * np.sum(entr(p) + entr(1 - p))

    splits = [column <= value for column in x.T for value in np.sort(column)[:-1]]
    left = min(splits, key=lambda rows: entropy(rows) + entropy(~rows))
    scores = mlgcn.make_classifier("mldt", max_depth=1, min_leaf=1).fit(x, y).predict_proba(x)
    np.testing.assert_allclose(
        scores, np.where(left[:, None], y[left].mean(axis=0), y[~left].mean(axis=0)), atol=1e-6
    )


def test_a_forest_as_arrays_predicts_as_scikit_learn_does(make_problem):
    x, y = make_problem()
    forest = RandomForestRegressor(7, random_state=0).fit(x, y)
    trees = [estimator.tree_ for estimator in forest.estimators_]
    arrays = forest_arrays(trees, [tree.value[..., 0] for tree in trees])
    on_thresholds = np.tile(trees[0].threshold[:, None], (1, 5)).astype(np.float32)
    new = np.vstack([make_problem(seed=1)[0], on_thresholds])
    np.testing.assert_allclose(jax.jit(forest_mean)(arrays, new), forest.predict(new), atol=1e-6)


def test_clems_distances_are_root_costs_at_a_minimum_of_the_weighted_stress():
    sets = np.array(list(itertools.product([0.0, 1], repeat=3)))[1:]
    counts = np.array([30, 1, 5, 2, 9, 1, 1])
    wanted = np.sqrt([[1 - f1_score(a, b) for b in sets] for a in sets])

    def stress(points):
        return counts @ np.sum((cdist(*points.reshape(2, 7, 3)) - wanted) ** 2, axis=1)

    points = np.array(embed(jax.random.key(0), sets, counts, "f1"), float).ravel()
    assert stress(points) < 0.02 * counts @ np.sum(wanted**2, axis=1)
    assert stress(points) == pytest.approx(
        minimize(stress, points, method="L-BFGS-B").fun, rel=0.05
    )


def test_clems_recovers_separable_label_sets():
    sets = np.array([[1, 0, 0], [1, 1, 0], [0, 0, 0], [0, 1, 1]])
    groups = np.arange(60) % 4
    model = mlgcn.make_classifier("csmlc", trees=5, cost="rank").fit(
        np.eye(4)[groups], sets[groups]
    )
    np.testing.assert_array_equal(model.predict(np.eye(4))[[0, 1, 3]], sets[[0, 1, 3]])


@pytest.mark.parametrize(("cost", "score"), [("f1", f1_score), ("jaccard", jaccard_score)])
def test_rethinknet_weights_are_the_cost_of_flipping_each_label(cost, score):
    y, predicted = np.random.RandomState(0).randint(2, size=(2, 6, 4))
    expected = np.zeros(y.shape)
    for i, j in np.ndindex(y.shape):
        off, on = (
            score(y[i], np.where(np.arange(4) == j, v, predicted[i]), zero_division=1)
            for v in (0, 1)
        )
        expected[i, j] = abs(off - on)
    np.testing.assert_allclose(
        label_weights(jnp.array(y, float), predicted, cost), expected / expected.mean(), atol=1e-5
    )


def test_rethinknet_is_an_lstm_on_the_same_input_and_learns(make_problem):
    x, y = make_problem()
    method = RethinkNet(hidden=16, cost="f1")
    state = jax.jit(method.fit)(jax.random.key(0), x, y)
    p = jax.tree.map(lambda leaf: np.array(leaf, float), state["params"])

    def dense(name, inputs):
        return inputs @ p[name]["kernel"] + p[name].get("bias", 0)

    embedded = np.maximum(dense("embedding", x - x.mean(axis=0)), 0)
    hidden = cell = np.zeros((60, 16))
    for _ in range(3):
        write, forget, read, candidate = np.split(
            expit(dense("input_gates", embedded) + dense("state_gates", hidden)), 4, axis=1
        )
        cell = forget * cell + write * candidate
        hidden = read * expit(cell)
    scores, labels = method.predict(state, x)
    np.testing.assert_allclose(scores, expit(dense("output", hidden)), atol=1e-5)
    assert np.mean(labels != y) < 0.15


def test_bpmll_reaches_a_stationary_point_of_the_papers_objective(make_problem):
    x, y = make_problem(d=11)
    method = mlgcn.METHODS["bpmll"](epochs=3000, learning_rate=0.003, weight_decay=0.01)
    state = jax.jit(method.fit)(jax.random.key(0), x, y)
    assert state["params"]["hidden"]["bias"].shape == (3,)
    pairs = y[:, :, None] * (1 - y[:, None])
    pairs /= np.maximum(pairs.sum(axis=(1, 2), keepdims=True), 1)

    def outputs(p):
        hidden = jnp.tanh((x - x.mean(axis=0)) @ p["hidden"]["kernel"] + p["hidden"]["bias"])
        return jnp.tanh(hidden @ p["output"]["kernel"] + p["output"]["bias"])

    def objective(p):
        f = outputs(p)
        penalty = 0.01 / 2 * sum(jnp.sum(leaf**2) for leaf in jax.tree.leaves(p))
        return jnp.sum(pairs * jnp.exp(f[:, None] - f[:, :, None])) / pairs.sum() + penalty

    assert (
        max(
            abs(leaf).max()
            for leaf in jax.tree.leaves(jax.jit(jax.grad(objective))(state["params"]))
        )
        < 2e-3
    )
    np.testing.assert_allclose(method.predict(state, x)[0], outputs(state["params"]), atol=1e-5)


def test_prior_gives_the_known_frequencies():
    model = mlgcn.make_classifier("prior").fit(np.eye(4), [[1, 0], [1, np.nan], [1, 1], [0, 0]])
    np.testing.assert_allclose(model.predict_proba(np.eye(4)[:1]), [[3 / 4, 1 / 3]], rtol=1e-6)
