"""The neighbours' labels, averaged under Eq. 1's weights: S (Y - frequencies)."""

from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.graph.neighbours import Neighbours
from mlgcn.methods.gcn_plus.folds import Folds
from mlgcn.methods.gcn_plus.rows import Queries, TrainingRows, graph_of
from mlgcn.methods.gcn_plus.sources.source import FitSize, GateRows, Source
from mlgcn.numerics.blocks import map_in_blocks

_STARTING_WEIGHT = 0.5
# Where the neighbours that know a label weigh less than this, their vote shrinks towards 0.
_LEAST_KNOWN_WEIGHT = 0.05


class NeighbourVotes(Source, frozen=True):
    """One vote for each number of neighbours in `ks`. There is nothing to fit."""

    ks: tuple[int, ...]

    name: ClassVar[str] = "votes"

    @property
    def starting_weights(self) -> tuple[tuple[str, float], ...]:
        return tuple((f"{k} neighbours", _STARTING_WEIGHT) for k in self.ks)

    def fit(
        self, key: Array, rows: TrainingRows, folds: Folds, gate_rows: GateRows
    ) -> tuple[None, Array]:
        queries, positions = gate_rows.queries, gate_rows.positions.ravel()
        neighbours = jax.tree.map(lambda part: part[positions], queries.labelled_neighbours)
        return None, self._votes(rows.y, neighbours, queries.frequencies[positions])

    def estimate(self, state: None, rows: TrainingRows, queries: Queries) -> Array:
        return self._votes(rows.y, queries.labelled_neighbours, queries.frequencies)

    def working_floats(self, size: FitSize) -> int:
        return 0  # It works on a block of queries at a time.

    def _votes(self, y: Array, neighbours: Neighbours, frequencies: Array) -> Array:
        width, c = neighbours.indices.shape[1] - 1, frequencies.shape[1]
        graphs = (graph_of(neighbours, k).weights for k in self.ks)
        weights = jnp.stack([jnp.pad(w, ((0, 0), (0, width - w.shape[1]))) for w in graphs], axis=1)

        def vote(indices: Array, weights: Array, frequencies: Array) -> Array:
            labels = y[indices]
            sums = weights @ jnp.hstack([labels == 1, ~jnp.isnan(labels)]).astype(weights.dtype)
            positive, known = sums[:, :c], sums[:, c:]
            return (positive - known * frequencies) / jnp.maximum(known, _LEAST_KNOWN_WEIGHT)

        indices = neighbours.indices[:, :-1]
        return map_in_blocks(vote, indices, weights, frequencies, row_elements=16 * width * c)
