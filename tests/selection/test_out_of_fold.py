import dataclasses

import numpy as np
import pytest
from sklearn.metrics import f1_score

import mlgcn
from mlgcn.engine.recipe import Recipe
from mlgcn.features.transformer import Preprocessing
from mlgcn.model.decisions import Decision
from mlgcn.model.score_summary import ScoreSummary
from mlgcn.model.thresholds import Evidence
from mlgcn.runtime.resources import DEFAULT_RESOURCES
from mlgcn.selection.out_of_fold import out_of_fold_scores
from tests.fitting import fit_batches, problem

RNG = np.random.RandomState(0)
# Every stretch of rows that is used holds both 0 and 1, so that scaling changes nothing.
X = RNG.uniform(size=(40, 3))
X[10], X[11] = 0, 1
Y = (X + 0.3 * RNG.standard_normal(X.shape) > 0.6).astype(float)
Y[:, 2], Y[12:15], Y[20, 0] = 0, np.nan, np.nan


@dataclasses.dataclass(frozen=True, kw_only=True)
class Echo(mlgcn.Method):
    """Scores a fitted row by its features, and a new row by their opposite."""

    traits = mlgcn.Traits(
        leaves_out=True, padding=True, partial_labels=True, unlabelled_rows=True, groups=True
    )

    def fit(self, key, data):
        return {"x": data.x}, mlgcn.FitInfo(diverged=data.mask.sum() == 25)

    def predict(self, state, x):
        return (1 - x).clip(0, 1), x < 0.5

    def predict_fitted(self, state):
        return state["x"], state["x"] > 0.5


class Refitted(Echo):
    traits = dataclasses.replace(Echo.traits, leaves_out=False)


def fit(method, rule, *stretches):
    recipe = Recipe(method, Decision(rule), Preprocessing(robust=False))
    [batch] = fit_batches(recipe, [problem(X, Y, rows) for rows in stretches], 48)
    return list(batch.values()), out_of_fold_scores(recipe, batch, DEFAULT_RESOURCES)


def assert_best_cut(y, scores, threshold):
    y, scores = y[~np.isnan(y)], scores[~np.isnan(y)]
    best = max(f1_score(y, scores >= cut) for cut in scores)
    assert f1_score(y, scores > threshold) == pytest.approx(best)


@pytest.mark.parametrize(("method", "sign"), [(Echo(), 1), (Refitted(), -1)])
def test_out_of_fold_scores_cover_the_labelled_rows_by_either_route(method, sign):
    _, [scores] = fit(method, "tuned", (0, 40))
    labelled = ~np.isnan(Y).all(axis=1)
    assert np.isnan(scores[~labelled]).all()
    assert not scores[labelled, 2].any()
    # Each fold is scaled by its own rows.
    agreement = np.corrcoef(scores[labelled, 0], X[labelled, 0])[0, 1]
    assert agreement == pytest.approx(sign, abs=0.01)


def test_a_method_that_leaves_out_is_cut_at_its_own_scores_with_no_further_fit(monkeypatch):
    monkeypatch.delattr("mlgcn.selection.out_of_fold.fit_batches")
    stretches = [(0, 40), (5, 36), (0, 25)]
    (tuned, _), (micro, scores) = (fit(Echo(), rule, *stretches) for rule in ("tuned", "micro_f1"))
    for number, stretch in enumerate(stretches[:2]):
        x, y = X[slice(*stretch)], Y[slice(*stretch)]
        each, shared = tuned[number].thresholds, micro[number].thresholds
        for label in (0, 1):
            assert_best_cut(y[:, label], x[:, label], each[label])
        assert_best_cut(y[:, :2], x[:, :2], shared[0])
        assert shared[0] == shared[1]
        assert np.isnan([each[2], shared[2]]).all()
    assert micro[2].info.diverged
    assert np.isnan(scores[2]).all()


def test_labels_that_are_always_on_count_towards_the_micro_cut():
    y, scores = np.array([1, 1, 0, 0, 0, 1, 1.0]), np.array([0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3])
    ones, rule = np.ones(7), Decision("micro_f1")
    # The top two rows give an F1 of 4/6, and all seven 8/11.
    assert rule.fitted_thresholds(
        ScoreSummary.of(Evidence(y[:, None], scores[:, None], ones == 0))
    ).tolist() == [-np.inf]
    # With seven sure hits beside them, those become 18/20 and 22/25.
    evidence = Evidence(np.c_[y, ones, 0 * ones], np.c_[scores, ones, 0 * ones], ones == 0)
    found = rule.fitted_thresholds(ScoreSummary.of(evidence))
    np.testing.assert_allclose(found, [0.75, np.nan, np.nan])


def test_one_cut_for_micro_f1_is_saved_with_an_estimator(make_problem, tmp_path):
    x, y = make_problem()
    model = mlgcn.make_classifier("prior", threshold="micro_f1").fit(x, y)
    mlgcn.save(model, tmp_path / "model.npz")
    loaded = mlgcn.load(tmp_path / "model.npz")
    [cut] = set(loaded.thresholds_)
    assert loaded.threshold == "micro_f1"
    np.testing.assert_array_equal(loaded.predict(x), model.decision_function(x) > cut)
