import itertools
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import MultinomialNB

from experiments.benchmarks import timed_estimator
from experiments.benchmarks.topics import documents
from experiments.benchmarks.versus_release import side_by_side, take_turns
from experiments.benchmarks.workloads import Work


def test_the_checkouts_take_turns_and_their_medians_are_compared():
    seconds = iter([9, 2, 4, 6, 300, 3, 5])

    def measure(side):
        assert not any(Path().iterdir())
        Path("cache").touch()
        return {"": {"seconds": next(seconds)}}

    runs = [
        *take_turns(Work("Both", measure), Path(), 3),
        *take_turns(Work("New", measure, is_new=True), Path(), 1),
    ]
    assert [run["is_earlier"] for run in runs] == [1, 0, 0, 1, 1, 0, 0]
    table = side_by_side(pd.DataFrame(runs))
    assert table["Wall seconds"].to_dict() == {"Both": "9.00 → 3.00 (3.00x)", "New": "5.00"}


def test_a_samples_time_is_scaled_without_its_compiling(monkeypatch, make_problem):
    clock = itertools.cycle([50, 7, 2])  # The fit, the first prediction and the second.
    monkeypatch.setattr(timed_estimator, "_timed", lambda work: (work(), {"s": next(clock)}))
    job = timed_estimator.Job("prior", {}, (*make_problem(), *make_problem()))
    sampled, whole = (job.fit_then_predict(15, flag)["predict"] for flag in (True, False))
    assert (sampled["s"], whole["s"]) == (7 + 3 * 2, 7)
    assert sampled["average_precision"] == whole["average_precision"]


def test_documents_have_their_size_and_can_be_learned():
    x, y = documents(600, 2000, words=50, labels=5)
    assert x.shape == (600, 2000)
    assert set((x.toarray() > 0).sum(axis=1)) == {50}
    np.testing.assert_allclose((x * x).sum(axis=1), 1)
    scores = MultinomialNB(alpha=0.1).fit(x[:450], y[:450, 1]).predict_proba(x[450:])[:, 1]
    assert roc_auc_score(y[450:, 1], scores) > 0.7
