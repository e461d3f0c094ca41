import warnings

import numpy as np
import pandas as pd
import pytest

import mlgcn
from mlgcn.features.numbers import Numbers
from mlgcn.features.wild_values import fit_tails

RNG = np.random.RandomState(0)
X = RNG.standard_normal((1000, 8))
Y = X[:, :7] @ RNG.standard_normal((7, 4)) + RNG.standard_normal((1000, 4)) > 0
ORDINARY = {
    "normal": X[:, 0],
    "exponential": RNG.exponential(size=1000),
    "rare indicator": np.arange(1000) == 7,
    "word counts": (RNG.rand(1000) < 0.05) * RNG.geometric(0.6, 1000),
    "mostly zero": (RNG.rand(1000) < 0.02) * RNG.uniform(100, 200, 1000),
    "two clusters": X[:, 1] + 1000 * (X[:, 2] > 0.3),
    "doses": RNG.choice([0, 10, 100], 1000),
    "timestamps": 1.7e9 + np.arange(1000),
    "with gaps": np.where(X[:, 3] > 1, np.nan, X[:, 4]),
    "all missing": np.full(1000, np.nan),
}


def changed(x, rows, columns, value):
    x = x.copy()
    x[rows, columns] = value
    return x


def precision(name, train, new):
    with warnings.catch_warnings(record=True, action="always") as notices:
        frames = [pd.DataFrame(rows).add_prefix("f") for rows in (train[:500], new[500:])]
        model = mlgcn.make_classifier(name).fit(frames[0], Y[:500])
        scores = model.predict_proba(frames[1])
    result = mlgcn.evaluate(Y[500:], scores, scores > 0.5)
    return result["mean_average_precision"], " ".join(str(notice.message) for notice in notices)


def test_ordinary_columns_scale_by_minimum_and_maximum_alone():
    x = np.column_stack(list(ORDINARY.values())).astype(float)
    new = np.vstack([x, x[::-1] + 0.3 * np.nanstd(x[:, :-1], axis=0).min()])
    guarded, plain = (Numbers.measure(x, robust).apply(new) for robust in (True, False))
    np.testing.assert_array_equal(guarded, plain)


@pytest.mark.parametrize("name", ["emotions", "scene", "yeast", "enron"])
def test_benchmarks_are_ordinary(name, data_dir):
    x = mlgcn.load_dataset(name, data_dir=data_dir).x
    guarded, plain = (Numbers.measure(x, robust).apply(x) for robust in (True, False))
    np.testing.assert_array_equal(guarded, plain)


@pytest.mark.parametrize("name", ["br", "gcn"])
@pytest.mark.parametrize(
    ("train", "new", "named"),
    [
        (changed(X, 3, slice(None), -9999), X, "8 cells .* 'f0', 'f1'"),
        (changed(X, [3, 4, 5, 6], [0, 0, 1, 2], [1e6, -99, 300, 1e300]), X, "'f0', 'f1', 'f2';"),
        (changed(X, slice(0, 500, 100), 1, 999), X, "5 cells .* of 'f1';"),
        (changed(X, np.arange(8), np.arange(8), 9999), X, "8 cells .* 'f0', 'f1'"),
        (changed(X, slice(0, 500, 10), 1, -99), X, "50 cells .* of 'f1';"),
        (X, changed(X, slice(None), 7, 1e6), "500 cells .* of 'f7';"),
        (np.exp(2 * X), np.exp(2 * X), "scaled 'f0', .* by quantiles"),
    ],
)
def test_wild_cells_and_long_tails_cost_little_and_are_named(name, train, new, named):
    clean, silence = precision(name, X, X)
    wild, notices = precision(name, train, new)
    assert (silence, wild > clean - 0.02) == ("", True), (clean, wild)
    assert pd.Series([notices]).str.contains(named).all(), notices


