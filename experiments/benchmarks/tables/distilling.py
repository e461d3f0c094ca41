"""Distils `gcn_plus` on the league's splits, and stores the teacher's and the student's scores.

    python -m experiments.benchmarks.tables.distilling [DATASET ...]

Without names it runs all the league's data sets. It replaces the stored results of those it runs.
"""

import sys
import warnings
from collections.abc import Iterator
from typing import Any

import pandas as pd

import mlgcn
from mlgcn.workflows.distil import student_of, training_rows
from mlgcn.workflows.predict import predict

from ..inputs import protocol_rows
from .comparisons import HEADLINE
from .gcn_plus import OURS, STUDENT
from .stored import STORED

_RESULTS = STORED / "distilling.csv"


def results(dataset: str) -> Iterator[dict[str, Any]]:
    """Yields the scores of both models on the first split, whose rows the runner has scaled."""
    [split] = protocol_rows(dataset, repeats=1)
    teacher = mlgcn.make_classifier(OURS, robust=False).fit(split.x_train, split.y_train)._model
    student = student_of(teacher, *training_rows(teacher, OURS))
    for name, model in {OURS: teacher, STUDENT: student}.items():
        scores = mlgcn.evaluate(split.y_test, *predict(model, split.x_test[0]))
        keys = {"dataset": dataset, "method": name, "noise": 0.0, "repeat": 0}
        yield keys | {metric: scores[metric] for metric in HEADLINE}


if __name__ == "__main__":
    warnings.simplefilter("ignore", mlgcn.Notice)
    for dataset in sys.argv[1:] or pd.read_csv(STORED / "league.csv")["dataset"].unique():
        rows = pd.DataFrame(results(dataset)).round(10)
        if _RESULTS.exists():
            rows = pd.concat([pd.read_csv(_RESULTS).query("dataset != @dataset"), rows])
        rows.sort_values(["dataset", "method"]).to_csv(_RESULTS, index=False)
