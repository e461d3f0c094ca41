import jax
import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import f1_score, jaccard_score

from mlgcn import functional as F
from mlgcn.methods.rethinknet import RethinkNet, label_weights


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
    weights = jax.jit(label_weights, static_argnums=2)(y.astype(float), predicted, cost)
    np.testing.assert_allclose(weights, expected / expected.mean(), atol=1e-5)


def test_rethinknet_is_an_lstm_on_the_same_input_and_learns(make_problem):
    x, y = make_problem()
    method = RethinkNet(hidden=16, cost="f1")
    state, _ = jax.jit(lambda: F.fit(method, jax.random.key(0), x, y))()
    p = jax.tree.map(lambda leaf: np.array(leaf, float), state.params)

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
    scores, labels = jax.jit(method.predict)(state, x)
    np.testing.assert_allclose(scores, expit(dense("output", hidden)), atol=1e-5)
    assert np.mean(labels != y) < 0.15
