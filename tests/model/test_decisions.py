import numpy as np
import pytest
from sklearn.metrics import f1_score

import mlgcn
from mlgcn.model.decisions import Decision, best_f1_threshold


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
    assert f1_score(y, scores > best_f1_threshold(y, scores)) == pytest.approx(best)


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
    cuts = Decision("precision:0.8").fitted_thresholds(labels, scores)
    np.testing.assert_array_equal(cuts, [8.5, np.inf, np.nan])


@pytest.mark.parametrize("target", [0.6, 0.8, 0.9, 0.95])
def test_precise_cuts_hold_on_new_rows(target):
    rng = np.random.RandomState(0)
    shares, gaps = np.geomspace(0.005, 0.3, 60), rng.uniform(0.5, 3.5, 60)
    y = (rng.uniform(size=(22_000, 60)) < shares) * 1.0
    scores = gaps * y + rng.standard_normal(y.shape)
    cuts = Decision(f"precision:{target}").fitted_thresholds(y[:2000], scores[:2000])
    assert target - 0.02 < y[2000:][scores[2000:] > cuts].mean() < target + 0.06
