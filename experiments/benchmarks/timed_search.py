"""The neighbour search of one large `gcn` fit, timed by itself: the worker of `scale`.

Usage: python -m experiments.benchmarks.timed_search DATASET exact|approximate SEARCH.npz
"""

import sys

import jax
import numpy as np
from sklearn.neighbors import NearestNeighbors

from mlgcn.graph.search import find_neighbours
from mlgcn.methods.gcn import GCN
from mlgcn.runtime.startup import configure
from mlgcn.runtime.timing import timed

from .inputs import protocol_rows

_SAMPLE_ROWS = 2000


def main(dataset: str, kind: str, path: str) -> None:
    """Saves the search's `seconds`, and its `recall` of the first rows' true neighbours."""
    configure(compile_cache=False)
    [repeat] = protocol_rows(dataset, repeats=1)
    x, search = np.vstack([repeat.x_train, *repeat.x_test]), GCN(search=kind).neighbour_search(None)
    rows = jax.device_put(x - x.mean(axis=0))
    neighbours, seconds = timed(lambda: jax.block_until_ready(find_neighbours(rows, search)))

    found = np.asarray(neighbours.indices)[:_SAMPLE_ROWS]
    peer = NearestNeighbors(n_neighbors=search.count + 1, algorithm="brute").fit(x)
    true = peer.kneighbors(x[:_SAMPLE_ROWS], return_distance=False)[:, 1:]
    np.savez(path, seconds=seconds, recall=(true[:, :, None] == found[:, None]).any(axis=2).mean())


if __name__ == "__main__":
    main(*sys.argv[1:])
