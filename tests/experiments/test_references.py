import sys
import types

import jax
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import mlgcn
from experiments import options
from experiments.benchmarks.inputs import protocol_rows
from experiments.main import main
from experiments.references import ImportedEstimator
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
