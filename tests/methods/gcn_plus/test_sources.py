import functools
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.preprocessing import normalize

from mlgcn.graph.neighbours import Neighbours
from mlgcn.methods.gcn_plus import codes, denoising, folds, pilot, relevance
from mlgcn.methods.gcn_plus.sources import NeighbourVotes, Network, Networks, kernels, network
from mlgcn.numerics.sparse_rows import SparseRows


@pytest.mark.parametrize(("width", "is_sparse"), [(12, False), (80, False), (80, True)])
def test_the_kernels_equal_ridge_regressions_on_their_real_support_rows(width, is_sparse):
    rng = np.random.RandomState(0)
    sphere = normalize(rng.standard_normal((74, width)).clip(0).astype(np.float32))
    observed = 0.4 * rng.standard_normal((74, 3))
    residuals, used = rng.standard_normal((71, 2)), np.arange(71) < 69
    residuals[:, 0] += 5 * sphere[:71, 0]
    penalties = {"linear": 0.5, "learned": 0.2, "plain": 2.5, "sharp": 0.15, "smooth": 3.0}
    held = (lambda x: SparseRows.from_scipy(csr_array(x))) if is_sparse else np.asarray
    points = [kernels._Points(held(sphere[at]), observed[at]) for at in np.s_[:71, 71:]]

    @jax.jit
    def answer(support, queries):
        source = kernels.KernelRidge(tuple(penalties), feature_weights=True)
        ridge = source._fit_ridge(support, residuals, used)
        return source._predict(ridge, kernels._compare(ridge.feature_weights, support, queries))

    z = 69**0.5 * np.corrcoef(sphere[:69].T, residuals[:69].T)[:width, width:]
    excess = np.maximum(z**2 - 4, 0).mean(axis=1)
    weights = np.sqrt((excess / excess.mean() + 0.02) / 1.02)
    weights[-1] = weights[-1] if is_sparse else 1
    weighted = normalize(sphere * weights)
    cosines, squared = weighted @ weighted[:69].T, cdist(observed, observed[:69], "sqeuclidean")
    grams = {
        "linear": cosines,
        "learned": np.exp(-2 * np.sqrt(1 - cosines + 1e-4)),
        "plain": sphere @ sphere[:69].T,
        "sharp": np.exp(-2 * np.sqrt(squared + 1e-4)),
        "smooth": (1 + 2 * squared) ** -2,
    }
    for name, found in zip(penalties, answer(*points).swapaxes(0, 1), strict=True):
        ridge = KernelRidge(penalties[name], kernel="precomputed")
        expected = ridge.fit(grams[name][:69], residuals[:69]).predict(grams[name][71:])
        np.testing.assert_allclose(found, expected, atol=1e-3)


def test_denoising_finds_the_noise_level_and_the_expected_code_of_binary_features():
    rng = np.random.RandomState(0)
    train, clean = (rng.uniform(size=(2, 100, 200)) < 0.3).astype(np.float32)
    levels = np.resize([0, 0.06, 0.12], 100)
    noisy = clean + levels[:, None] * rng.standard_normal(clean.shape)

    def code(x):
        return jnp.stack([x, 1 - x**2], axis=1)

    @jax.jit
    def denoise():
        histograms = denoising.fit_histograms(train, jnp.ones(100, bool))
        return denoising.denoise(denoising.tabulate(histograms, code), code, noisy)

    denoised, found = denoise()
    np.testing.assert_allclose(found, levels, atol=0.02)
    np.testing.assert_allclose(denoised[::3], code(clean)[::3], atol=1e-5)
    assert abs(denoised - code(clean)).mean() < abs(code(noisy) - code(clean)).mean() / 4


def test_measurements_are_coded_by_their_mid_ranks():
    x = np.float32([0, 0, 0.1, 1]).repeat(50)[:, None]
    columns = jax.jit(codes.measure, static_argnums=(2, 3))(x, np.ones(200, bool), 4, True, None)
    columns = columns._replace(blend=np.array([1, 0]))
    position = 2 / 3 * np.array([1 / 4, 1 / 4, 5 / 8, 7 / 8]) + x[::50, 0] / 3
    expected = np.cos(np.pi * position[:, None] * [1, 2, 3, 4]) / [1, 2, 3, 4]
    found = codes.feature_codes(columns, x[::50]) + columns.centre
    # The ranks are read from 32 intervals.
    np.testing.assert_allclose(found[..., 0], expected, atol=0.04)


def test_sparse_counts_are_damped_and_weighted_by_rarity():
    x = SparseRows.from_scipy(csr_array(np.float32([[1, 2], [0, 1], [0, 1], [0, 0], [0, 0]])))
    code = jax.jit(lambda: codes.encode(codes.measure(x, jnp.ones(5, bool), 0, False, None), x))()
    rarity = (1 + np.log([6 / 2, 6 / 4])) ** 0.75
    # A column that is mostly filled is no count, and is not damped.
    np.testing.assert_allclose(code.to_scipy().toarray()[0], [1, 2] * rarity, rtol=1e-5)


def test_columns_that_chance_explains_are_equally_relevant():
    np.testing.assert_allclose(relevance.relevance(np.full((5, 3), 1.9) * [1, -1, 0]), 1)


