"""Wide and sparse rows, from their scaling to a saved model. The fits share one shape."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import mlgcn
from mlgcn.features.counts import Counts
from mlgcn.features.preprocessor import Preprocessor
from mlgcn.features.transformer import Preprocessing
from mlgcn.runtime import memory
from mlgcn.selection.duplicates import find_groups

ROWS, WIDTH = 80, 2001
RNG = np.random.RandomState(0)
Y = RNG.randint(2, size=(ROWS, 2))
X = RNG.uniform(0.5, 2, (ROWS, WIDTH)) * (RNG.uniform(size=(ROWS, WIDTH)) < 0.004)
X[:, :2] = Y * RNG.uniform(1, 2, Y.shape)


def scaled(x, **settings):
    return Preprocessor.fit(Preprocessing(**settings), x)[1]


def fitted(x, name="br", **settings):
    return mlgcn.make_classifier(name, random_state=0, **settings).fit(x, Y)


@pytest.fixture(scope="module")
def model():
    return fitted(sparse.csr_array(X))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("width", "filled", "stays"), [(2010, 201, True), (2010, 202, False), (2000, 1, False)]
)
def test_width_and_density_choose_the_path(container, width, filled, stays):
    x = np.tile(np.arange(width) < filled, (5, 1)).astype(float)
    assert sparse.issparse(scaled(container(x))) == stays


@pytest.mark.parametrize(("scaling", "width"), [("dense", WIDTH), ("sparse", 50)])
def test_a_setting_overrides_that_choice_and_is_saved(scaling, width, tmp_path):
    x = X[:, :width]
    assert sparse.issparse(scaled(x, scaling=scaling)) == (scaling == "sparse") != (width > 2000)
    mlgcn.save(fitted(x, "prior", scaling=scaling), tmp_path / "model.npz")
    assert mlgcn.load(tmp_path / "model.npz").scaling == scaling


@pytest.mark.parametrize("robust", [True, False])
def test_zeros_stay_zero_and_all_ratios_are_kept(robust):
    x = X * np.where(np.arange(WIDTH) % 3, 1000, -50)
    result, stored = scaled(x, robust=robust).toarray(), x != 0
    assert not result[~stored].any()
    np.testing.assert_allclose(result[stored], x[stored] * result.max() / x.max(), rtol=1e-6)
    assert 1 <= result.max() < 2


def test_a_number_beside_the_words_is_scaled_apart_and_its_zeros_stay():
    x = X.copy()
    x[:, 5], x[:, 6] = np.linspace(1990, 2020, ROWS), np.arange(ROWS) * 10 - 200
    result = scaled(x).toarray()
    np.testing.assert_allclose(result[:, 5], np.linspace(0, 1, ROWS), atol=1e-6)
    np.testing.assert_allclose(result[:, 6], x[:, 6] / 790, atol=1e-6)
    np.testing.assert_allclose(result[:, 7:], scaled(X).toarray()[:, 7:], rtol=0.02)


def test_small_numbers_and_partly_filled_prices_are_not_taken_for_words():
    rng, words = np.random.RandomState(0), (X > 0) * 1.0
    x = words.copy()
    x[:, 5], x[:, 6] = 0.01 * rng.standard_normal(ROWS), 0.01 * rng.uniform(size=ROWS)
    x[:, 7:9] = rng.uniform(100, 1000, (ROWS, 2)) * (rng.uniform(size=(ROWS, 2)) < 0.4)
    result = scaled(x).toarray()
    np.testing.assert_allclose(np.ptp(result[:, 5:9], axis=0), 1, atol=1e-6)
    np.testing.assert_allclose(result[:, 7], x[:, 7] / x[:, 7].max(), atol=1e-6)
    np.testing.assert_array_equal(result[:, 9:], words[:, 9:])


def test_a_missing_cell_gets_its_columns_mean_and_a_wild_one_is_pulled_in():
    (counts, _), row = Counts.fit(X, Preprocessing()), np.zeros((1, WIDTH))
    row[0, [0, 1, 9]] = np.nan, 1, 1e9
    missing, one, wild = counts.apply(row).data
    assert missing / one == pytest.approx(X[:, 0].mean())
    assert wild == 30
    assert counts.wild_counts(row) == {9: 1}


def test_copies_and_groups_are_found_as_in_dense_rows():
    x = X.copy()
    x[10], x[20], x[30:33] = x[3], x[4] * 1.001, 0
    named = np.arange(ROWS)
    named[41] = 40
    rows = scaled(x)
    groups = find_groups(rows, named)
    assert groups[[10, 20, 41]].tolist() == [3, 4, 40]
    np.testing.assert_array_equal(groups, find_groups(rows.toarray(), named))


def test_br_is_logistic_regression_on_the_scaled_rows(model):
    rows = scaled(X).astype(float)
    for ours, target in zip(model.predict_proba(X).T, Y.T, strict=True):
        theirs = LogisticRegression(C=1, tol=1e-9).fit(rows, target)
        np.testing.assert_allclose(ours, theirs.predict_proba(rows)[:, 1], atol=1e-3)


def untidy(x):
    """Stores each value in two halves, and a zero beside them."""
    rows, columns = x.nonzero()
    places = np.r_[rows, rows, 0], np.r_[columns, columns, np.argmin(x[0])]
    return sparse.coo_matrix((np.r_[np.tile(x[rows, columns] / 2, 2), 0], places), x.shape)


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, sparse.csc_matrix, untidy])
def test_the_container_changes_nothing(model, container):
    scores = fitted(container(X)).predict_proba(container(X))
    np.testing.assert_array_equal(scores, model.predict_proba(sparse.csr_array(X)))


def test_a_saved_or_pickled_model_scales_and_predicts_alike(model, tmp_path):
    mlgcn.save(model, tmp_path / "model.npz")
    for again in (mlgcn.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
        assert again.get_params() == model.get_params()
        np.testing.assert_array_equal(again.predict_proba(X), model.predict_proba(X))


def test_tuning_and_thresholds_never_make_the_rows_dense(monkeypatch):
    monkeypatch.setattr(sparse.csr_array, "toarray", None)
    x = sparse.csr_array(X)
    tuned = fitted(x, tune=True, threshold="tuned")
    assert np.mean(tuned.predict(x) == Y) > 0.95


def test_another_method_gets_the_same_values_dense_or_refuses_with_the_size(registry, monkeypatch):
    class Keeper(mlgcn.METHODS["prior"]):
        traits = mlgcn.Traits(traced_fit=False, traced_predict=False, learning_advice=None)

        def fit(self, key, data):
            seen.append(data.x)
            return super().fit(key, data)

    seen = []
    mlgcn.register("keeper", Keeper)
    fitted(sparse.csr_array(X), "keeper")
    np.testing.assert_array_equal(seen[0], scaled(X).toarray())

    monkeypatch.setattr(memory, "host_bytes", lambda: 8 * ROWS * WIDTH)
    monkeypatch.setattr("mlgcn.engine.memory.used_bytes", lambda: 0)
    fitted(X)
    with pytest.raises(mlgcn.InputError, match=r"80 rows, 2,001 features.*dense.*GB.*such as"):
        fitted(X, "keeper")


def test_an_infinite_stored_value_is_refused_with_its_place(model):
    with pytest.raises(mlgcn.InputError, match="inf in row 2, column 7"):
        model.predict(sparse.csr_array(([np.inf], ([2], [7])), (3, WIDTH)))


@pytest.mark.parametrize("width", [5, WIDTH])
def test_a_few_new_rows_are_not_padded_to_a_full_block(width, registry):
    class Counter(mlgcn.METHODS["prior"]):
        traits = mlgcn.Traits(sparse=True, learning_advice=None)

        def predict(self, state, x):
            scores, labels = super().predict(state, x)
            return 0 * scores + len(x) / 512, labels

    mlgcn.register("counter", Counter)
    counter = fitted(X[:, :width], "counter")
    assert [512 * counter.predict_proba(X[:m, :width])[0, 0] for m in (1, 16, 17)] == [1, 1, 256]


def test_the_row_that_a_sparse_model_is_tried_on_stores_no_values():
    preprocessor = fitted(X, "prior")._model.preprocessor
    assert preprocessor.apply(preprocessor.blank_row()).nnz == 0
