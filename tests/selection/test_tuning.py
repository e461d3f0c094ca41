import dataclasses
import pickle
import weakref

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, make_scorer
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import mlgcn
from mlgcn.engine import run
from mlgcn.engine.recipe import Recipe
from mlgcn.selection import tuning
from mlgcn.selection.splits import assign_folds
from mlgcn.settings import split_variant
from tests.fitting import fit_all, problem, scores_of


def recipe_of(text, kind=None):
    name, typed = split_variant(text)
    return Recipe.from_text(kind or mlgcn.METHODS[name], {"tune": "true"} | typed)


@pytest.fixture
def shrunk():
    """A NumPy method, whose scores are the first features shrunk towards a half. It logs calls."""
    calls = []

    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Shrunk(mlgcn.Method):
        trust: float = mlgcn.setting(1.0, "How far the scores follow the features.")
        least_rows: int = mlgcn.setting(0, "It refuses fewer.")
        traits = mlgcn.Traits(traced_fit=False, traced_predict=False, transductive=True)

        def tuning_grid(self):
            return {"trust": (1.0, 0.0, 0.5), "least_rows": (0, 1)}

        def check(self, n, d, c):
            if n < self.least_rows:
                raise mlgcn.InputError("too few rows")

        def precompute(self, data):
            calls.append(("precompute", data))
            return data.x[:, :4]

        def fit(self, key, data):
            calls.append(("fit", data))
            return {"rows": data.precomputed}, mlgcn.FitInfo(diverged=self.trust > 1)

        def predict(self, state, x):
            scores = 0.5 + min(self.trust, 1) * (x[:, :4].clip(0, 1) - 0.5)
            return scores, scores > 0.5

        def predict_fitted(self, state):
            return self.predict(state, state["rows"])

    return Shrunk, calls


def test_scores_and_choice_equal_a_grid_search_of_scikit_learns(make_problem):
    x, y = make_problem()
    ours = mlgcn.make_classifier("br", tune=True, tune_metric="brier", robust=False).fit(x, y)

    def brier(y, scores):
        return brier_score_loss(y.ravel(), scores.ravel())

    grid = mlgcn.METHODS["br"]().tuning_grid()["C"]
    learner = OneVsRestClassifier(LogisticRegression(tol=1e-10, max_iter=10_000))
    theirs = GridSearchCV(
        make_pipeline(MinMaxScaler(), learner),
        {"onevsrestclassifier__estimator__C": grid},
        scoring=make_scorer(brier, response_method="predict_proba", greater_is_better=False),
        cv=PredefinedSplit(assign_folds(y, 3, seed=0)),
    ).fit(x.astype(float), y)
    scores = {point["C"]: score for point, score in ours.tuning_scores_}
    expected = -theirs.cv_results_["mean_test_score"]
    np.testing.assert_allclose([scores[C] for C in grid], expected, atol=1e-4)
    assert ours.best_params_ == {"C": grid[theirs.best_index_]} != {"C": 1.0}
    np.testing.assert_allclose(ours.predict_proba(x), theirs.predict_proba(x), atol=2e-3)


def test_no_other_rows_labels_or_features_can_change_the_choice(make_problem, shrunk):
    x, y = make_problem(90)
    recipe, test = recipe_of("_:tune_metric=brier", shrunk[0]), np.arange(60, 90)

    def scores(x, y):
        [model] = fit_all(recipe, [problem(x, y, test_rows=test)])
        return model.tuning.scores

    is_test = (np.arange(90) >= 60)[:, None]
    assert scores(x, y) == scores(np.where(is_test, 9 - x, x), np.where(is_test, 1 - y, y))
    assert scores(x, y) != scores(x, np.where(is_test, y, 1 - y))


def test_a_fold_is_prepared_once_for_all_real_values_and_all_test_rows(make_problem, shrunk):
    (kind, calls), (x, y) = shrunk, make_problem(90)
    test, noises = np.arange(60, 90), [None, lambda rows: rows + 1]
    problems = [problem(x, y, test_rows=test, test_noise=noise) for noise in noises]
    fit_all(recipe_of("_:least_rows=0", kind), problems)
    names = [name for name, _ in calls]
    assert (names.count("precompute"), names.count("fit")) == (3 + 2, 3 * 3 + 2)
    # The held rows are in a fold as the test rows are in the final fit: without their labels.
    unlabelled = [(len(data.y), np.isnan(data.y).all(axis=1).sum()) for _, data in calls]
    assert set(unlabelled) == {(60, 20), (90, 30)}


