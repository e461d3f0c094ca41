import jax
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.svm import SVC

from mlgcn.numerics.svm import fit_svm

fit = jax.jit(fit_svm)


@pytest.fixture
def problem(make_problem):
    """Distances to 30 centres in 5 dimensions: features that are very much alike."""
    x, y = make_problem(n=120)
    return cdist(x, make_problem(n=30, seed=1)[0]), y[:, 0]


@pytest.mark.parametrize("C", [0.1, 1.0, 100.0])
def test_it_is_libsvm_on_the_known_rows(problem, C):
    x, y = problem
    y[::5] = np.nan
    known = ~np.isnan(y)
    expected = SVC(kernel="linear", C=C, tol=1e-7).fit(x[known], y[known])
    model, info = fit(x, y, C)
    assert info.converged
    np.testing.assert_allclose(
        x @ model.weights + model.bias, expected.decision_function(x), atol=0.01, rtol=0.003
    )


@pytest.mark.parametrize("others", [0, 1, np.nan])
@pytest.mark.parametrize("first", [1, np.nan])
def test_one_positive_one_class_or_no_row_leaves_a_hard_margin_sound(problem, first, others):
    x, y = problem
    y[0], y[1:] = first, others
    model, info = fit(10 * x, y, 1e4)
    assert info.converged
    assert not info.diverged
    assert not np.any((2 * y - 1) * (10 * x @ model.weights + model.bias) < 0.99)
