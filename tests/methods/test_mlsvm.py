import jax
import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.metrics import pairwise_kernels

import mlgcn
from mlgcn import functional as F
from mlgcn.methods import mlsvm
from mlgcn.methods.mlsvm import RankSVM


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
    state, _ = jax.jit(lambda: F.fit(method, jax.random.key(0), x, y))()
    ours = np.concatenate([state.beta.ravel(), state.bias])
    assert objective(np.append(ours, np.maximum(1 - margins(ours), 0))) == pytest.approx(
        best.fun, rel=1e-3
    )
    scores = jax.jit(method.predict)(state, x)[0]
    np.testing.assert_allclose(scores[i, p] - scores[i, q], margins(ours), atol=1e-3)


def test_a_solver_that_reaches_its_cap_says_so(make_problem):
    model = mlgcn.make_classifier("mlsvm", C=1e6, kernel="linear", tolerance=1e-30)
    with pytest.warns(mlgcn.Notice, match="mlsvm reached its cap of 10,000 steps.*raise tolerance"):
        model.fit(*make_problem(n=14, d=3, c=3))
    assert (model.converged_, model.n_iter_) == (False, 10_000)
    assert model.set_params(C=1, tolerance=0.1).fit(*make_problem(n=14, d=3, c=3)).converged_


def test_stiffer_biases_reach_the_same_optimum_sooner_where_labels_are_rare(monkeypatch):
    rng = np.random.RandomState(0)
    x = rng.uniform(size=(120, 4))
    y = (rng.uniform(size=(120, 20)) < np.geomspace(0.7, 0.01, 20)).astype(np.float32)
    gram = pairwise_kernels(x, metric="rbf", gamma=3)
    pairs = y[:, :, None] > y[:, None]
    cost = pairs / np.maximum(pairs.sum(axis=(1, 2), keepdims=True), 1)

    def solve():
        most_relevant = int(y.sum(axis=1).max())
        beta, bias, info = jax.jit(lambda *a: mlsvm.solve_dual(*a, most_relevant, 1, 1e-3))(gram, y)
        beta, bias = np.asarray(beta), np.asarray(bias)
        scores = gram @ beta + bias
        hinge = np.maximum(1 - scores[:, :, None] + scores[:, None], 0)
        return np.sum(beta * (gram @ beta)) / 2 + np.sum(cost * hinge), info.steps

    plain_objective, plain_steps = solve()
    monkeypatch.setattr(mlsvm, "_PLAIN_WORK", 0)  # As if the problem were large.
    objective, steps = solve()
    assert objective == pytest.approx(plain_objective, rel=1e-3)
    assert steps < plain_steps / 2


def test_gamma_factor_multiplies_the_default_gamma(make_problem):
    x, y = make_problem(n=14, d=3, c=3)
    gamma = 2 / ((x - x.min(axis=0)) / np.ptp(x, axis=0)).var(axis=0).sum()
    model = mlgcn.make_classifier("mlsvm", gamma_factor=2).fit(x, y)
    given = mlgcn.make_classifier("mlsvm", gamma=gamma).fit(x, y)
    np.testing.assert_allclose(model.decision_function(x), given.decision_function(x), atol=1e-3)
