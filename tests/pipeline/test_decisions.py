import numpy as np
import pytest
from sklearn.metrics import f1_score

import mlgcn
from mlgcn.pipeline.decisions import Decision, best_f1_threshold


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
