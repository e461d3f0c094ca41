import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge

import mlgcn
from mlgcn.methods.gcn_plus import GCNPlus
from mlgcn.methods.gcn_plus.denoising import denoise, fit_histograms
from mlgcn.methods.gcn_plus.evidence import LeftOut, fit_kernels, kernel_evidence
from mlgcn.methods.gcn_plus.sampling import Sizes, copy_room, find_sizes, kernel_parts
from mlgcn.methods.gcn_plus.views import feature_weights, fit_ranks, rank_code


@pytest.mark.parametrize("flipped_row", [5, 45])
def test_no_label_of_a_row_or_its_group_can_reach_its_own_input(make_problem, flipped_row):
    x, y = make_problem()
    method = GCNPlus()
    data = mlgcn.TrainingSet(x, y, np.ones(60, bool), sizes=Sizes(1, 60))
    state = jax.jit(method.fit_views)(data, jnp.arange(60))
    # Row 5 is in the batch four times: twice clean and twice blurred.
    own = np.array([5, 5, 5, 5, 6, 7])
    queries = x[own] + np.array([0, 0, 0.05, 0.16, 0, 0.1])[:, None] * np.random.RandomState(
        0
    ).standard_normal((6, 5))
    flipped = state._replace(residuals=state.residuals.at[flipped_row].add(1 - 2 * y[flipped_row]))
    left_out = LeftOut(own) if flipped_row == 5 else LeftOut(own, jnp.arange(60) % 20, 4)

    read = jax.jit(lambda fitted: method.leave_out(fitted, queries, left_out))
    before, after = (read(fitted)[1] for fitted in (state, flipped))
    change = abs(after.evidence - before.evidence).max(axis=(1, 2))
    assert change[:4].max() < 1e-4
    assert change[4:].min() > 1e-2
    np.testing.assert_array_equal(after.context, before.context)


