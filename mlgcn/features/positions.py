"""The features of nodes that have none: their positions in the graph.

A position is the node's row of the leading eigenvectors of (D + t I)^-1/2 W (D + t I)^-1/2, scaled
to length 1. W is the symmetric adjacency matrix, D holds its degrees, and t is their mean. Adding t
keeps small separate pieces from taking the eigenvectors (Qin and Rohe 2013). No label is read.
"""

import dataclasses
from typing import Any

import numpy as np
from scipy.sparse import csr_array, diags_array

from mlgcn.features.blocks import Blocks
from mlgcn.features.embeddings import Embeddings

_MOST_DIMENSIONS, _NODES_PER_DIMENSION = 128, 8
# Above this size, Lanczos' method would take many minutes, so a few power steps must do.
_MOST_NODES_FOR_LANCZOS, _POWER_STEPS = 100_000, 8
_TOLERANCE, _SHORTEST = 1e-3, 1e-5
# A method's features lie in about [0, 1].
_CENTRE = 0.5


@dataclasses.dataclass(frozen=True)
class Positions(Embeddings):
    """Moves the positions to the middle of [0, 1]."""

    block = "positions"
    view = "numbers"
    description = "positions in the graph"

    def apply(self, cells: np.ndarray) -> np.ndarray:
        return super().apply(cells) + np.float32(_CENTRE)


def find_positions(adjacency: csr_array) -> Blocks:
    """Returns raw rows that hold only the n nodes' positions, given their adjacency [n, n]."""
    n, weights = adjacency.shape[0], (adjacency + adjacency.T).astype(np.float64)
    dimensions = min(max(n // _NODES_PER_DIMENSION, 1), _MOST_DIMENSIONS)
    vectors = np.zeros((n, dimensions))
    if weights.nnz and n > dimensions + 1:
        degrees = weights.sum(axis=1)
        scale = diags_array((degrees + degrees.mean()) ** -0.5)
        vectors = _leading_eigenvectors(scale @ weights @ scale, dimensions)
    return Blocks({"numbers": np.zeros((n, 0)), "positions": _unit_rows(vectors)[:, None]})


def of_new_nodes(links: csr_array, rows: Any) -> np.ndarray:
    """Places m new nodes among their neighbours, given the `links` [m, n] to transformed `rows`."""
    return _unit_rows(links @ (rows - _CENTRE)) + np.float32(_CENTRE)


def _leading_eigenvectors(matrix: csr_array, count: int) -> np.ndarray:
    from scipy.sparse.linalg import eigsh
    from sklearn.utils.extmath import randomized_svd, svd_flip

    n = matrix.shape[0]
    if n > _MOST_NODES_FOR_LANCZOS:
        single = matrix.astype(np.float32)
        return randomized_svd(single, count, n_iter=_POWER_STEPS, random_state=0)[0]
    start = np.random.RandomState(0).standard_normal(n)
    vectors = eigsh(matrix, count, which="LA", tol=_TOLERANCE, v0=start)[1]
    return svd_flip(vectors[:, ::-1], None)[0]


def _unit_rows(vectors: np.ndarray) -> np.ndarray:
    """A node that no eigenvector reaches has only rounding errors, and is put at the origin."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return (vectors / np.where(lengths > _SHORTEST, lengths, np.inf)).astype(np.float32)