def test_one_search_and_one_program_for_all_k_give_the_scores_of_separate_fits(
    make_problem, monkeypatch, compilations
):
    x, y = make_problem()
    searches, search = [], run.find_neighbours
    monkeypatch.setattr(
        run, "find_neighbours", lambda *given: searches.append(given[1]) or search(*given)
    )
    text = "gcn:epochs=20:hidden=8:k=3/6:learning_rate=0.02/0.2:tune_metric=brier"
    with compilations() as compiled:
        [model] = fit_all(recipe_of(text), [problem(x, y)])
    assert [search.count for search in searches] == [7] * 4
    assert (
        sum("_map_jobs" in name for name in compiled) == 3
    )  # One fit, and a prediction for each k.

    folds, found = assign_folds(y, 3, seed=0), []
    for held in (folds == fold for fold in range(3)):
        alone = mlgcn.GCNClassifier(epochs=20, hidden=8, k=3, learning_rate=0.2)
        found.append(np.mean((alone.fit(x[~held], y[~held]).predict_proba(x[held]) - y[held]) ** 2))
    assert model.tuning.tuning.points[1] == {"k": 3, "learning_rate": 0.2}
    assert model.tuning.scores[1] == pytest.approx(np.mean(found), abs=1e-4)


def test_large_data_is_tuned_one_fold_at_a_time_with_the_same_scores(
    make_problem, shrunk, monkeypatch
):
    x, y = make_problem()
    recipe = recipe_of("_:tune_metric=brier:tune_folds=5", shrunk[0])
    problems = [problem(x, y), problem(x, y, (0, 50))]
    alive, most_alive, make_fold = weakref.WeakSet(), [], tuning.make_fold

    def counted_fold(*given):
        fold = make_fold(*given)
        alive.add(fold.training)
        most_alive.append(len(alive))
        return fold

    expected = [model.tuning.scores for model in fit_all(recipe, problems)]
    monkeypatch.setattr(tuning, "make_fold", counted_fold)
    monkeypatch.setattr(tuning, "HELD_BYTES", 1)
    assert [model.tuning.scores for model in fit_all(recipe, problems)] == expected
    assert most_alive == [1, 2] * 5


def test_each_problem_of_a_batch_gets_its_own_choice(make_problem):
    x, y = make_problem()
    problems = [
        problem(x, y),
        problem(x, y[::-1], seed=1),
        problem(x, y, (0, 50)),
        problem(x, y, seed=3),
    ]
    recipe = recipe_of("br:tune_metric=brier:threshold=tuned")
    models = fit_all(recipe, problems)
    assert models[0].method.C > models[1].method.C
    for model, each in zip(models, problems, strict=True):
        plain = dataclasses.replace(recipe, method=model.method, tuning=None)
        [alone] = fit_all(plain, [each])
        np.testing.assert_allclose(scores_of(model, x), scores_of(alone, x), atol=1e-3)
        np.testing.assert_allclose(model.thresholds, alone.thresholds, atol=1e-3)


def test_points_that_diverge_or_do_not_suit_the_folds_lose(make_problem, shrunk):
    x, y = make_problem()
    [model] = fit_all(recipe_of("_:least_rows=50/0:trust=2/1/0", shrunk[0]), [problem(x, y)])
    assert np.isnan(model.tuning.scores).tolist() == [True] * 4 + [False] * 2
    for text, message in [
        ("trust=2/3", "every point of the grid diverged"),
        ("least_rows=50/55", "too few rows"),
    ]:
        with pytest.raises(mlgcn.InputError, match=message):
            fit_all(recipe_of(f"_:{text}", shrunk[0]), [problem(x, y)])


