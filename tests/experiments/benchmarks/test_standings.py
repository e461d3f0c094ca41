import pandas as pd
import pytest

from experiments.benchmarks.standings import HEADLINE, lead_over, mean_ranks

SCORES = {"gcn_plus": [0.2, 0.4, 0.9], "a": [0.1, 0.3], "b": [0.5, 0.7]}
ROWS = pd.DataFrame(
    {"dataset": "d", "noise": 0, "method": method, "repeat": repeat}
    | dict.fromkeys(HEADLINE, score)
    for method, scores in SCORES.items()
    for repeat, score in enumerate(scores)
)


def test_the_lead_is_over_each_metrics_best_rival_on_the_shared_repeats():
    # Two losses, where a is best, and then two gains, where b is.
    assert lead_over(ROWS, ["a", "b"]).iloc[0].tolist() == pytest.approx([-0.1, -0.1, -0.3, -0.3])


def test_rank_one_is_the_best_in_either_direction():
    ranks = mean_ranks(ROWS, list(SCORES))
    assert (ranks.loc["a"].tolist(), ranks.loc["gcn_plus"].tolist()) == ([1, 1, 3, 3], [2] * 4)
