import jax
import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

from mlgcn.numerics import linear
from mlgcn.numerics.linear import fit_logistic, fit_softmax, fit_sparse_logistic, logits
from mlgcn.numerics.sparse_rows import SparseRows


def reference(x, target, C):
    return LogisticRegression(C=C, tol=1e-10, solver="newton-cholesky").fit(x.astype(float), target)


@pytest.mark.parametrize("d", [5, 90])
@pytest.mark.parametrize("C", [0.01, 1.0, 300.0])
def test_logistic_converges_to_scikit_learns_solution(make_problem, d, C):
    x, y = make_problem(d=d)
    y[::3, 0] = np.nan
    y[:, 1] = np.arange(len(y)) == 7
    ours = expit(logits(*jax.jit(fit_logistic)(x, y, C)[0], x))
    for column, target in zip(ours.T, y.T, strict=True):
        used = ~np.isnan(target)
        np.testing.assert_allclose(
            column, reference(x[used], target[used], C).predict_proba(x)[:, 1], atol=1e-3
        )


@pytest.mark.parametrize("C", [0.01, 1.0, 300.0])
def test_sparse_logistic_converges_to_scikit_learns_solution(make_problem, C):
    x, y = make_problem(d=90)
    x[:, 1:] *= x[:, 1:] > 0.9
    y[::3, 0], y[5] = np.nan, np.nan
    rows = SparseRows.from_scipy(csr_array(x))
    ours = expit(logits(*jax.jit(fit_sparse_logistic)(rows, y, C)[0], rows))
    for column, target in zip(ours.T, y.T, strict=True):
        used = ~np.isnan(target)
        theirs = reference(x[used], target[used], C).predict_proba(x)[:, 1]
        np.testing.assert_allclose(column, theirs, atol=1e-3)


def test_softmax_matches_scikit_learn_and_ignores_absent_classes(make_problem):
    x, y = make_problem()
    classes = (y[:, :3] @ [1, 2, 4]).astype(int)
    ours = softmax(
        logits(*jax.jit(fit_softmax, static_argnums=2)(x, classes[:, None], 12, 1.0)[0], x)[:, 0],
        axis=1,
    )
    theirs = reference(x, classes, 1.0)
    np.testing.assert_allclose(ours[:, theirs.classes_], theirs.predict_proba(x), atol=5e-4)


def test_a_problem_with_one_class_predicts_it(make_problem):
    x, y = make_problem()
    y[:, 0], y[:, 1] = 0, 1
    ours = expit(logits(*jax.jit(fit_logistic)(x, y, 1.0)[0], x))
    np.testing.assert_allclose(ours[:, :2], y[:, :2], atol=1e-6)


def test_the_solver_says_whether_it_reached_its_cap(make_problem, monkeypatch):
    x, y = make_problem()
    _, free = jax.jit(fit_logistic)(x, y, 1.0)
    monkeypatch.setattr(linear, "_MAX_ITERATIONS", 2)
    _, capped = jax.jit(lambda: fit_logistic(x, y, 1.0))()
    assert (free.converged, free.steps > 2, capped.converged, capped.steps) == (
        True,
        True,
        False,
        2,
    )
