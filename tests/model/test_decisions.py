import numpy as np
import pytest
from sklearn.metrics import f1_score

import mlgcn
from mlgcn.model.decisions import Decision
from mlgcn.model.score_summary import ScoreSummary
from mlgcn.model.thresholds import Evidence


def cuts_of(rule, y, scores, repeats=None):
    repeats = np.zeros(len(y), bool) if repeats is None else repeats
    return Decision(rule).fitted_thresholds(ScoreSummary.of(Evidence(y, scores, repeats)))


def decide(scores, **rule):
    scores, decision = np.array([scores]), Decision(**rule)
    thresholds = np.full(scores.shape[1], decision.threshold, float)
    return decision.apply(scores, scores > 0.5, thresholds)[0].tolist()


def test_low_scores_give_no_tag_unless_one_is_required():
    assert decide([0.4, 0.3, 0.1]) == [0, 0, 0]
    assert decide([0.4, 0.3, 0.1], at_least_one=True) == [1, 0, 0]
    assert decide([0.4, 0.3, 0.1], threshold=0.2) == [1, 1, 0]


def test_top_k_is_exact_despite_ties():
    assert decide([0.9, 0.2, 0.2, 0.1], top_k=2) == [1, 1, 0, 0]


@pytest.mark.parametrize("seed", range(5))
def test_the_tuned_threshold_has_the_best_f1_of_any(seed):
    rng = np.random.RandomState(seed)
    scores = rng.randint(10, size=50) / 10
    y = (rng.uniform(size=50) < scores / 2).astype(float)
    best = max(f1_score(y, scores >= cut) for cut in np.unique(scores))
    assert f1_score(y, scores > cuts_of("tuned", y[:, None], scores[:, None])) == pytest.approx(
        best
    )


@pytest.mark.parametrize(
    "rule", [{"threshold": "best"}, {"top_k": 0}, {"threshold": 0.3, "top_k": 1}]
)
def test_bad_rules_are_refused(rule):
    with pytest.raises(mlgcn.InputError, match=next(iter(rule))):
        Decision(**rule)


def test_a_precise_cut_is_the_lowest_that_wilsons_bound_allows():
    # For 0.8, 20 of 22 suffice (2.4 >= 0.4 sqrt(22)), and 21 of 25 do not (1 < 2).
    y = np.array([1] * 10 + [0, 0] + [1] * 10 + [0, 0, 1] + [0] * 5, float)
    few = np.array([1] * 4 + [0] * 26, float)
    scores = np.tile(30.0 - np.arange(30), (3, 1)).T
    labels = np.column_stack([y, few, np.zeros(30)])
    cuts = cuts_of("precision:0.8", labels, scores)
    np.testing.assert_array_equal(cuts, [8.5, np.inf, np.nan])


@pytest.mark.parametrize("target", [0.6, 0.8, 0.9, 0.95])
def test_precise_cuts_hold_on_new_rows(target):
    rng = np.random.RandomState(0)
    shares, gaps = np.geomspace(0.005, 0.3, 60), rng.uniform(0.5, 3.5, 60)
    y = (rng.uniform(size=(22_000, 60)) < shares) * 1.0
    scores = gaps * y + rng.standard_normal(y.shape)
    cuts = cuts_of(f"precision:{target}", y[:2000], scores[:2000])
    assert target - 0.02 < y[2000:][scores[2000:] > cuts].mean() < target + 0.06


def test_of_many_labels_that_cannot_reach_a_precision_none_passes_by_luck():
    def kept(seed):
        rng = np.random.RandomState(seed)
        scores = rng.uniform(size=(1000, 20))
        y = (scores > 0.85) * (rng.uniform(size=scores.shape) < 0.75) * 1.0
        alone = [cuts_of("precision:0.9", y[:, [j]], scores[:, [j]]) for j in range(20)]
        return np.isfinite(alone).any(), np.isfinite(cuts_of("precision:0.9", y, scores)).any()

    one_at_a_time, together = np.mean(list(map(kept, range(10))), axis=0)
    assert (one_at_a_time > 0.5, together) == (True, 0)


def test_repeats_of_one_row_promise_no_precision():
    y, scores = np.repeat([[1.0], [0.0]], 50, axis=0), np.repeat([[0.9], [0.1]], 50, axis=0)
    assert cuts_of("precision:0.9", y, scores) == 0.5
    assert cuts_of("precision:0.9", y, scores, np.arange(100) % 50 > 0) == np.inf


@pytest.mark.parametrize("rule", ["micro_f1", "tuned"])
def test_a_cut_serves_new_rows_as_far_as_it_can_without_failing_the_repeats(rule):
    # Alone, the four new rows are best served by choosing all of them.
    y = np.array([[1.0, 0, 1, 1, 1, 0, 1, 0]]).T
    scores = np.array([[0.05, 0.6, 0.3, 0.7, 0.9, 0.1, 0.9, 0.1]]).T
    assert cuts_of(rule, y[:4], scores[:4]) == -np.inf
    assert cuts_of(rule, y, scores, np.arange(8) >= 4) == pytest.approx(0.2)


def test_a_rare_label_whose_scores_say_nothing_is_not_given_to_most_rows():
    scores = np.tile(np.arange(1000.0), (2, 1)).T
    y = np.column_stack([scores[:, 0] % 100 == 0, scores[:, 0] >= 990]) * 1.0
    np.testing.assert_array_equal(cuts_of("tuned", y, scores), [np.nan, 989.5])


def exact_precise_cut(y, scores, target):
    """Tries every cut of one label, by Wilson's bound with z = 1."""
    order = np.argsort(-scores)
    found, chosen = y[order].cumsum(), np.arange(1, len(y) + 1)
    margin = (found - target * chosen) / np.sqrt(target * (1 - target) * chosen)
    return chosen[(margin >= 1) & (found >= 5) & (y[order] == 1)].max()


@pytest.mark.parametrize("target", [0.5, 0.77, 0.9, 0.985])
def test_a_small_summary_gives_the_cut_that_all_the_scores_would(target):
    rng = np.random.RandomState(0)
    y = (rng.uniform(size=100_000) < 0.2) * 1.0
    scores = 2.5 * y + rng.standard_normal(len(y))
    summary = ScoreSummary.of(Evidence(y[:, None], scores[:, None], np.zeros(len(y), bool)))
    assert len(summary.cuts) <= 201
    ours = y[scores > summary.precise_thresholds(target)]
    exact = y[np.argsort(-scores)[: exact_precise_cut(y, scores, target)]]
    assert 0 <= ours.mean() - exact.mean() <= 0.005
