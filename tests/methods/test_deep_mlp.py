import jax
import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.special import expit

import mlgcn
from mlgcn import functional as F
from mlgcn.methods.deep_mlp import DeepMLP
from mlgcn.nn.minibatches import hold_out
from mlgcn.numerics.sparse_rows import SparseRows

KEY = jax.random.key(0)


@jax.jit
def fit(method, x, y, groups):
    data = mlgcn.TrainingSet(x, y, np.ones(len(x), bool), groups=groups)
    state, info = method.fit(KEY, data)
    return state, info, method.predict(state, x)[0]


def small(**settings):
    return DeepMLP(hidden=32, layers=2, batch_size=32, epochs=60, **settings)


@pytest.fixture
def rows():
    return np.random.RandomState(0).uniform(size=(200, 2)).astype(np.float32)


def test_without_dropout_it_takes_the_steps_of_adamw_in_float64(make_problem):
    # Four rows are too few to hold any out, so an epoch is 16 steps on all of them.
    x, y = make_problem(n=4)
    y[0, 0] = np.nan
    settings = {"hidden": 6, "batch_size": 4, "epochs": 1, "dropout": 0, "input_dropout": 0}
    run = jax.jit(lambda method: F.fit(method, KEY, x, y)[0])
    start = run(DeepMLP(learning_rate=1e-30, **settings))
    trained = run(DeepMLP(learning_rate=0.02, weight_decay=2, **settings))

    centred, known = x - x.mean(axis=0), ~np.isnan(y)
    inputs = 2 * centred / np.sqrt(np.mean(np.sum(centred**2, axis=1)))
    frequencies = (np.nansum(y, axis=0) + 0.5) / (known.sum(axis=0) + 1)
    np.testing.assert_allclose(expit(start.layers[1].bias), frequencies, atol=1e-6)
    params = [np.array(leaf, float) for leaf in jax.tree.leaves(start.layers)]
    first, second = [0] * 4, [0] * 4
    for step in range(1, 17):
        hidden = np.maximum(inputs @ params[0] + params[1], 0)
        errors = np.nan_to_num(expit(hidden @ params[2] + params[3]) - y) / known.sum()
        back = errors @ params[2].T * (hidden > 0)
        gradients = inputs.T @ back, back.sum(axis=0), hidden.T @ errors, errors.sum(axis=0)
        for i, gradient in enumerate(gradients):
            first[i] = 0.9 * first[i] + 0.1 * gradient
            second[i] = 0.999 * second[i] + 0.001 * gradient**2
            move = first[i] / (1 - 0.9**step) / (np.sqrt(second[i] / (1 - 0.999**step)) + 1e-8)
            params[i] -= 0.02 * (move + 2 * params[i] * (params[i].ndim == 2))
    for ours, expected in zip(jax.tree.leaves(trained.layers), params, strict=True):
        np.testing.assert_allclose(ours, expected, atol=2e-3)


def test_sparse_rows_learn_what_no_linear_model_can_as_dense_ones_do():
    # A label holds if a row's two telling words are of one kind. Its third word says nothing.
    words = np.random.RandomState(0).randint(4, size=(200, 3)) * [1, 1, 9] + [0, 4, 8]
    x = np.eye(40, dtype=np.float32)[words].sum(axis=1)
    y = (words[:, :1] % 2 == words[:, 1:2] % 2).astype(np.float32)
    known = np.where(np.arange(200)[:, None] < 150, y, np.nan)
    for rows in (x, SparseRows.from_scipy(csr_array(x))):
        scores = fit(small(), rows, known, np.arange(200))[2]
        assert np.mean((scores > 0.5)[150:] == y[150:]) > 0.95


def test_it_learns_what_no_linear_model_can(rows):
    y = ((rows[:, :1] > 0.5) ^ (rows[:, 1:] > 0.5)).astype(np.float32)
    assert np.mean((fit(small(), rows, y, np.arange(200))[2] > 0.5) == y) > 0.9


def test_it_stops_soon_on_random_labels_with_about_their_frequency(rows):
    y = (np.random.RandomState(1).uniform(size=(200, 1)) < 0.3).astype(np.float32)
    _, info, scores = fit(small(), rows, y, np.arange(200))
    assert info.steps < 30
    assert np.mean(abs(scores - 0.3)) < 0.07


def test_whole_groups_are_held_out_and_never_trained_on(rows):
    y, groups = (rows[:, :1] > 0.5).astype(np.float32), np.arange(200) // 10
    held = jax.jit(hold_out)(jax.random.split(KEY, 3)[0], np.ones(200, bool), groups)
    # With the held labels reversed, the first epoch is the best. It is kept, and not the start.
    _, info, scores = fit(small(), rows, np.where(held[:, None], 1 - y, y), groups)
    assert info.steps == small().patience + 1
    one_epoch = fit(small().with_values({"epochs": 1}), rows, y, groups)[2]
    np.testing.assert_allclose(scores, one_epoch, atol=1e-6)


def test_the_asymmetric_loss_gives_scores_that_are_not_called_probabilities():
    assert not hasattr(mlgcn.make_classifier("deep_mlp", loss="asymmetric"), "predict_proba")
