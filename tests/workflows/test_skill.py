import itertools
import warnings

import numpy as np
import pytest

import mlgcn
from mlgcn.metrics import METRICS, Comparison
from mlgcn.model.baseline import Baseline


@pytest.mark.parametrize(
    "metric", ["hamming_loss", "subset_accuracy", "micro_f1", "macro_f1_present"]
)
@pytest.mark.parametrize("seed", range(3))
def test_the_prior_is_the_best_of_all_constant_answers(metric, seed):
    rng = np.random.RandomState(seed)
    y = (rng.rand(40, 1) * rng.rand(40, 5) < [0.01, 0.05, 0.1, 0.2, 0.4]).astype(float)
    score, best = METRICS[metric].function, min if METRICS[metric].lower_is_better else max
    answers = (np.tile(answer, (40, 1)) for answer in itertools.product([0, 1], repeat=5))
    expected = best(score(Comparison(np, y, answer, answer)) for answer in answers)
    assert score(Baseline.of(y).compare(y, metric)) == pytest.approx(expected)


def test_only_a_fit_that_has_learned_next_to_nothing_says_so(make_problem):
    x, y = make_problem()
    y[::2, 0], y[::3, 1] = 0, 1
    with pytest.warns(mlgcn.Notice, match="gcn has learned next to nothing.*try loss=bce"):
        mlgcn.GCNClassifier(epochs=12, hidden=8).fit(0 * x, y)
    with warnings.catch_warnings(action="error", category=mlgcn.Notice):
        mlgcn.make_classifier("br").fit(x, y)
        mlgcn.make_classifier("prior").fit(x, y)
