import itertools

import jax
import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from sklearn.metrics import f1_score

import mlgcn
from mlgcn.methods.csmlc import embed


def test_clems_distances_are_root_costs_at_a_minimum_of_the_weighted_stress():
    sets = np.array(list(itertools.product([0.0, 1], repeat=3)))[1:]
    counts = np.array([30, 1, 5, 2, 9, 1, 1])
    wanted = np.sqrt([[1 - f1_score(a, b) for b in sets] for a in sets])

    def stress(points):
        return counts @ np.sum((cdist(*points.reshape(2, 7, 3)) - wanted) ** 2, axis=1)

    embedded = jax.jit(embed, static_argnums=3)(jax.random.key(0), sets, counts, "f1")
    points = np.array(embedded, float).ravel()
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


@pytest.mark.parametrize("c", [1, 2])
def test_few_labels_are_learned_from_every_seed(c):
    x = np.random.RandomState(0).uniform(size=(60, 2))
    for seed in range(10):
        model = mlgcn.make_classifier("csmlc", trees=5, random_state=seed).fit(x, x[:, :c] > 0.5)
        assert np.mean(model.predict(x) == (x[:, :c] > 0.5)) > 0.9
