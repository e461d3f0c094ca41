"""The runner, with the neighbour search of one large fit timed by itself: the worker of `scale`.

Usage: python -m experiments.benchmarks.timed_search SEARCH.npz [THE RUNNER'S FLAGS]
"""

import sys
import time
from unittest import mock

import jax
import numpy as np

from mlgcn.graph.neighbours import Neighbours
from mlgcn.graph.search import nearest_others

from ..devices import use_one_device_per_core
from ..main import main

SAMPLE_ROWS = 2000


def run(path: str, *flags: str) -> int:
    """Saves the search's `seconds`, and the neighbours that it `found` for the first rows."""

    def timed(rows: jax.Array, count: int, search: str) -> Neighbours:
        rows.block_until_ready()
        start = time.perf_counter()
        found = jax.block_until_ready(nearest_others(rows, count, search))
        np.savez(path, seconds=time.perf_counter() - start, found=found.indices[:SAMPLE_ROWS])
        return found

    use_one_device_per_core()
    with mock.patch("mlgcn.methods.searching.nearest_others", timed):
        return main(flags)


if __name__ == "__main__":
    sys.exit(run(*sys.argv[1:]))
