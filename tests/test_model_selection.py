from unittest import mock

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import average_precision_score, hamming_loss
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline

import mlgcn
from mlgcn.selection.duplicates import group_numbers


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
        model = mlgcn.make_classifier("br", C=10)
        routed = cross_val_score(model, *partial, params={"groups": np.arange(60) // 4}, **options)
    assert routed.mean() == pytest.approx(search.best_score_)


def test_each_labelled_row_is_tested_once_and_never_beside_its_group_or_copy(partial):
    x, y = partial
    x[30:], groups = x[:30], [f"plot {row // 2}" for row in range(60)]
    folds = list(mlgcn.MultilabelKFold(3).split(x, y, groups))
    tested = np.concatenate([test for _, test in folds])
    assert sorted(tested) == [row for row in range(60) if row % 10 != 5]
    for train, test in folds:
        assert set(train % 30 // 2) == set(range(15)) - set(test % 30 // 2)


def test_mistakes_are_named(partial):
    with pytest.raises(mlgcn.InputError, match="did you mean 'micro_f1'"):
        mlgcn.make_scorer("micro_f")
    with pytest.raises(mlgcn.InputError, match="2 labelled rows or groups are too few for 3 folds"):
        list(mlgcn.MultilabelKFold(3).split(*partial, np.arange(60) % 2))


def test_a_search_under_metadata_routing_gives_every_fit_its_groups(partial):
    groups, model = np.arange(60) // 4, mlgcn.make_classifier("prior")
    options = {"scoring": mlgcn.make_scorer("micro_f1"), "cv": mlgcn.MultilabelKFold(3)}
    with (
        sklearn.config_context(enable_metadata_routing=True),
        mock.patch("mlgcn.selection.duplicates.group_numbers", wraps=group_numbers) as numbered,
    ):
        GridSearchCV(model, {}, **options).fit(*partial, groups=groups)
    assert [len(call.args[0]) for call in numbered.mock_calls] == [40, 40, 40, 60]


@pytest.mark.filterwarnings("ignore::mlgcn.Notice")
@pytest.mark.parametrize("in_pipeline", [False, True])
def test_cross_val_predict_keeps_each_tag_in_its_column(in_pipeline):
    tags = [["always", "half"], ["always"]] * 15
    tags[0], tags[1], tags[29] = ["a_rare", "always", "half"], ["always", "z_rare"], ["?"]
    x, model = np.arange(30.0)[:, None], mlgcn.make_classifier("prior")
    scores = mlgcn.cross_val_predict(make_pipeline(model) if in_pipeline else model, x, tags, cv=3)
    assert model.fit(x, tags).label_names_ == ["a_rare", "always", "half", "z_rare"]
    np.testing.assert_allclose(scores, np.tile([0, 1, 0.5, 0], (30, 1)), atol=0.1)
    assert scores[0, 0] == scores[1, 3] == 0  # Neither row's own tag reached its scores.


@pytest.mark.filterwarnings("ignore::mlgcn.Notice")
def test_cross_val_predict_scores_no_text_by_its_reply_and_inverts_no_label():
    rng = np.random.RandomState(0)
    originals = [" ".join(f"w{word}" for word in rng.randint(300, size=9)) for _ in range(50)]
    y = np.column_stack([np.tile(rng.randint(2, size=(50, 3)), (2, 1)), [1, np.nan] * 50])
    texts = originals + [f"Re: {text}" for text in originals]
    model = make_pipeline(CountVectorizer(), mlgcn.make_classifier("mldt"))
    scores = mlgcn.cross_val_predict(model, texts, np.where(np.isnan(y), 1, y), cv=2)
    assert np.mean((scores[:, :3] > 0.5) == y[:, :3]) < 0.62
    scores = mlgcn.cross_val_predict(mlgcn.make_classifier("prior"), texts, y, cv=2)
    assert (scores[:, 3] == 1).all()


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([["a", "b"], ["a", "z"], *[["m"], ["a"]] * 5], "never see 'b', 'z'"),
        (np.tile([[0, 1], [1, np.nan]], (6, 1)), "'label_1' of y must hold a 0"),
    ],
)
def test_the_splitter_refuses_what_scikit_learn_would_misread(y, message):
    model, folds = mlgcn.make_classifier("prior"), mlgcn.MultilabelKFold(2)
    with pytest.raises(mlgcn.InputError, match=f"{message}.*mlgcn.cross_val_predict"):
        cross_val_predict(model, np.arange(12.0)[:, None], y, cv=folds)


def test_the_splitter_finds_copies_beside_an_id_and_needs_no_features():
    rng = np.random.RandomState(0)
    frame = pd.DataFrame(np.tile(rng.uniform(size=(30, 3)), (2, 1)))
    frame["id"], y = [f"row-{row}" for row in range(60)], rng.randint(2, size=(60, 2))
    for training, test in mlgcn.MultilabelKFold(3).split(frame, y):
        assert not set(training % 30) & set(test % 30)
    assert len(list(mlgcn.MultilabelKFold(3).split(None, y))) == 3
