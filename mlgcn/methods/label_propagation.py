"""Label propagation by local and global consistency (Zhou et al. 2004), on either graph.

With W = (S + S^T) / 2, D its row sums, and Y one positive and one negative column per label:

    F = (1 - alpha) (I - alpha D^-1/2 W D^-1/2)^-1 Y

A label's score is F_positive / (F_positive + F_negative). An unknown label is 0 in both columns, so
it gives no evidence. The code stores D^-1/2 F, called the masses, which give the same scores.
"""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.data.edges import Edges
from mlgcn.graph.affinity import (
    DEFAULT_K,
    affinity_from,
    query_graph,
    without_padding,
)
from mlgcn.graph.sparse import BYTES_PER_EDGE, Graph, add_incoming, neighbour_sum, transpose
from mlgcn.methods.contract import FitInfo, Grid, Prediction, TrainingSet, Traits
from mlgcn.methods.graph_settings import EdgesOrNeighbours
from mlgcn.methods.state import PerRow, RowMask
from mlgcn.settings import setting

# The label frequencies are added with this weight, and score the rows that no known label reaches.
_PRIOR_MASS = 1e-6
_TOLERANCE = 1e-8
_MAX_STEPS = 5000


class Frequencies(NamedTuple):
    """All that a fit to a given graph keeps: the `prior` masses [2c] of the label frequencies."""

    prior: Array


class PropagationState(NamedTuple):
    """The graph's rows, and the labels that reached them.

    Attributes:
        mean: The rows' mean [d].
        rows: The rows minus `mean` [n, d].
        mask: False for padding [n].
        masses: The c positive columns of D^-1/2 F, and then the c negative ones [n, 2c].
    """

    mean: Array
    rows: PerRow
    mask: RowMask
    masses: PerRow


@dataclasses.dataclass(frozen=True, kw_only=True)
class LabelPropagation(EdgesOrNeighbours):
    """The known labels spread over the graph. A new row averages its neighbours' values."""

    alpha: float = setting(0.5, "The share that a row takes from its neighbours.", above=0, below=1)

    state_type = Frequencies | PropagationState

    @property
    def traits(self) -> Traits:
        return Traits(
            partial_labels=True,
            transductive=True,
            edges=bool(self.use_edges),
            explains=not self.use_edges,
            padding=True,
            row_cost=0.2,
            searches=True,
            solver_advice="lower alpha",
        )

    def fit(self, key: Array, data: TrainingSet) -> tuple[Frequencies | PropagationState, FitInfo]:
        counts = _seeds(data).sum(axis=0).reshape(2, -1) + 1
        prior, info = _PRIOR_MASS * (counts / counts.sum(axis=0)).ravel(), _schedule(self.alpha)
        if self.use_edges:
            return Frequencies(prior), info  # The labels spread once the nodes to score are known.
        assert data.neighbours is not None
        graph = without_padding(affinity_from(data.neighbours, k=self.k), data.mask)
        masses, mean = spread(graph, _seeds(data), self.alpha) + prior, data.mean(data.x)
        return PropagationState(mean, data.x - mean, data.mask, masses), info

    def predict_nodes(self, state: Frequencies, data: TrainingSet, nodes: Array) -> Prediction:
        assert data.edges is not None
        return _decide(spread(data.edges, _seeds(data), self.alpha)[nodes] + state.prior)

    def predict(self, state: PropagationState, x: Array) -> Prediction:
        return _decide(neighbour_sum(self.explain(state, x), state.masses))

    def predict_fitted(self, state: PropagationState) -> Prediction:
        return _decide(state.masses)

    def explain(self, state: PropagationState, x: Array) -> Graph:
        return query_graph(state.rows, x - state.mean, None, mask=state.mask, width=self.k)

    def training_rows(self, state: PropagationState) -> Array:
        return state.rows + state.mean

    def tuning_grid(self) -> Grid:
        widths = {} if self.use_edges else {"k": (DEFAULT_K, 5, 20)}
        return {**widths, "alpha": (0.5, 0.2, 0.8, 0.95)}

    def working_bytes(self, n: int, d: int, c: int, sizes: None) -> int:
        return super().working_bytes(n, d, c, sizes) + n * self.k * (BYTES_PER_EDGE + c)


def spread(graph: Graph | Edges, seeds: Array, alpha: float | Array) -> Array:
    """Returns D^-1/2 F for the `seeds` Y [n, columns]. Directed edges keep their direction.

    The plain iteration adds only positive terms, so the small masses far from any seed keep their
    ratios, which a faster solver would round away.
    """
    transposed = transpose(graph) if isinstance(graph, Graph) else None

    def adjacency_times(values: Array) -> Array:
        sums = neighbour_sum(graph, values)
        return sums if transposed is None else add_incoming(sums, transposed, values) / 2

    degrees = adjacency_times(jnp.ones_like(seeds[:, :1]))
    degrees = jnp.where(degrees > 0, degrees, 1)  # Padding and isolated nodes have no edges.
    source = (1 - alpha) * seeds / jnp.sqrt(degrees)

    def step(_: Array, masses: Array) -> Array:
        return source + alpha * adjacency_times(masses) / degrees

    return jax.lax.fori_loop(0, _schedule(alpha).steps, step, source)


def _schedule(alpha: float | Array) -> FitInfo:
    """Returns how many steps `spread` takes, and whether they are enough to converge."""
    # Each step shrinks the error by alpha, which may have been rounded to 0 or 1.
    needed = jnp.ceil(jnp.log(_TOLERANCE) / -abs(jnp.log(alpha)))
    return FitInfo(
        converged=needed <= _MAX_STEPS, steps=jnp.minimum(needed, _MAX_STEPS).astype(int)
    )


def _seeds(data: TrainingSet) -> Array:
    return jnp.hstack([data.y == 1, data.y == 0]).astype(data.x.dtype)


def _decide(masses: Array) -> Prediction:
    positive, negative = jnp.split(masses, 2, axis=1)
    scores = positive / (positive + negative)
    return scores, scores > 0.5
