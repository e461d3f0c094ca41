import sys
import types

import jax
import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import mlgcn
from experiments import options
from experiments.benchmarks.inputs import protocol_rows
from experiments.main import main
from experiments.references import REFERENCES, ImportedEstimator, imported_recipe, listed_arguments
from mlgcn.engine import calls
from mlgcn.methods.seeds import seed_from
from mlgcn.model.grids import Tuning, TuningOptions
from tests.experiments.runs import results


def test_scikit_learn_estimators_get_the_same_rows_and_noise(toy, tmp_path):
    imported = [
        "sklearn.svm.SVC",
        "sklearn.linear_model.LogisticRegression:tol=1e-8",
        "sklearn.neighbors.KNeighborsClassifier",
    ]
    assert (
        main(
            [
                *toy,
                f"--methods=svm_rbf,svm_rbf:shared_kernel=true,br,extra_trees:trees=5:blur=0.1,{','.join(imported)}",
                f"--out={tmp_path}",
            ]
        )
        == 0
    )
    table = results(tmp_path).loc["toy"]
    rows = protocol_rows(str(tmp_path / "toy.npz"), 4, (0.1,))[3]
    scores = np.column_stack(
        [SVC().fit(rows.x_train, y).decision_function(rows.x_test[0]) for y in rows.y_train.T]
    )
    assert dict(table.loc["svm_rbf", 0.1, 3].drop("brier")) == pytest.approx(
        mlgcn.evaluate(rows.y_test, scores, scores > 0)
    )
    pd.testing.assert_frame_equal(table.loc["svm_rbf"], table.loc[imported[0]])
    pd.testing.assert_frame_equal(table.loc["br"], table.loc[imported[1]], atol=1e-4)
    pd.testing.assert_frame_equal(table.loc["svm_rbf"], table.loc["svm_rbf:shared_kernel=true"])
    assert table.loc[imported[2]]["macro_auc"].mean() > 0.7


def test_a_decision_rule_is_ours_unless_the_estimator_has_that_argument(monkeypatch):
    mine = types.SimpleNamespace(make=lambda threshold: SVC(C=threshold))
    monkeypatch.setitem(sys.modules, "mine", mine)
    flags = ["--methods=mine.make:threshold=3:top_k=2"]
    [recipe] = options.read_config(options.parse_flags(flags), flags).methods.values()
    assert (recipe.method.estimator().C, recipe.decision.threshold) == (3, None)
    assert recipe.decision.top_k == 2


@pytest.mark.parametrize(
    ("inner", "grid", "models"),
    [
        (KNeighborsClassifier(), {"n_neighbors": [1, 3]}, 1),
        (mlgcn.make_classifier("br"), {"C": [1, 10]}, 1),
        (SVC(), {"C": [1, 10]}, 4),
    ],
)
def test_a_search_is_fitted_whole_if_its_estimator_takes_all_labels(
    monkeypatch, make_problem, inner, grid, models
):
    search = make_pipeline(StandardScaler(), GridSearchCV(inner, grid, cv=2))
    monkeypatch.setitem(sys.modules, "mine", types.SimpleNamespace(search=search))
    method, (x, y) = ImportedEstimator(path="mine.search"), make_problem()
    state = method.fit_estimators(jax.random.key(0), x, y)
    assert len(state.models) == models
    assert np.mean(method.predict(state, x)[1] == y) > 0.8


def fit_and_score(method, x, y):
    """Returns the scores of the training rows, and the seed that the method derived."""
    key, data = jax.random.key(0), mlgcn.TrainingSet(x, y, np.ones(len(x), bool))
    return method.predict(calls.fit(method, key, data)[0], x)[0], seed_from(key)


@pytest.fixture
def partly_known(make_problem):
    x, y = make_problem()
    y = y.astype(np.float32)
    y[::3, 0] = y[1::4, 2] = np.nan
    return x, y


def by_label(fit, x, y):
    return np.column_stack([fit(x[~np.isnan(t)], t[~np.isnan(t)]) for t in y.T])


@pytest.mark.parametrize("memory_gb", ["100", "1e-6"])
def test_svm_rbf_skips_unknown_labels_with_or_without_room_for_its_kernel(
    monkeypatch, partly_known, memory_gb
):
    monkeypatch.setenv("MLGCN_MEMORY_GB", memory_gb)
    (x, y), method = partly_known, REFERENCES["svm_rbf"](C=3, gamma_factor=2)
    svm = SVC(C=3, gamma=2 / (x.shape[1] * x.astype(float).var()))
    expected = by_label(lambda *rows: svm.fit(*rows).decision_function(x), x, y)
    np.testing.assert_allclose(fit_and_score(method, x, y)[0], expected, atol=1e-6)
    shared = method.precompute(mlgcn.TrainingSet(x, y, None))
    assert (shared is not None) == (memory_gb == "100")


def test_an_imported_estimator_skips_unknown_labels_if_it_takes_one_at_a_time(partly_known):
    (x, y), method = partly_known, ImportedEstimator(path="sklearn.svm.SVC")
    expected = by_label(lambda *rows: SVC().fit(*rows).decision_function(x), x, y)
    np.testing.assert_allclose(fit_and_score(method, x, y)[0], expected)
    assert method.traits.partial_labels
    assert not ImportedEstimator(path="sklearn.tree.DecisionTreeClassifier").traits.partial_labels