@pytest.mark.parametrize(("size", "room"), [(1, 1), (3, 4), (6, 8)])
def test_kernel_evidence_equals_refitting_without_the_group(size, room):
    rng = np.random.RandomState(0)
    rows, residuals, queries = (
        0.4 * rng.standard_normal((21, 3)),
        rng.standard_normal((21, 2)),
        0.4 * rng.standard_normal((3, 3)),
    )
    labelled, own = np.arange(21) != 4, np.array([0, 15, 20])
    groups = np.append(np.arange(21), -1).reshape(2, 11)

    def refit(query, left_out):
        total = 0
        for group in groups:
            members = [i for i in group if i >= 0 and labelled[i]]
            kept = [i for i in members if left_out is None or i // size != left_out // size]
            squared = cdist([*rows[kept], query], rows[kept], "sqeuclidean")
            kernels = [
                (1 + np.exp(-2 * np.sqrt(squared + 1e-4)), 0.05),
                (1 + (1 + 2 * squared) ** -2, 3),
            ]
            fits = [
                KernelRidge(alpha, kernel="precomputed")
                .fit(k[:-1], residuals[kept])
                .predict(k[-1:])[0]
                for k, alpha in kernels
            ]
            total += len(members) / 20 * np.array(fits)
        return total

    left_out = LeftOut(own, jnp.arange(21) // size, room)
    fit = jax.jit(lambda *arrays: fit_kernels(*arrays, left_out))
    coefficients, evidence = fit(rows, residuals, labelled, groups, queries)
    np.testing.assert_allclose(evidence, list(map(refit, queries, own)), atol=1e-3)
    new = jax.jit(kernel_evidence)(rows, groups, coefficients, queries)
    np.testing.assert_allclose(new, [refit(query, None) for query in queries], atol=1e-3)


def test_denoising_finds_the_noise_level_and_restores_binary_features():
    rng = np.random.RandomState(0)
    train, clean = (rng.uniform(size=(2, 100, 200)) < 0.3).astype(np.float32)
    levels = np.resize([0, 0.06, 0.12], 100)
    noisy = clean + levels[:, None] * rng.standard_normal(clean.shape)
    denoised, found = jax.jit(lambda: denoise(fit_histograms(train, jnp.ones(100, bool)), noisy))()
    np.testing.assert_allclose(found, levels, atol=0.02)
    np.testing.assert_allclose(denoised[::3], clean[::3], atol=1e-6)
    assert abs(denoised - clean).mean() < abs(noisy - clean).mean() / 4


def test_ranks_are_mid_ranks():
    x = np.array([[0.0], [0], [0.1], [1]])
    position = 2 / 3 * np.array([[1 / 4], [1 / 4], [5 / 8], [7 / 8]]) + x / 3
    expected = np.cos(np.pi * position * [1, 2]) / [1, 2]
    table = fit_ranks(np.vstack([x, [[0.5]]]), np.arange(5) < 4)
    np.testing.assert_allclose(rank_code(table, jnp.array(x), 2), expected, atol=1e-6)


def test_the_metric_favours_the_features_that_matter():
    x = np.random.RandomState(0).uniform(size=(300, 10))
    weights = feature_weights(x, (x[:, [2, 7]] > 0.5) - 0.5, jnp.ones(300, bool))
    assert weights[np.array([2, 7])].min() > 3 * np.delete(weights, [2, 7]).max()


def test_it_learns_from_few_labelled_rows_among_many(make_problem):
    x, y = make_problem(n=400)
    partial = y[:300].copy()
    partial[80:], partial[:20, 0] = np.nan, np.nan
    assert (
        np.mean(mlgcn.make_classifier("gcn_plus").fit(x[:300], partial).predict(x[300:]) != y[300:])
        < 0.15
    )


@pytest.mark.parametrize(
    ("n", "padded", "lengths"),
    [(2417, 2560, [2417]), (2501, 2560, [1251, 1250]), (40_000, 40_000, [2500] * 12)],
)
def test_parts_follow_the_true_rows_and_not_the_padding(n, padded, lengths):
    sizes = find_sizes(mlgcn.TrainingSet(None, None, np.arange(padded) < n))
    for room in (sizes, Sizes(sizes.parts + 1, 2500)):
        groups = np.asarray(kernel_parts(jnp.arange(padded), jnp.array(n), room))
        assert [len(group[group >= 0]) for group in groups if group.max() >= 0] == lengths
        np.testing.assert_array_equal(groups[groups >= 0], np.arange(sum(lengths)))


def test_there_is_room_for_the_copies_of_any_fewer_rows():
    n = np.arange(1, 4000)
    needed = np.minimum(n * np.clip(4500 // n, 3, 9), 9000)
    assert (np.maximum.accumulate(needed) <= list(map(copy_room, n))).all()


def test_each_switch_removes_its_own_part(make_problem):
    x, y = make_problem()
    data = jax.device_put(mlgcn.TrainingSet(x, y, np.ones(60, bool), sizes=Sizes(1, 60)))
    noisy = x[:4] + 0.2 * np.random.RandomState(0).standard_normal((4, 5)).astype(np.float32)

    @jax.jit
    def read(method):
        return method.leave_out(
            method.fit_views(data, jnp.arange(60)), noisy, LeftOut(jnp.arange(4))
        )

    state, inputs = read(GCNPlus())
    assert (inputs.evidence.shape[1], inputs.context.shape[1]) == (3 * (2 + 4), 2 + 3 * 2)
    assert np.ptp(state.feature_weights) > 0.1 < inputs.context[:, 0].max()

    state, inputs = read(GCNPlus(kernels=False, ranks=False, metric=False, denoising=False))
    assert (set(state.views), state.coefficients) == ({"observed", "learned"}, {})
    np.testing.assert_array_equal(inputs.evidence[:, :4], inputs.evidence[:, 4:])
    assert not inputs.context[:, 0].any()

    _, inputs = read(GCNPlus(graph=False, gating=False))
    assert (inputs.evidence.shape[1], inputs.context.shape[1]) == (3 * 2, 2)
    assert not inputs.context.any()


def test_copies_and_named_groups_do_not_vouch_for_coin_toss_labels():
    rng = np.random.RandomState(0)
    x, y = rng.uniform(size=(250, 5)), rng.randint(2, size=(50, 5)).repeat(3, axis=0)
    copies = x[:50].repeat(3, axis=0)
    visits = copies + 0.06 * rng.standard_normal(copies.shape)

    def sureness(rows, groups=None):
        model = mlgcn.make_classifier("gcn_plus").fit(rows, y, groups=groups)
        return np.mean(abs(model.predict_proba(x[50:]) - 0.5))

    assert max(sureness(copies), sureness(visits, np.arange(150) // 3)) < 0.75 * sureness(visits)
