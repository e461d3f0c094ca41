import sys
import types

import numpy as np
import pandas as pd
import pytest
from sklearn.svm import SVC

import mlgcn
from experiments import options
from experiments.benchmarks.inputs import protocol_rows
from experiments.main import main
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