def test_random_forest_is_one_forest_of_multi_output_trees(make_problem):
    x, y = make_problem(d=9)
    method = REFERENCES["random_forest"](trees=7, min_leaf=3, feature_factor=2)
    scores, seed = fit_and_score(method, x, y)
    forest = RandomForestRegressor(7, min_samples_leaf=3, max_features=6, random_state=seed)
    np.testing.assert_allclose(scores, forest.fit(x, y).predict(x))


def test_boosting_stops_early_on_a_common_label_and_not_on_a_rare_one():
    rng = np.random.RandomState(0)
    x = rng.uniform(size=(150, 4)).astype(np.float32)
    y = np.column_stack([x[:, 0] + rng.normal(0, 0.3, 150) > 0.5, x[:, 1] > 0.96]).astype(float)
    y[::5, 0] = np.nan
    scores, seed = fit_and_score(REFERENCES["boosting"](feature_share=1), x, y)

    def boost(rounds, x, target, bins=None):
        settings = {"objective": "binary", "num_leaves": 15, "min_data_in_leaf": 5, "lambda_l2": 1}
        settings |= {"max_bin": 63, "num_threads": 1, "verbosity": -1}
        return lightgbm.train(settings, lightgbm.Dataset(x, target, reference=bins), rounds)

    known = ~np.isnan(y[:, 0])
    rows, target = x[known], y[known, 0]
    bins = lightgbm.Dataset(rows, params={"max_bin": 63, "min_data_in_leaf": 5, "verbosity": -1})
    x_kept, x_held, kept, held = train_test_split(
        rows, target, test_size=0.2, stratify=target, random_state=seed
    )
    trial = boost(60, x_kept, kept, bins)
    losses = [log_loss(held, trial.predict(x_held, num_iteration=i)) for i in range(1, 61)]
    best = np.argmin(losses) + 1
    assert best < 40
    np.testing.assert_allclose(scores[:, 0], boost(best, rows, target).predict(x), atol=1e-6)
    np.testing.assert_allclose(scores[:, 1], boost(50, x, y[:, 1]).predict(x), atol=1e-6)


def test_boosting_says_what_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    with pytest.raises(mlgcn.InputError, match="needs the package lightgbm and OpenMP"):
        REFERENCES["boosting"]().check(10, 2, 2)


@pytest.mark.parametrize("name", REFERENCES)
def test_a_reference_takes_labels_that_never_vary(make_problem, name):
    x, y = make_problem()
    assert np.isfinite(fit_and_score(REFERENCES[name](), x, 0 * y)[0]).all()


@pytest.mark.parametrize("name", REFERENCES)
def test_a_grid_starts_at_the_default(name):
    method = REFERENCES[name]()
    assert method.with_values(Tuning.of(method, TuningOptions(tune=True), {}).points[0]) == method


@pytest.mark.parametrize(
    ("path", "name", "is_list"),
    [
        ("sklearn.svm.LinearSVC", "C", True),
        ("sklearn.tree.DecisionTreeClassifier", "max_depth", True),
        ("sklearn.neural_network.MLPClassifier", "hidden_layer_sizes", False),
        ("sklearn.linear_model.LogisticRegressionCV", "Cs", False),
        ("mine.pipeline", "svc__C", True),
        ("mine.make", "width", True),
        ("mine.make", "layers", False),
    ],
)
def test_slashes_list_the_values_of_a_scalar_argument_only(monkeypatch, path, name, is_list):
    mine = types.SimpleNamespace(pipeline=make_pipeline(SVC()), make=lambda width=1, layers=(): 0)
    monkeypatch.setitem(sys.modules, "mine", mine)
    assert listed_arguments(path, {name: "64/32"}) == ({name: ["64", "32"]} if is_list else {})


def test_a_grid_point_changes_an_imported_estimators_arguments(monkeypatch):
    mine = types.SimpleNamespace(make=lambda tol, cost=1, tune=False: SVC(C=cost, tol=tol))
    monkeypatch.setitem(sys.modules, "mine", mine)
    typed = {"cost": "0.5/2", "tol": "0.1"}
    recipe = imported_recipe("mine.make", typed | {"tune": "true", "tune_folds": "2"})
    made = [recipe.method.with_values(point).estimator() for point in recipe.tuning.points]
    assert [(svm.C, svm.tol) for svm in made] == [(0.5, 0.1), (2, 0.1)]
    assert recipe.tuning.folds == 2
    with pytest.raises(mlgcn.InputError, match="needs --tune"):
        imported_recipe("mine.make", typed)
    own = imported_recipe("mine.make", {"tol": "0.1", "tune": "true"})
    assert (own.tuning, dict(own.method.arguments)["tune"]) == (None, True)


def test_the_runner_tunes_references_and_imported_estimators(toy, tmp_path):
    # So small a kernel width leaves nothing to learn, so the second point must win.
    tuned = ["svm_rbf:gamma_factor=1e6/1:tune=true", "sklearn.svm.SVC:gamma=1e6/scale:tune=true"]
    flags = [f"--methods=svm_rbf,{','.join(tuned)}", "--repeats=1", "--noreport"]
    assert main([*toy, *flags, f"--out={tmp_path}"]) == 0
    scores = results(tmp_path).loc["toy"]["average_precision"]
    for label in tuned:
        pd.testing.assert_series_equal(scores.loc[label], scores.loc["svm_rbf"])
