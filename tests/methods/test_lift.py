import jax
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

import mlgcn
from mlgcn import functional as F
from mlgcn.methods.lift import LIFT, Sizes


@pytest.fixture(scope="module")
def fitted(make_problem):
    """Fits two tiers of labels: one partly unknown, one rare, one mostly positive, one even."""
    (x, y), new = make_problem(n=120), make_problem(n=9, seed=1)[0]
    y[::3, 0] = np.nan
    y[:, 1], y[:, 2] = x[:, 0] > np.sort(x[:, 0])[-11], x[:, 1] > np.sort(x[:, 1])[12]
    method = LIFT(ratio=0.4, cluster_steps=100)

    @jax.jit
    def run():
        state = F.fit(method, jax.random.key(0), x, y)[0]
        return state, method.predict(state, new)[0]

    state, scores = jax.device_get(run())
    assert len(state.tiers) == 2
    centres = {
        label: (tier.centres[place] + state.mean)[tier.centres[place].any(axis=1)]
        for tier in state.tiers
        for place, label in enumerate(tier.labels)
    }
    return x, y, new, centres, scores


@pytest.mark.parametrize("label", range(4))
def test_each_side_has_m_centres_that_are_the_means_of_their_rows(fitted, label):
    x, y, _, centres, _ = fitted
    sides = sorted([x[y[:, label] == 1], x[y[:, label] == 0]], key=len)
    m = -(-2 * len(sides[0]) // 5)
    assert len(centres[label]) == 2 * m
    for rows, own in zip(sides, np.split(centres[label], 2), strict=True):
        nearest = cdist(rows, own).argmin(axis=1)
        means = [rows[nearest == centre].mean(axis=0) for centre in range(m)]
        np.testing.assert_allclose(own, means, atol=1e-5)


@pytest.mark.parametrize("label", range(4))
def test_scores_are_libsvms_on_the_distances_with_platts_scaling(fitted, label):
    x, y, new, centres, scores = fitted
    known = ~np.isnan(y[:, label])
    features, truth = cdist(x[known], centres[label]), y[known, label]
    svm = SVC(kernel="linear", tol=1e-7).fit(features, truth)

    # A smoothed target is a positive row and a negative row, each with its share of the weight.
    smoothed = np.where(truth, 1 - 1 / (truth.sum() + 2), 1 / (np.sum(truth == 0) + 2))
    margins, classes = np.tile(svm.decision_function(features), 2), np.repeat([1, 0], len(truth))
    platt = LogisticRegression(C=10, tol=1e-10, solver="newton-cholesky")
    platt.fit(margins[:, None], classes, sample_weight=np.r_[smoothed, 1 - smoothed])
    expected = platt.predict_proba(svm.decision_function(cdist(new, centres[label]))[:, None])
    np.testing.assert_allclose(scores[:, label], expected[:, 1], atol=0.002)


def test_rare_labels_are_not_padded_to_the_width_of_a_common_one():
    n, d, c, method = 10_000, 1000, 500, LIFT()
    y = np.arange(n)[:, None] < np.array([5000, 900, *[30] * (c - 2)])
    sizes = method.find_sizes(mlgcn.TrainingSet(None, y, None))
    assert sizes.tiers(c) == [(slice(0, 1), 500), (slice(1, 2), 167), (slice(2, c), 19)]
    all_wide = method.working_bytes(n, d, c, Sizes(500, c, c, c))
    assert method.working_bytes(n, d, c, sizes) < all_wide / 5


def test_the_seed_chooses_the_starting_centres(make_problem):
    def scores(seed):
        model = mlgcn.make_classifier("lift", random_state=seed).fit(x, y)
        return model.predict_proba(x)

    x, y = make_problem()
    assert abs(scores(0) - scores(1)).max() > 0.01
