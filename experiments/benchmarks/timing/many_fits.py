"""Time and memory of many estimator fits in one process, as in a notebook or a search.

python -m experiments.benchmarks.timing.many_fits [FITS]
"""

import sys
import time
import warnings
from collections.abc import Callable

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


def watch_memory(title: str, fit: Callable[[int], object], fits: int) -> None:
    """Prints the memory a few times over this many calls of `fit`."""
    process = psutil.Process()
    for step in range(1, fits + 1):
        fit(step)
        if step % max(fits // _REPORTS, 1) == 0:
            gigabytes, maps = process.memory_info().rss / 1e9, len(process.memory_maps(False))
            print(f"{title}, {step} fits: {gigabytes:.2f} GB, {maps:,} memory maps", flush=True)


def main(fits: str = "300") -> None:
    """Runs the three loops on emotions."""
    data = mlgcn.load_dataset("emotions")

    def new_rows(step: int) -> object:
        n = 100 + 37 * step % 490
        return mlgcn.GCNClassifier(learning_rate=1e-4 * step).fit(data.x[:n], data.y[:n])

    def new_program(step: int) -> object:
        x, y = data.x[: 100 + step, : 10 + step % 61], data.y[: 100 + step, : 2 + step % 5]
        return mlgcn.make_classifier("br", C=step).fit(x, y)

    warnings.simplefilter("ignore", mlgcn.Notice)
    later_fits(data)
    watch_memory("New learning rates and rows", new_rows, int(fits))
    watch_memory("New features and labels too", new_program, int(fits))


if __name__ == "__main__":
    main(*sys.argv[1:])