@pytest.mark.parametrize("column", ["rare indicator", "word counts", "mostly zero", "with gaps"])
def test_a_sentinel_leaves_the_rest_of_any_column_as_it_was(column):
    x = np.asarray(ORDINARY[column], float)[:, None]
    x = np.vstack([x, x[:8]])
    wild = np.vstack([x, [[-9999]]])
    clean, guarded = (Numbers.measure(rows, True).apply(x) for rows in (x, wild))
    np.testing.assert_allclose(guarded, np.column_stack([clean, np.zeros(len(x))]), atol=1e-6)


@pytest.mark.parametrize("robust", [True, False])
def test_a_column_that_differs_only_by_rounding_is_constant(robust):
    fitted = Numbers.measure(np.array([[0.3], [0.1 + 0.2], [0.3]]), robust)
    np.testing.assert_allclose(
        fitted.apply(np.array([[0.1 + 0.2], [0.31]])), [[0], [0.01]], atol=1e-7
    )


def test_a_long_tail_keeps_its_order_and_its_gaps():
    x = np.where(np.arange(1000) % 2, np.exp(3 * X[:, 0]), 0)[:, None]
    tails = fit_tails(changed(x, 0, 0, np.nan))
    assert (np.diff(tails.apply(np.sort(x, axis=0))[:, 0]) >= 0).all()
    assert np.isnan(tails.apply(np.array([[np.nan]]))).all()
    assert len(tails.columns) == 1


@pytest.mark.parametrize("share", [0.02, 0.1, 0.6])
@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (range(20, 81), [-999]),
        (range(20, 81), [-99]),
        (range(20, 81), [-1]),
        (range(20, 81), [997, 999]),
        (range(1, 6), [98, 99]),
        (range(2), [-9999]),
    ],
)
def test_a_code_for_missing_becomes_a_blank_cell_and_a_mark(share, values, codes):
    x = np.resize(np.array(values, float), (1000, 1))
    coded = np.arange(1000) < share * 1000
    x[coded, 0] = np.resize(codes, coded.sum())
    blank = changed(x, coded, 0, np.nan)
    expected = np.column_stack([Numbers.measure(blank, False).apply(blank), 0.5 * coded])
    np.testing.assert_allclose(Numbers.measure(x, True).apply(x), expected, atol=1e-6)


@pytest.mark.filterwarnings("ignore::mlgcn.Notice")
@pytest.mark.parametrize("name", ["br", "gcn", "mlknn"])
def test_extreme_cells_that_carry_a_label_still_carry_it(name):
    rng, ill = np.random.RandomState(0), np.arange(1000) % 33 == 0
    x = changed(
        X, slice(None), 7, np.where(ill, rng.uniform(300, 900, 1000), rng.uniform(5, 40, 1000))
    )
    y = np.column_stack([ill, Y[:, 1:]])
    scores = mlgcn.make_classifier(name).fit(x[:500], y[:500]).predict_proba(x[500:])[:, :1]
    assert mlgcn.evaluate(y[500:, :1], scores, scores > 0.5)["mean_average_precision"] > 0.95


@pytest.mark.filterwarnings("ignore:.*next to nothing")
def test_the_guards_can_be_turned_off(tmp_path):
    x = changed(X, 3, 0, -9999)[:500]
    mlgcn.save(mlgcn.make_classifier("br", robust=False).fit(x, Y[:500]), tmp_path / "m.npz")
    assert np.load(tmp_path / "m.npz")["features/numbers/min_max/minimum"][0] == -9999
    assert mlgcn.load(tmp_path / "m.npz").robust is False


@pytest.mark.parametrize("codes", [[99], [0], [-7, -8, -9]])
def test_a_common_value_beyond_a_clear_gap_is_a_code_unless_most_cells_have_it(codes):
    x = np.resize(np.arange(20.0, 81), (1000, 1))
    x[:100, 0] = np.resize(codes, 100)
    np.testing.assert_array_equal(
        Numbers.measure(x, True).marks(x)[:, 0] > 0, np.arange(1000) < 100
    )
    x[:700, 0] = 0
    assert not Numbers.measure(x, True).mark_count
