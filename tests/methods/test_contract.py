"""What every method promises."""

import jax
import numpy as np
import pytest

import mlgcn
from experiments.batching import Layout, run_batch, stack, unstack
from mlgcn.runtime import sharding as spreading

QUICK = {"epochs": 12, "hidden": 8, "trees": 5, "min_leaf": 5}
VARIANTS = [
    *((name, {}) for name in mlgcn.METHODS),
    ("gcn", {"beta": 0.3, "symmetric": True, "dropout": 0.2, "loss": "bpmll"}),
    ("pcc", {"max_exact": 0, "loss": "f1", "samples": 50}),
]
every_variant = pytest.mark.parametrize(("name", "settings"), VARIANTS)


@pytest.fixture(autouse=True)
def briefly_trained_gate(monkeypatch):
    monkeypatch.setattr("mlgcn.methods.gcn_plus.gate._STEPS", 20)


def quick(name, settings):
    fields = mlgcn.METHODS[name].setting_fields()
    return {key: value for key, value in QUICK.items() if key in fields} | settings


@every_variant
def test_fits_are_pure_repeatable_and_survive_saving(
    name, settings, make_problem, tmp_path, monkeypatch
):
    x, y = make_problem(c=5)
    y[:, 1], y[:, 3] = 0, 1
    x.flags.writeable = y.flags.writeable = False
    first, second = (
        mlgcn.make_classifier(name, random_state=3, **quick(name, settings)).fit(x, y)
        for _ in range(2)
    )
    scores, labels = first.decision_function(x), first.predict(x)
    np.testing.assert_array_equal(scores, second.decision_function(x))
    assert type(scores) is np.ndarray
    assert scores.shape == labels.shape == y.shape
    assert np.isfinite(scores).all()
    np.testing.assert_array_equal(labels[:, [1, 3]], y[:, [1, 3]])
    if hasattr(first, "predict_proba"):
        assert 0 <= scores.min() <= scores.max() <= 1

    mlgcn.save(first, tmp_path / "model.npz")
    loaded = mlgcn.load(tmp_path / "model.npz")
    assert loaded.get_params() == first.get_params()
    np.testing.assert_array_equal(loaded.decision_function(x), scores)
    np.testing.assert_allclose(loaded.decision_function(x[7:8]), scores[7:8], atol=1e-6)
    np.testing.assert_array_equal(loaded.predict(x[::-1]), labels[::-1])

    # Enough rows for every device, and a remainder.
    monkeypatch.setattr(spreading, "LEAST_ROWS_TO_SPREAD", 100)
    spread = loaded.decision_function(np.tile(x, (14, 1)))
    np.testing.assert_allclose(spread, np.tile(scores, (14, 1)), atol=1e-6)


@pytest.mark.parametrize("name", [name for name in mlgcn.METHODS if name != "gcn_inductive"])
def test_one_feature_one_label_and_identical_rows(name):
    model = mlgcn.make_classifier(name, **quick(name, {}))
    y = (np.arange(13) % 3 == 0)[:, None]
    for x, labels in [
        (np.arange(13.0)[:, None], y),
        (np.ones((13, 1)), y),
        (np.ones((13, 1)), 0 * y),
    ]:
        scores = model.fit(x, labels).decision_function([[0], [1e30]])
        assert scores.shape == (2, 1)
        assert np.isfinite(scores).all()


def fit_and_score(method, seed, x, y):
    return method.predict(method.fit(jax.random.key(seed), x, y), x[:9] + 0.02)[0]


@pytest.mark.parametrize(
    ("name", "settings"), [v for v in VARIANTS if mlgcn.METHODS[v[0]]().traceable]
)
def test_a_batch_spread_over_devices_equals_single_fits(name, settings, make_problem):
    method = mlgcn.METHODS[name](**quick(name, settings))
    problems = [(np.int32(seed), *make_problem(c=5, seed=seed)) for seed in range(5)]
    for _, x, y in problems:
        method = method.settle(x, y)
    method = method.with_capacity(method.capacity + 3) if method.capacity else method

    layout = Layout(devices=3, width=2)
    batched, _ = run_batch(fit_and_score, method, layout, *stack(problems, layout))
    single = jax.jit(fit_and_score, static_argnums=0)
    # Rank-SVM's solver stops at a tolerance, which rounding can move by a round.
    tolerance = 0.02 if name == "mlsvm" else 5e-4
    np.testing.assert_allclose(
        unstack(batched, 5), [single(method, *p) for p in problems], atol=tolerance
    )


@pytest.mark.parametrize("name", mlgcn.METHODS)
def test_partly_known_rows_are_used_or_refused(name, make_problem):
    x, y = make_problem(c=5)
    y[::4, 0] = np.nan
    model = mlgcn.make_classifier(name, **quick(name, {}))
    if mlgcn.METHODS[name].partial_labels:
        assert np.isfinite(model.fit(x, y).decision_function(x)).all()
    else:
        with pytest.raises(mlgcn.InputError, match=r"partly unknown \(15 here\)"):
            model.fit(x, y)
