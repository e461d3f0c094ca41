"""One job for an estimator, timed in whichever mlgcn is on the path. `versus_release` runs it.

Usage: python -P timed_estimator.py JOB.pickle MEASURES.json

It is a script, and uses only what the first release had, so that any checkout can run it.
"""

import json
import pickle
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

import mlgcn

# The measures of each part of a job, by its name.
Parts = dict[str, dict[str, float]]
_Result = TypeVar("_Result")
_SINGLE_ROWS = 50


class Job:
    """A method with its settings, its training rows and its test rows."""

    def __init__(self, method: str, settings: dict[str, Any], arrays: tuple[Any, ...]) -> None:
        self.model = mlgcn.make_classifier(method, **settings)
        self.x_train, self.y_train, self.x_test, self.y_test = arrays

    def compiled_fit(self) -> Parts:
        """Times a second fit, which has nothing left to compile."""
        self._fit()
        _, times = _timed(self._fit)
        return {"": times | self._accuracy(self._predict())}

    def fit_and_predict(self) -> Parts:
        """Times a first fit and prediction, with their compiling."""
        scores, times = _timed(lambda: self._fit().decision_function(self.x_test))
        return {"": times | self._accuracy(scores)}

    def one_row(self) -> Parts:
        """Gives the mean time of a call with one row, after a first call."""
        self._fit().decision_function(self.x_test[:1])
        rows = self.x_test[:_SINGLE_ROWS, None]
        _, times = _timed(lambda: [self.model.decision_function(row) for row in rows])
        return {"": {name: seconds / len(rows) for name, seconds in times.items()}}

    def saved_size(self) -> Parts:
        """Weighs the saved model."""
        with tempfile.TemporaryDirectory() as folder:
            mlgcn.save(self._fit(), path := Path(folder, "model.npz"))
            return {"": {"megabytes": path.stat().st_size / 1e6}}

    def fit_then_predict(self, scored: int, extrapolates: bool) -> Parts:
        """Times the two apart, and gives the accuracy on the first `scored` test rows.

        If it `extrapolates`, only those are predicted, but twice: the first call, with its
        compiling, counts once, and the second stands for all the remaining rows.
        """
        _, fitting = _timed(self._fit)
        scores, times = _timed(lambda: self._predict(scored if extrapolates else None))
        if extrapolates:
            _, again = _timed(lambda: self._predict(scored))
            remaining = len(self.y_test) / len(scores) - 1
            times = {name: times[name] + remaining * again[name] for name in times}
        return {"fit": fitting, "predict": times | self._accuracy(scores[:scored])}

    def _fit(self) -> Any:
        return self.model.fit(self.x_train, self.y_train)

    def _predict(self, rows: int | None = None) -> np.ndarray:
        return self.model.decision_function(self.x_test[:rows])

    def _accuracy(self, scores: np.ndarray) -> dict[str, float]:
        metrics = mlgcn.evaluate(self.y_test[: len(scores)], scores, scores > 0.5)
        return {"average_precision": float(metrics["average_precision"])}


def _timed(work: Callable[[], _Result]) -> tuple[_Result, dict[str, float]]:
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    return result, {"seconds": time.perf_counter() - wall, "cpu_seconds": time.process_time() - cpu}


if __name__ == "__main__":
    with Path(sys.argv[1]).open("rb") as file:
        task, options, *job = pickle.load(file)
    parts = getattr(Job(*job), task)(**options)
    Path(sys.argv[2]).write_text(json.dumps({"package": mlgcn.__file__, "parts": parts}), "utf-8")
