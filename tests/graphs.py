"""Graphs for tests, and the same graphs as dense matrices in float64."""

import numpy as np

import mlgcn

N = 60


def communities(n=N, seed=0):
    """Returns features that say little, labels that follow three communities, and their edges."""
    rng = np.random.RandomState(seed)
    community = np.arange(n) % 3
    chances = np.where(community[:, None] == community, 18 / n, 0.3 / n)
    pairs = np.argwhere(np.triu(rng.uniform(size=(n, n)) < chances, 1))
    y = np.column_stack([np.eye(3)[community], community > 0]).astype(np.float32)
    return rng.uniform(size=(n, 5)), y, pairs


def awkward(directed=False, n=12):
    """Returns weighted `Edges` with a loop and an isolated node, and S with S[target, source]."""
    rng = np.random.RandomState(1)
    dense = rng.uniform(0.5, 2, (n, n)) * (rng.uniform(size=(n, n)) < 0.3) * (1 - np.eye(n))
    dense[3, 3] = 0.25
    dense[-1] = dense[:, -1] = 0
    dense = dense if directed else np.maximum(dense, dense.T)
    targets, sources = dense.nonzero()
    weights = dense[targets, sources]
    edges = mlgcn.load_edges(np.array([sources, targets]), n, weights=weights, directed=directed)
    return edges, dense