def test_one_fold_holds_out_a_fifth_and_keeps_groups_together(make_problem, shrunk):
    (kind, calls), (x, y) = shrunk, make_problem()
    x[:, 4] = groups = np.arange(60) // 6
    fit_all(recipe_of("_:trust=1/0:tune_folds=1", kind), [problem(x, y, groups=groups)])
    [fold, whole] = [data.x[:, 4] for name, data in calls if name == "precompute"]
    assert np.unique(fold, return_counts=True)[1].tolist() == [6] * 8
    assert len(whole) == 60


def test_the_choice_is_saved_and_pickled(make_problem, tmp_path):
    x, y = make_problem()
    model = mlgcn.make_classifier("br", tune={"C": np.array([0.01, 30])}).fit(x, y)
    mlgcn.save(model, tmp_path / "m.npz")
    loaded, unpickled = mlgcn.load(tmp_path / "m.npz"), pickle.loads(pickle.dumps(model))
    assert (model.C, unpickled.C, loaded.C, loaded.tune) == (None, None, 30, False)
    for again in (loaded, unpickled):
        assert (again.best_params_, again.tuning_scores_) == ({"C": 30}, model.tuning_scores_)
        np.testing.assert_array_equal(again.predict_proba(x), model.predict_proba(x))


def test_what_a_user_sets_is_not_tuned_and_lists_replace_the_grid():
    assert [*recipe_of("gcn").tuning.grid] == ["k", "learning_rate", "weight_decay"]
    assert [*recipe_of("gcn:k=10:weight_decay=0").tuning.grid] == ["learning_rate"]
    assert "k" not in recipe_of("gcn:beta=2").tuning.grid
    assert recipe_of("gcn:k=5/10/5").tuning.grid == {"k": (5, 10)}
    assert [*recipe_of("cc:order=1/0").tuning.grid] == ["C"]
    assert recipe_of("br:C=2").tuning is recipe_of("prior").tuning is None
    assert mlgcn.make_classifier("br", C=2, tune=True)._recipe().tuning is None


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"tune": {"c": [1]}}, "unknown setting 'c'"),
        ({"tune": {"C": 3}}, "needs a list of values for C"),
        ({"tune": {"C": [1, -1]}}, "C must be a number above 0"),
        ({"tune": {"C": range(1, 2000)}}, "1,999 points"),
        ({"tune": "yes"}, "tune must be true or false"),
        ({"tune": True, "tune_metric": "f1"}, "tune_metric must be one of"),
        ({"tune": True, "tune_folds": 0}, "tune_folds must be"),
    ],
)
def test_a_bad_request_is_refused(make_problem, parameters, message):
    with pytest.raises(mlgcn.InputError, match=message):
        mlgcn.make_classifier("br", **parameters).fit(*make_problem())


def test_a_metric_that_cannot_be_computed_is_refused(make_problem, shrunk):
    with pytest.raises(mlgcn.InputError, match="needs probabilities"):
        recipe_of("mlsvm:tune_metric=brier")
    x, y = make_problem()
    with pytest.raises(mlgcn.InputError, match="average_precision is undefined"):
        fit_all(recipe_of("_", shrunk[0]), [problem(x, np.tile(y[:, :1], 4))])


@pytest.mark.parametrize("use", [lambda x, a: a * x, lambda x, a: x + a, lambda x, a: float(a)])
def test_precompute_cannot_read_what_a_grid_varies(make_problem, use):
    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Careless(mlgcn.METHODS["br"]):
        C: float = mlgcn.setting(1.0, "A real number.")

        def precompute(self, data):
            return use(data.x, self.C)

    for typed in ({}, {"tune": "true"}):
        with pytest.raises(mlgcn.InputError, match="precompute cannot read"):
            fit_all(Recipe.from_text(Careless, typed), [problem(*make_problem())])


def test_a_smaller_problem_takes_no_point_from_another(make_problem, shrunk):
    (x, y), recipe = make_problem(), recipe_of("_:least_rows=0/35", shrunk[0])
    large, small = fit_all(recipe, [problem(x, y), problem(x, y, (0, 45))])
    assert np.isnan([large.tuning.scores, small.tuning.scores]).tolist() == [[0, 0], [0, 1]]
