"""Time and memory of many estimator fits in one process, as in a notebook or a search.

python -m experiments.benchmarks.many_fits [FITS]
"""

import sys
import time

import numpy as np
import psutil

import mlgcn
from mlgcn.data import Dataset

_REPORTS = 6


def later_fits(data: Dataset) -> None:
    """Changes the learning rate and the rows, neither of which should compile anything."""
    estimator, seconds = mlgcn.GCNClassifier, []
    for step, rate in enumerate(np.geomspace(0.003, 0.03, 11)):
        n, start = 470 + 5 * step, time.perf_counter()
        estimator(learning_rate=rate).fit(data.x[:n], data.y[:n])
        seconds.append(time.perf_counter() - start)
    first, later = seconds[0], np.median(seconds[1:])
    print(f"First fit: {first:.2f} s. Later: {later:.3f} s, or {later / first:.1%} of the first")


def new_programs(data: Dataset, fits: int) -> None:
    """Changes the features and the width too, so that every fit compiles."""
    process = psutil.Process()
    for step in range(1, fits + 1):
        x, y = data.x[: 100 + step % 400, : 10 + step % 61], data.y[: 100 + step % 400]
        model = mlgcn.GCNClassifier(learning_rate=1e-4 * step, hidden=8 + step % 7, epochs=5)
        model.fit(x, y).predict(x)
        if step % max(fits // _REPORTS, 1) == 0:
            gigabytes, maps = process.memory_info().rss / 1e9, len(process.memory_maps(False))
            print(f"After {step} fits: {gigabytes:.2f} GB, {maps:,} memory maps", flush=True)


def main(fits: str = "300") -> None:
    """Runs both loops on emotions."""
    data = mlgcn.load_dataset("emotions")
    later_fits(data)
    new_programs(data, int(fits))


if __name__ == "__main__":
    main(*sys.argv[1:])
