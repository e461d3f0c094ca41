"""ML-kNN (Zhang and Zhou 2007)."""

import dataclasses

import jax.numpy as jnp
from jax import Array

from mlgcn.errors import InputError
from mlgcn.graph.adjacency import neighbour_sum
from mlgcn.graph.affinity import BYTES_PER_EDGE, Graph
from mlgcn.graph.neighbours import Neighbours, nearest
from mlgcn.methods.base import Prediction, State
from mlgcn.methods.searching import SearchingMethod
from mlgcn.settings import setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class MLkNN(SearchingMethod):
    """Bayes' rule on how many of a row's k nearest training rows carry each label."""

    k: int = setting(10, "Neighbours, fewer than the training rows.", at_least=1)
    s: float = setting(1.0, "Laplace smoothing.", above=0)

    def check(self, n: int, d: int, c: int) -> None:
        if self.k >= n:
            raise InputError(
                f"k={self.k} is too large for {n} rows; k must be below the number of rows"
            )
        super().check(n, d, c)

    def working_bytes(self, n: int, d: int, c: int) -> int:
        return super().working_bytes(n, d, c) + n * self.k * BYTES_PER_EDGE

    def neighbour_count(self) -> int:
        return self.k

    def fit_with_neighbours(self, key: Array, x: Array, y: Array, neighbours: Neighbours) -> State:
        n, c = y.shape
        mean, counts = x.mean(axis=0), _count_positives(neighbours, y)

        def evidence(has_value: Array) -> Array:
            """P(value) P(count | value), for each count and label [k + 1, c]."""
            histogram = jnp.zeros((self.k + 1, c)).at[counts, jnp.arange(c)].add(has_value)
            total = has_value.sum(axis=0)
            prior = (self.s + total) / (2 * self.s + n)
            return prior * (self.s + histogram) / (self.s * (self.k + 1) + total)

        relevant, irrelevant = evidence(y), evidence(1 - y)
        return {
            "mean": mean,
            "rows": x - mean,
            "labels": y,
            "posterior": relevant / (relevant + irrelevant),
        }

    def predict(self, state: State, x: Array) -> Prediction:
        counts = _count_positives(
            nearest(state["rows"], x - state["mean"], self.k), state["labels"]
        )
        scores = jnp.take_along_axis(state["posterior"], counts, axis=0)
        return scores, scores > 0.5


def _count_positives(neighbours: Neighbours, y: Array) -> Array:
    indices = neighbours.indices
    return neighbour_sum(Graph(indices, jnp.ones(indices.shape)), y).astype(int)