def test_the_pilots_errors_are_those_of_leaving_each_row_out():
    rng = np.random.RandomState(0)
    sphere, used = normalize(rng.standard_normal((23, 4))), np.arange(23) < 20
    y = np.where(used[:, None], sphere[:, :2] > 0, np.nan)
    found = jax.jit(pilot.Pilot.errors)(pilot.Pilot(np.arange(23), used, y), sphere)

    kernel = np.exp(-2 * np.sqrt(np.maximum(1 - sphere @ sphere.T, 0) + 1e-4))[:20, :20]
    residuals, ridge = y[:20] - y[:20].mean(axis=0), KernelRidge(0.2, kernel="precomputed")
    left_out = cross_val_predict(ridge, kernel, residuals, cv=LeaveOneOut())
    scaled = left_out * np.vdot(left_out, residuals) / np.vdot(left_out, left_out)
    np.testing.assert_allclose(
        found, np.r_[np.sum((residuals - scaled) ** 2, 1), 0, 0, 0], atol=2e-3
    )


@jax.jit
def counts_share(x, y):
    trial = pilot.Pilot(jnp.arange(len(x)), jnp.ones(len(x), bool), y)
    return codes.measure(x, trial.used, 1, False, trial).counts_share


def test_the_labels_choose_between_measurements_and_counts_of_one_width():
    rng = np.random.RandomState(0)
    normal = rng.standard_normal((200, 40))
    skewed = np.exp(3 * normal) / np.exp(3 * normal).max(axis=0)
    assert counts_share(skewed, normal[:, :30].reshape(200, 3, 10).sum(axis=2) > 0) < 0.05
    # The labels follow from rare words, beside common ones that say nothing.
    words = rng.uniform(size=(200, 40)) < np.where(np.arange(40) < 15, 0.06, 0.5)
    assert counts_share(words * 1.0, words[:, :15].reshape(200, 3, 5).any(axis=2)) > 0.95
    assert pilot.chance_that_second_is_better(jnp.ones((2, 9))) == 0.5


@pytest.mark.parametrize("padding", [0, 57])
def test_folds_are_even_keep_groups_whole_and_give_no_kernel_its_own_rows(padding):
    rows = np.arange(103 + padding)
    labelled, groups = (rows < 103) & (rows % 10 > 0), np.where(rows < 30, rows // 3, rows)
    assign = jax.jit(functools.partial(folds.draw_folds, capacity=len(rows)))
    found = assign(jax.random.key(0), labelled, groups)
    assigned, support = np.asarray(found.of_row), np.asarray(jax.jit(kernels.support_rows)(found))
    assert np.ptp(assigned[:30].reshape(10, 3), axis=1).max() == 0
    assert abs(np.bincount(assigned[labelled]) - 23).max() <= 2
    for fold, own in enumerate(support):
        own, allowed = own[own != kernels.NO_ROW], rows[labelled & (assigned != fold)]
        assert len(set(own) & set(allowed)) == len(own) == min(len(allowed), 69)


# Eq. 1 gives the first two of these weights of 0.75 and 0.25.
NEIGHBOURS = Neighbours(jnp.array([[1, 2, 0]]), jnp.array([[1.0, 3.0, 4.0]]))


def test_votes_are_the_neighbours_known_labels_less_the_frequencies():
    rows = SimpleNamespace(y=jnp.array([[0, 0], [1, jnp.nan], [0, 1]]))
    queries = SimpleNamespace(labelled_neighbours=NEIGHBOURS, frequencies=jnp.array([[0.5, 0.2]]))
    found = NeighbourVotes(ks=(1, 2)).estimate(None, rows, queries)
    np.testing.assert_allclose(found, [[[1 - 0.5, 0], [0.75 - 0.5, 1 - 0.2]]], atol=1e-6)


def test_the_convolution_mixes_a_row_with_its_neighbours():
    sphere = jnp.float32([[1, 0], [0, 1], [2, 2]])
    rows = SimpleNamespace(placed=SimpleNamespace(sphere=sphere))
    queries = SimpleNamespace(sphere=sphere[:1], neighbours=NEIGHBOURS)
    found = Network(2, 0.3, hashed_columns=0)._inputs(Networks(None), rows, queries)
    np.testing.assert_allclose(found, [[0.7 + 0.3 * 0.5, 0.3 * 1.25]], rtol=1e-6)


@jax.jit
def errors_of_networks(x, y, count):
    numbers = jnp.arange(len(x))
    split, start = folds.Folds(numbers % 4, numbers, count), np.full((4, 1), 0.5)
    layers = network.train(jax.random.key(0), x, y, split, start)
    return abs(jax.nn.sigmoid(network.logits(layers, x[:500])) - y[:500])


def test_the_networks_learn_what_no_linear_model_can():
    x = np.random.RandomState(0).choice([-0.5, 0.5], (256, 2)).repeat(4, axis=1).astype(np.float32)
    y = (x[:, :1] * x[:, -1:] > 0).astype(np.float32)
    assert errors_of_networks(x, y, 256).max() < 0.3


def test_the_networks_grow_sure_with_many_rows():
    x = np.random.RandomState(0).uniform(-0.5, 0.5, (20_000, 2)).astype(np.float32)
    y = (x[:, :1] > x[:, 1:]).astype(np.float32)
    assert errors_of_networks(x, y, 20_000).mean() < errors_of_networks(x, y, 6000).mean() / 2
