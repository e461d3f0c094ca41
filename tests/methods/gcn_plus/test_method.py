import re

import jax
import msgspec
import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.metrics import roc_auc_score

import mlgcn
from mlgcn import functional as F
from mlgcn.features.transformer import Views
from mlgcn.methods.gcn_plus import GCNPlus
from mlgcn.methods.gcn_plus.fitting import gather_evidence
from mlgcn.methods.gcn_plus.plan import Plan
from mlgcn.methods.gcn_plus.rows import locate
from mlgcn.numerics.sparse_rows import SparseRows

GROUPS = np.arange(60) % 20


@jax.jit
def _fit_and_read(method, data):
    state, _ = method.fit(jax.random.key(0), data)
    return state, gather_evidence(state, locate(state.rows, data.x, jax.numpy.arange(60)))


def fit_and_read(method, x, y):
    data = mlgcn.TrainingSet(x, y, np.ones(60, bool), groups=GROUPS)
    planned = data.replace(sizes=method.find_sizes(data), plan=method.choose_plan(data))
    return _fit_and_read(method, planned)


def fitted_scores(model):
    return jax.jit(GCNPlus.predict_fitted)(model._model.method, model._model.state)[0]


@pytest.mark.parametrize("is_sparse", [False, True])
def test_no_label_of_a_row_or_its_group_reaches_any_of_its_evidence(make_problem, is_sparse):
    x, y = make_problem()
    x = SparseRows.from_scipy(csr_array(x * (x > 0.2))) if is_sparse else x
    own = GROUPS == 5
    # With `ranks`, all rows share in choosing one number: the blend of the codes.
    (state, before), (_, after) = (
        fit_and_read(GCNPlus(steps=5, ranks=False), x, labels)
        for labels in (y, np.where(own[:, None], 1 - y, y))
    )
    for part, changed in zip(*map(jax.tree.leaves, (before, after)), strict=True):
        np.testing.assert_array_equal(part[own], changed[own])
    # Every source does hear of them elsewhere.
    others = state.rows.folds != state.rows.folds[5]
    assert abs(after.residuals - before.residuals)[others].max(axis=(0, 2)).min() > 1e-3


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:gcn_plus has learned next to nothing")
def test_random_labels_of_wide_rows_give_their_frequencies_back():
    rng = np.random.RandomState(0)
    x, y = rng.uniform(size=(1300, 500)), rng.uniform(size=(1300, 4)) < 0.3
    model = mlgcn.make_classifier("gcn_plus").fit(x[:300], y[:300])
    brier = np.mean((model.predict_proba(x[300:]) - y[300:]) ** 2)
    assert brier < np.mean((y[:300].mean(axis=0) - y[300:]) ** 2) + 0.004
    assert roc_auc_score(y[:300], fitted_scores(model)[:300]) < 0.56


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:gcn_plus has learned next to nothing")
def test_the_gate_neither_leaks_many_random_labels_nor_inverts_a_repeated_row():
    left_out, repeated = [], []
    for rng in map(np.random.RandomState, range(4)):
        x, y = rng.standard_normal((60, 10)), rng.uniform(size=(60, 30)) < 0.3
        model = mlgcn.make_classifier("gcn_plus").fit(x, y)
        left_out.append(roc_auc_score(y, fitted_scores(model)[:60]))
        repeated.append(roc_auc_score(y, model.predict_proba(x)))
    assert np.mean(left_out) < 0.53
    assert min(repeated) > 0.45


def test_one_group_is_as_none_and_says_so(make_problem):
    x, y = make_problem()
    with pytest.warns(mlgcn.Notice, match="rows are one group"):
        model = mlgcn.make_classifier("gcn_plus").fit(x, y, groups=np.zeros(60))
    ungrouped = mlgcn.make_classifier("gcn_plus").fit(x, y)
    np.testing.assert_allclose(model.predict_proba(x), ungrouped.predict_proba(x), atol=1e-4)


def test_a_group_of_nearly_all_rows_is_split(make_problem):
    x, y = make_problem()
    with pytest.warns(mlgcn.Notice, match="rows are one group"):
        model = mlgcn.make_classifier("gcn_plus").fit(x, y, groups=np.maximum(np.arange(60), 53))
    assert np.bincount(model._model.state.rows.folds[:60]).tolist() == [15] * 4


def test_each_switch_removes_its_own_part(make_problem):
    data = make_problem()
    state, found = fit_and_read(GCNPlus(steps=5), *data)
    assert found.residuals.shape[1] == 4 + 3 + 1
    assert np.ptp(state.sources["kernels"].ridges.feature_weights) > 0.1
    assert state.rows.placed.sphere.shape[1] == 3 * 5 + 1
    assert found.row_features.any(axis=0).all()

    plain = {"kernels": False, "network": False, "ranks": False, "metric": False}
    state, found = fit_and_read(GCNPlus(steps=5, denoising=False, **plain), *data)
    assert found.residuals.shape[1] == 1 + 3
    assert list(state.sources) == ["kernels"]
    assert state.sources["kernels"].ridges.feature_weights is None
    assert state.rows.placed.coder.denoiser is None
    assert state.rows.placed.sphere.shape[1] == 5 + 1

    alone = GCNPlus(steps=5, kernels=False, linear=False, graph=False, gating=False)
    _, found = fit_and_read(alone, *data)
    assert found.residuals.shape[1] == 1
    assert not found.row_features.any()


