"""The neighbour search of one `gcn` fit, by itself. `scale` and `gpu` run it as a process.

Usage: python -m experiments.benchmarks.timing.timed_search DATASET exact|approximate SEARCH.npz
"""

import sys

import jax
import numpy as np
from sklearn.neighbors import NearestNeighbors

from mlgcn.graph.search import find_neighbours
from mlgcn.methods.gcn import GCN
from mlgcn.runtime.startup import configure
from mlgcn.runtime.timing import timed

from ..inputs import protocol_rows

_SAMPLE_ROWS = 2000


def main(dataset: str, kind: str, path: str) -> None:
    """Saves the search's `seconds`, its `recall` on the first rows, and `true_distances` [n, k].

    Those are the sorted distances to the neighbours that it found, computed again on the host.
    """
    configure(compile_cache=False)
    [repeat] = protocol_rows(dataset, repeats=1)
    x, search = np.vstack([repeat.x_train, *repeat.x_test]), GCN(search=kind).neighbour_search(None)
    assert search is not None
    rows = jax.device_put(x - x.mean(axis=0))
    neighbours, seconds = timed(lambda: jax.block_until_ready(find_neighbours(rows, search)))

    found = np.asarray(neighbours.indices)
    peer = NearestNeighbors(n_neighbors=search.count + 1, algorithm="brute").fit(x)
    true = peer.kneighbors(x[:_SAMPLE_ROWS], return_distance=False)[:, 1:]
    recall = (true[:, :, None] == found[:_SAMPLE_ROWS, None]).any(axis=2).mean()
    distances = [np.square(x[column] - x).sum(axis=1, dtype=float) for column in found.T]
    np.savez(path, seconds=seconds, recall=recall, true_distances=np.sort(np.transpose(distances)))


if __name__ == "__main__":
    main(*sys.argv[1:])
