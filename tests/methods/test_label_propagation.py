import jax
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.semi_supervised import LabelSpreading

import mlgcn
from mlgcn import functional as F
from mlgcn.methods.label_propagation import LabelPropagation

K = 4


@jax.jit
def answers(alpha, x, y, new):
    method = LabelPropagation(k=K, alpha=alpha)
    state, info = F.fit(method, jax.random.key(0), x, y)
    return method.predict_fitted(state)[0], method.predict(state, new)[0], info


def eq_1(distances):
    gaps = np.maximum(np.sort(distances)[:, [K]] - distances, 0)
    return gaps / gaps.sum(axis=1, keepdims=True)


@pytest.fixture
def problem(make_problem):
    x, y = make_problem()
    y[20:], y[::3, 0] = np.nan, np.nan
    graph = eq_1(cdist(x, x, "sqeuclidean") + np.diag(np.full(len(x), np.inf)))
    return x, y, make_problem(n=7, seed=1)[0], (graph + graph.T) / 2


@pytest.mark.parametrize("alpha", [0.5, 0.99])
def test_fitted_and_new_rows_match_the_closed_form(problem, alpha):
    x, y, new, weights = problem
    roots = np.sqrt(weights.sum(axis=1, keepdims=True))
    system = np.eye(len(x)) - alpha * weights / roots / roots.T
    positive, negative = (np.linalg.solve(system, y == value) / roots for value in (1, 0))
    links = eq_1(cdist(new, x, "sqeuclidean"))

    fitted, predicted, info = answers(alpha, x, y, new)
    assert info.converged
    np.testing.assert_allclose(fitted, positive / (positive + negative), atol=2e-4)
    np.testing.assert_allclose(
        predicted, links @ positive / (links @ (positive + negative)), atol=2e-4
    )


def test_a_label_is_scikit_learns_label_spreading_on_that_graph(problem):
    x, y, new, weights = problem
    spreading = LabelSpreading(lambda *_: weights, alpha=0.8, tol=1e-9, max_iter=1000)
    expected = spreading.fit(x, np.nan_to_num(y[:, 0], nan=-1)).label_distributions_[:, 1]
    np.testing.assert_allclose(answers(0.8, x, y, new)[0][:, 0], expected, atol=2e-4)


def test_rows_that_no_label_reaches_get_the_label_frequencies(problem):
    x, y, new, _ = problem
    x[40:] += 10
    frequencies = (np.sum(y == 1, axis=0) + 1) / (np.sum(~np.isnan(y), axis=0) + 2)
    fitted, predicted, _ = answers(0.8, x, y, new + 10)
    np.testing.assert_allclose([*fitted[40:], *predicted], [frequencies] * 27, atol=1e-5)


@pytest.mark.parametrize("alpha", [0.9999, 1 - 1e-12])
def test_an_alpha_too_near_one_is_not_passed_off_as_converged(problem, alpha):
    assert not answers(alpha, *problem[:3])[2].converged


def test_too_large_a_k_is_refused(make_problem):
    with pytest.raises(mlgcn.InputError, match="valid: 1 to 58"):
        mlgcn.make_classifier("label_propagation", k=59).fit(*make_problem())
