import inspect
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import mlgcn

NOT_ZERO_OR_ONE = "feeds labels other than 0 and 1, which are refused"
SINGLE_LABEL = "assumes one label per row and a one-dimensional result"
ONE_COLUMN_PER_CLASS = "wants two probabilities for one label; sparse input is tested below"
INAPPLICABLE = {
    "check_estimators_dtypes": NOT_ZERO_OR_ONE,
    "check_classifier_data_not_an_array": NOT_ZERO_OR_ONE,
    "check_fit2d_1feature": NOT_ZERO_OR_ONE,
    "check_classifier_not_supporting_multiclass": NOT_ZERO_OR_ONE,
    "check_classifiers_one_label": SINGLE_LABEL,
    "check_classifiers_classes": SINGLE_LABEL,
    "check_classifiers_train": SINGLE_LABEL,
    "check_decision_proba_consistency": SINGLE_LABEL,
    "check_estimator_sparse_array": ONE_COLUMN_PER_CLASS,
    "check_estimator_sparse_matrix": ONE_COLUMN_PER_CLASS,
    "check_classifier_multioutput": "indexes classes_ as a vector; ours has a row per label",
}


@parametrize_with_checks(
    [mlgcn.GCNClassifier(k=3, hidden=8, epochs=30), mlgcn.make_classifier("br")],
    expected_failed_checks=lambda estimator: INAPPLICABLE,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_written_out_classifier_has_the_gcns_settings():
    shared = {"threshold": None, "top_k": None, "at_least_one": False}
    shared |= {"robust": True, "scaling": "auto", "tune": False}
    shared |= {"tune_metric": "average_precision", "tune_folds": 3}
    shared |= {"keep_rows": False, "random_state": 0}
    shared |= {"text": None, "encoder": None, "encoder_prompt": None}
    shared |= {"images": None, "image_encoder": None}
    written = inspect.signature(mlgcn.GCNClassifier).parameters.values()
    expected = mlgcn.METHODS["gcn"].defaults() | shared
    assert [(parameter.name, parameter.default) for parameter in written] == list(expected.items())
    assert type(mlgcn.make_classifier("gcn")) is mlgcn.GCNClassifier


class Subclass(mlgcn.GCNClassifier):
    pass


@pytest.mark.parametrize("kind", [mlgcn.GCNClassifier, Subclass])
def test_the_loss_curve_and_the_scores_survive_saving_and_pickling(kind, make_problem, tmp_path):
    x, y = make_problem()
    model = kind(epochs=12, hidden=8).fit(x, y)
    longer = kind(epochs=13, hidden=8).fit(x, y)
    assert (model.n_iter_, model.converged_, len(model.loss_curve_)) == (12, True, 12)
    fitted = np.asarray(model._model.method.predict_fitted(model._model.state)[0])[:60]
    assert longer.loss_curve_[-1] == pytest.approx(np.mean((fitted - y) ** 2), rel=1e-4)

    mlgcn.save(model, tmp_path / "m.npz")
    copies = mlgcn.load(tmp_path / "m.npz"), pickle.loads(pickle.dumps(model))
    assert type(copies[1]) is kind
    for copy in copies:
        np.testing.assert_array_equal(copy.loss_curve_, model.loss_curve_)
        np.testing.assert_array_equal(copy.predict_proba(x), model.predict_proba(x))


def test_thresholds_that_the_user_sets_are_used_and_saved(make_problem, tmp_path):
    x, y = make_problem()
    model = mlgcn.make_classifier("br").fit(x, y)
    model.thresholds_ = [0.6, 0.3, np.nan, 0.4]
    mlgcn.save(model, tmp_path / "m.npz")
    expected = model.predict_proba(x) > [0.6, 0.3, 0.5, 0.4]
    for each in (model, mlgcn.load(tmp_path / "m.npz"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(each.predict(x), expected)
    with pytest.raises(mlgcn.InputError, match="give 4 thresholds"):
        model.thresholds_ = [0.5, 0.5]


def test_a_failed_fit_leaves_the_estimator_as_it_was(make_problem):
    x, y = make_problem()
    model = mlgcn.make_classifier("br")
    with pytest.raises(mlgcn.InputError):
        model.fit(x, 2 * y)
    with pytest.raises(NotFittedError):
        model.predict(x)
    before = model.fit(x, y).predict_proba(x)
    with pytest.raises(mlgcn.InputError):
        model.fit(pd.DataFrame(x[:, :2], columns=["a", "b"]), 2 * y)
    np.testing.assert_array_equal(model.predict_proba(x), before)


@pytest.mark.parametrize("name", mlgcn.METHODS)
def test_every_estimator_clones_and_pickles(name):
    model = mlgcn.make_classifier(name, top_k=2)
    assert pickle.loads(pickle.dumps(clone(model))).get_params() == model.get_params()


def test_grid_search_over_a_pipeline(make_problem):
    pipeline = make_pipeline(PCA(5), mlgcn.make_classifier("br"))
    grid = {"binaryrelevanceclassifier__C": np.array([1e-6, 10])}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="f1_micro").fit(*make_problem())
    assert list(search.best_params_.values()) == [10]


@pytest.mark.parametrize("c", [2, 4])
def test_cross_validation(make_problem, c):
    x, y = make_problem(c=c)
    model = mlgcn.make_classifier("br")
    assert (cross_val_score(model, x, y, cv=2, scoring="average_precision") > 0.7).all()
    for method in ("predict", "predict_proba", "decision_function"):
        assert cross_val_predict(model, x, y, cv=2, method=method).shape == y.shape


def test_data_frames_keep_their_names_and_are_checked(make_problem, tmp_path):
    x, y = make_problem()
    frame, labels = (
        pd.DataFrame(x, columns=list("abcde")),
        pd.DataFrame(y, columns=list("wxyz")).astype("boolean"),
    )
    labels.iloc[0, 0] = pd.NA
    mlgcn.save(mlgcn.make_classifier("br").fit(frame, labels), tmp_path / "m.npz")
    model = mlgcn.load(tmp_path / "m.npz")
    assert model.label_names_ == list("wxyz")
    assert model.score(frame, labels) == model.score(frame, labels[list("zyxw")]) > 0.4
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[list("edcba")])


def test_sparse_input_equals_dense_and_a_huge_one_is_refused(make_problem):
    x, y = make_problem()
    sparse = mlgcn.make_classifier("br").fit(scipy.sparse.csr_array(x), scipy.sparse.csr_array(y))
    np.testing.assert_array_equal(
        sparse.predict_proba(x), mlgcn.make_classifier("br").fit(x, y).predict_proba(x)
    )
    labels = np.resize(y, (10**6, 4))
    with pytest.raises(mlgcn.InputError, match=r"dense, needs [\d,]{3,}\.\d GB"):
        mlgcn.make_classifier("mlp").fit(scipy.sparse.coo_array((10**6, 10**5)), labels)


def test_features_are_scaled_from_the_training_rows(make_problem):
    x, y = make_problem()
    moved = x.astype(float) * [1, 1e3, 1e-3, 1, 1e9] + 1e6
    first, second = (
        mlgcn.make_classifier("br").fit(rows, y).predict_proba(rows) for rows in (x, moved)
    )
    np.testing.assert_allclose(first, second, atol=1e-4)


def test_a_missing_cell_is_filled_from_the_training_rows_with_one_notice(make_problem):
    x, y = make_problem()
    model = mlgcn.make_classifier("br").fit(x, y)
    with pytest.warns(mlgcn.Notice, match="filled 5 missing") as notices:
        filled = model.predict_proba(np.full((1, 5), np.nan))
    assert len(notices) == 1
    np.testing.assert_allclose(filled, model.predict_proba(x.mean(axis=0)[None]), atol=1e-6)


@pytest.mark.filterwarnings("ignore:.* has learned next to nothing")
@pytest.mark.parametrize(
    ("name", "fixed", "real"),
    [
        ("gcn", {"epochs": 12, "hidden": 8}, ["learning_rate", "weight_decay"]),
        ("gcn_plus", {"steps": 20}, ["blur"]),
        ("mlp", {"epochs": 12, "hidden": 8}, ["learning_rate", "dropout"]),
        ("rethinknet", {"epochs": 12, "hidden": 8}, ["learning_rate", "dropout"]),
        ("br", {}, ["C"]),
        ("mlknn", {}, ["s"]),
    ],
)
def test_new_real_settings_and_row_counts_compile_nothing(name, fixed, real, compilations):
    rng = np.random.RandomState(0)
    x, y = rng.uniform(size=(700, 5)), rng.randint(2, size=(700, 5))

    def scores(n, value, queries, **rule):
        model = mlgcn.make_classifier(name, **fixed, **dict.fromkeys(real, value), **rule)
        return model.fit(x[:n], y[:n]).decision_function(x[:queries])[0]

    # Scoring the fitted rows is a program of its own, which spares the fits of the folds.
    # And `br` predicts with JAX only in its folds.
    first = scores(60, 0.01, 1, **({"threshold": "tuned"} if name in ("gcn_plus", "br") else {}))
    with compilations() as compiled:
        assert abs(scores(60, 0.1, 700) - first).max() > 1e-6
        scores(45, 0.02, 37)
        scores(150, 0.03, 256, threshold="tuned")
    assert compiled == []


def test_a_tuned_threshold_recovers_a_rare_label():
    x = np.random.RandomState(0).uniform(size=(1200, 3))
    y = np.column_stack([np.arange(1200) % 100 == 0, x[:, 1] > 0.5])
    x[:, 0] += 1.5 * y[:, 0]
    plain, tuned = (
        mlgcn.make_classifier("br", threshold=t).fit(x[:600], y[:600]).predict(x[600:])
        for t in (None, "tuned")
    )
    assert plain[:, 0].sum() == 0
    np.testing.assert_array_equal(tuned[:, 0], y[600:, 0])


def test_an_explanation_names_the_nearest_training_rows(make_problem):
    x, y = make_problem()
    y[::5] = np.nan
    new = make_problem(n=3, seed=1)[0]
    rows, weights, labels = mlgcn.GCNClassifier(epochs=12, hidden=8).fit(x, y).explain(new)
    distances = cdist(new / np.ptp(x, axis=0), x / np.ptp(x, axis=0), "sqeuclidean")
    gaps = np.sort(distances)[:, 10:11] - np.sort(distances)[:, :10]
    np.testing.assert_array_equal(rows, np.argsort(distances)[:, :10])
    np.testing.assert_allclose(weights, gaps / gaps.sum(axis=1, keepdims=True), atol=1e-5)
    np.testing.assert_array_equal(labels, y[rows])


def test_abilities_follow_the_method():
    assert not hasattr(mlgcn.make_classifier("br"), "explain")
    assert not hasattr(mlgcn.make_classifier("mlsvm"), "predict_proba")
    assert not hasattr(mlgcn.GCNClassifier(loss="bpmll"), "predict_proba")
    assert hasattr(mlgcn.make_classifier("pcc", loss="f1"), "predict_proba")


@pytest.mark.parametrize(
    ("name", "settings", "y", "message"),
    [
        ("gcn", {}, np.eye(5), "k=10 is too large for 5 rows"),
        ("mlknn", {}, np.eye(5), "k=10 is too large for 5 rows"),
        ("gcn", {"activation": "swish"}, np.eye(5), "one of sigmoid, relu, tanh"),
        ("gcn", {"hiden": 3}, np.eye(5), "did you mean 'hidden'"),
        ("gnc", {}, np.eye(5), "valid: gcn, "),
        ("br", {}, 2 * np.eye(5), "holds 2 in row 0, column 0"),
        ("br", {}, np.full((5, 2), np.nan), "every label is unknown"),
        ("br", {"top_k": 6}, np.eye(5), "more than the 5 labels"),
        ("mlsvm", {}, np.eye(5)[:, :1], "needs two labels"),
        ("bpmll", {}, np.eye(5)[:, :1], "needs two labels"),
        ("mlp", {"loss": "bpmll"}, np.eye(5)[:, :1], "needs two labels"),
        ("cc", {"order": [0, 0]}, np.eye(5), "each of 0 to 4 once"),
    ],
)
def test_bad_input_is_named(name, settings, y, message):
    with pytest.raises(mlgcn.InputError, match=message):
        mlgcn.make_classifier(name, **settings).fit(np.eye(5), y)


def test_importing_the_library_loads_nothing_heavy():
    code = "import sys, mlgcn; print({'jax', 'sklearn', 'pandas', 'absl'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_subclass_fits_with_a_required_argument_and_without_robust(make_problem):
    class Tagger(mlgcn.GCNClassifier):
        def __init__(self, team, threshold=None, top_k=None, at_least_one=False, random_state=0):
            super().__init__(
                epochs=12,
                hidden=8,
                threshold=threshold,
                top_k=top_k,
                at_least_one=at_least_one,
                random_state=random_state,
            )
            self.team = team

    x, y = make_problem()
    expected = mlgcn.GCNClassifier(epochs=12, hidden=8, random_state=0).fit(x, y).predict_proba(x)
    np.testing.assert_array_equal(Tagger("search").fit(x, y).predict_proba(x), expected)