def wide_set(n, sparse=False, **others):
    x = np.random.RandomState(0).uniform(size=(n, 600)).astype(np.float32)
    rows = SparseRows.from_scipy(csr_array(x)) if sparse else x
    return mlgcn.TrainingSet(rows, (x[:, :2] > 0.5) * np.float32(1), np.ones(n, bool), **others)


@pytest.mark.parametrize(
    ("n", "kernels"),
    [
        (1024, "linear learned plain sharp"),
        (4096, "linear learned sharp"),
        (4097, "linear learned"),
    ],
)
def test_many_rows_get_fewer_kernels(n, kernels):
    plan = GCNPlus().choose_plan(wide_set(n))
    assert plan.sources[0].kernels == tuple(kernels.split())
    assert msgspec.json.decode(msgspec.json.encode(plan), type=Plan) == plan


@pytest.mark.parametrize(("numbers", "sources"), [(0, ["svm"]), (2, ["network", "svm"])])
def test_the_plan_for_text_needs_no_rows(numbers, sources):
    plan = GCNPlus().choose_plan(wide_set(50, True, views=Views(numbers, 0)))
    assert ([source.name for source in plan.sources], plan.needs_rows) == (sources, False)
    assert msgspec.json.decode(msgspec.json.encode(plan), type=Plan) == plan


@pytest.mark.parametrize("groups", [None, np.arange(60) // 30])
def test_the_fits_own_out_of_fold_scores_are_those_of_the_fold_models(make_problem, groups):
    model = mlgcn.make_classifier("gcn_plus").fit(*make_problem(), groups=groups)
    from_the_fit, state = fitted_scores(model)[:60], model._model.state
    assert state.out_of_fold is not None
    anew = jax.jit(GCNPlus.predict_fitted)(model._model.method, state._replace(out_of_fold=None))
    np.testing.assert_allclose(from_the_fit, anew[0][:60], atol=0.01)


@pytest.mark.slow
def test_the_rows_say_which_columns_and_estimates_count():
    rng = np.random.RandomState(0)
    x = rng.standard_normal((1300, 500))
    y = x[:, :4] + 0.3 * rng.standard_normal((1300, 4)) > 0.5
    model = mlgcn.make_classifier("gcn_plus").fit(x[:300], y[:300])
    assert roc_auc_score(y[300:], model.predict_proba(x[300:])) > 0.95
    assert re.search("weigh: (learned|linear) kernel", model.plan_)


def test_long_tails_are_left_to_the_ranks(make_problem):
    x, y = make_problem(n=400)
    model = mlgcn.make_classifier("gcn_plus").fit(np.exp(12 * x[:150]), y[:150])
    assert not model._model.preprocessor.transformers["numbers"].long_tailed()
    assert np.mean(model.predict(np.exp(12 * x[150:])) != y[150:]) < 0.13


def test_a_fit_can_be_traced_with_its_labels(make_problem):
    (x, y), method = make_problem(), GCNPlus(steps=5)
    state, _ = jax.eval_shape(F.fit, method, jax.random.key(0), x, y)
    assert [source.name for source in state.plan.sources] == ["kernels", "votes", "network"]


def test_a_wrapper_that_leaves_out_the_plan_is_told_so(make_problem):
    data = mlgcn.TrainingSet(*make_problem(), np.ones(60, bool))
    with pytest.raises(mlgcn.InputError, match="pass on its traits, choose_plan"):
        GCNPlus().fit(jax.random.key(0), data)


def test_some_evidence_must_be_left():
    with pytest.raises(mlgcn.InputError, match="cannot all be off"):
        GCNPlus(kernels=False, linear=False, graph=False, network=False).check(60, 5, 4)


def test_it_learns_from_few_labelled_rows_among_many(make_problem):
    x, y = make_problem(n=400)
    partial = y[:300].copy()
    partial[80:], partial[:20, 0] = np.nan, np.nan
    model = mlgcn.make_classifier("gcn_plus").fit(x[:300], partial)
    assert np.mean(model.predict(x[300:]) != y[300:]) < 0.15


@pytest.mark.filterwarnings("ignore:gcn_plus has learned next to nothing")
def test_copies_and_named_groups_do_not_vouch_for_coin_toss_labels():
    rng = np.random.RandomState(0)
    x, y = rng.uniform(size=(250, 5)), rng.randint(2, size=(50, 4)).repeat(3, axis=0)
    copies = x[:50].repeat(3, axis=0)
    visits = copies + 0.06 * rng.standard_normal(copies.shape)

    def sureness(rows, groups=None):
        model = mlgcn.make_classifier("gcn_plus").fit(rows, y, groups=groups)
        return np.mean(abs(model.predict_proba(x[50:]) - 0.5))

    assert max(sureness(copies), sureness(visits, np.arange(150) // 3)) < 0.75 * sureness(visits)
