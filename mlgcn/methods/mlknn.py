"""ML-kNN (Zhang and Zhou 2007)."""

import dataclasses
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from mlgcn.errors import InputError
from mlgcn.graph.index import Index
from mlgcn.graph.neighbours import Neighbours
from mlgcn.graph.search import Search, check_search
from mlgcn.graph.sparse import BYTES_PER_EDGE, Graph, neighbour_sum
from mlgcn.methods.contract import FitInfo, Grid, Method, Prediction, TrainingSet, Traits
from mlgcn.methods.graph_settings import search_setting
from mlgcn.methods.state import PerRow, RowMask
from mlgcn.settings import setting


class MLkNNState(NamedTuple):
    """The training rows, and each label's posterior given its count among the neighbours.

    Attributes:
        mean: The rows' mean [d].
        rows: The rows minus `mean` [n, d].
        labels: Their labels [n, c].
        mask: False for padding [n].
        posterior: P(label | j of the k neighbours have it), for j from 0 to k [k + 1, c].
    """

    mean: Array
    rows: PerRow
    labels: PerRow
    mask: RowMask
    posterior: Array


@dataclasses.dataclass(frozen=True, kw_only=True)
class MLkNN(Method):
    """Bayes' rule on how many of a row's k nearest training rows carry each label."""

    search: str = search_setting()
    k: int = setting(10, "Neighbours, fewer than the training rows.", at_least=1)
    s: float = setting(1.0, "Laplace smoothing.", above=0)

    state_type = MLkNNState
    traits = Traits(padding=True, row_cost=0.05, searches=True, quick_compile=True)

    def fit(self, key: Array, data: TrainingSet) -> tuple[MLkNNState, FitInfo]:
        assert data.neighbours is not None
        n, c, labels = data.mask.sum(), data.y.shape[1], jnp.nan_to_num(data.y)
        counts = _count_positives(data.neighbours, labels)

        def evidence(value: int) -> Array:
            """P(value) P(count | value), for each count and label [k + 1, c]."""
            has_value = (data.y == value).astype(labels.dtype)
            histogram = jnp.zeros((self.k + 1, c)).at[counts, jnp.arange(c)].add(has_value)
            total = has_value.sum(axis=0)
            prior = (self.s + total) / (2 * self.s + n)
            return prior * (self.s + histogram) / (self.s * (self.k + 1) + total)

        mean, posterior = data.mean(data.x), evidence(1) / (evidence(1) + evidence(0))
        return MLkNNState(mean, data.x - mean, labels, data.mask, posterior), FitInfo()

    def predict(self, state: MLkNNState, x: Array) -> Prediction:
        neighbours = Index.build(state.rows).search(x - state.mean, self.k, mask=state.mask)
        counts = _count_positives(neighbours, state.labels)
        scores = jnp.take_along_axis(state.posterior, counts, axis=0)
        return scores, scores > 0.5

    def tuning_grid(self) -> Grid:
        return {"k": (10, 5, 20, 30)}

    def check(self, n: int, d: int, c: int) -> None:
        if self.k >= n:
            raise InputError(
                f"k={self.k} is too large for {n} rows; k must be below the number of rows"
            )
        check_search(self.search, n, d)

    def neighbour_search(self, sizes: None) -> Search:
        return Search(self.k, self.search)

    def working_bytes(self, n: int, d: int, c: int, sizes: None) -> int:
        return super().working_bytes(n, d, c, sizes) + n * self.k * BYTES_PER_EDGE


def _count_positives(neighbours: Neighbours, y: Array) -> Array:
    indices = neighbours.indices
    return neighbour_sum(Graph(indices, jnp.ones(indices.shape)), y).astype(int)
