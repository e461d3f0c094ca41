"""Repeats the study of noise through the estimator's defaults, and stores its results.

    python -m experiments.benchmarks.tables.estimator_noise

The estimator gets the rows that the runner gives a method, and then does its own preprocessing.
"""

import warnings
from collections.abc import Iterator
from typing import Any

import pandas as pd

import mlgcn

from ..inputs import protocol_rows
from .comparisons import HEADLINE
from .gcn_plus import OURS
from .stored import STORED

_DATASETS, _LEVELS = ("emotions", "water_quality", "yeast", "scene"), (0.0, 0.06, 0.12)
_REPEATS = 10


def results(dataset: str) -> Iterator[dict[str, Any]]:
    """Yields the scores of each repeat and level of noise."""
    for number, repeat in enumerate(protocol_rows(dataset, _REPEATS, _LEVELS)):
        model = mlgcn.make_classifier(OURS, random_state=number).fit(repeat.x_train, repeat.y_train)
        for level, x in zip(_LEVELS, repeat.x_test, strict=True):
            scores = mlgcn.evaluate(repeat.y_test, model.decision_function(x), model.predict(x))
            keys = {"dataset": dataset, "method": OURS, "noise": level, "repeat": number}
            yield keys | {name: scores[name] for name in HEADLINE}


if __name__ == "__main__":
    warnings.simplefilter("ignore", mlgcn.Notice)
    rows = pd.DataFrame(row for dataset in _DATASETS for row in results(dataset))
    rows.round(10).to_csv(STORED / "estimator_noise.csv", index=False)
