import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import average_precision_score, hamming_loss
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

import mlgcn


@pytest.fixture
def partial(make_problem):
    x, y = make_problem()
    y[::3, 0], y[5::10] = np.nan, np.nan
    return x, pd.DataFrame(y, columns=list("wxyz"))


def test_a_scorer_leaves_unknown_labels_out_and_negates_a_loss(partial):
    x, y = partial
    model, known = mlgcn.make_classifier("br").fit(x, y), y.notna().values
    loss = hamming_loss(y.values[known], model.predict(x)[known])
    assert mlgcn.make_scorer("hamming_loss")(model, x, y[list("zyxw")]) == pytest.approx(-loss)
    search = GridSearchCV(make_pipeline(model), {}, cv=mlgcn.MultilabelKFold(2)).fit(x, y)
    assert mlgcn.make_scorer("hamming_loss")(search, x, y[list("zyxw")]) == pytest.approx(-loss)
    brier = np.nanmean((model.predict_proba(x) - y.values) ** 2)
    assert mlgcn.make_scorer("brier")(model, x, y) == pytest.approx(-brier)


def test_a_scorer_reads_a_forests_probabilities(make_problem):
    x, y = make_problem()
    y[:30, 2] = 1
    forest = ExtraTreesClassifier(5, random_state=0).fit(x[:30], y[:30])
    scores = np.column_stack([label[:, -1] for label in forest.predict_proba(x[30:])])
    found = mlgcn.make_scorer("mean_average_precision")(forest, x[30:], y[30:])
    assert found == pytest.approx(average_precision_score(y[30:], scores))


def test_a_search_runs_on_unknown_labels_and_groups(partial):
    options = {"scoring": mlgcn.make_scorer("micro_f1"), "cv": mlgcn.MultilabelKFold(3)}
    search = GridSearchCV(mlgcn.make_classifier("br"), {"C": [1e-6, 10]}, **options)
    assert search.fit(*partial, groups=np.arange(60) // 4).best_params_ == {"C": 10}
    with sklearn.config_context(enable_metadata_routing=True):
        model = mlgcn.make_classifier("br", C=10).set_fit_request(groups=True)
        routed = cross_val_score(model, *partial, params={"groups": np.arange(60) // 4}, **options)
    assert routed.mean() == pytest.approx(search.best_score_)


def test_each_labelled_row_is_tested_once_and_never_beside_its_group_or_copy(partial):
    x, y = partial
    x[30:], groups = x[:30], [f"plot {row // 2}" for row in range(60)]
    folds = list(mlgcn.MultilabelKFold(3, copies=True).split(x, y, groups))
    tested = np.concatenate([test for _, test in folds])
    assert sorted(tested) == [row for row in range(60) if row % 10 != 5]
    for train, test in folds:
        assert set(train % 30 // 2) == set(range(15)) - set(test % 30 // 2)


def test_mistakes_are_named(partial):
    with pytest.raises(mlgcn.InputError, match="did you mean 'micro_f1'"):
        mlgcn.make_scorer("micro_f")
    with pytest.raises(mlgcn.InputError, match="2 labelled rows or groups are too few for 3 folds"):
        list(mlgcn.MultilabelKFold(3).split(*partial, np.arange(60) % 2))
