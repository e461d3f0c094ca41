"""The chapter's method (Ye and Wang 2021): a two-layer GCN on Eq. 1's learned graph."""

import dataclasses
import functools
from typing import Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from mlgcn.errors import InputError
from mlgcn.graph.adjacency import propagate, propagate_to_new, renormalise
from mlgcn.graph.affinity import (
    BYTES_PER_EDGE,
    Graph,
    candidate_count,
    check_graph_size,
    connect,
    support_width,
    weigh,
)
from mlgcn.graph.neighbours import Neighbours
from mlgcn.graph.search import require_exact
from mlgcn.methods.base import GraphMethod, Prediction, State
from mlgcn.methods.mlp import NetworkMethod
from mlgcn.methods.searching import SearchingMethod
from mlgcn.settings import setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class GCN(SearchingMethod, NetworkMethod, GraphMethod):
    """Eq. 5, sigmoid(A sigmoid(A X W0) W1), trained on Eq. 6's squared error."""

    k: int = setting(10, "Neighbours per row, at most the number of rows less 2.", at_least=1)
    beta: float | None = setting(
        None, "One beta for all rows in Eq. 1, instead of k.", float, above=0
    )
    symmetric: bool = setting(False, "Use (S + S^T) / 2 in the place of S.")

    transductive = True
    memory_advice = "use fewer rows or features, or a lower hidden, k or beta"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.beta is not None and self.k != GCN.k:
            raise InputError("give k or beta, not both")
        require_exact(self.search, self.beta)

    def neighbour_count(self) -> int:
        return candidate_count(self._width(), self.beta)

    def fit_with_neighbours(self, key: Array, x: Array, y: Array, neighbours: Neighbours) -> State:
        adjacency = renormalise(weigh(neighbours, self.beta), self.symmetric)
        mean, offset = x.mean(axis=0), self.input_offset(x, y)
        inputs = propagate(adjacency, x - offset)
        state = self.fit_network(key, inputs, y, mix=functools.partial(propagate, adjacency))
        messages = self.apply_network(state["params"], inputs)
        return state | {
            "mean": mean,
            "rows": x - mean,
            "offset": offset,
            "degrees": adjacency.degrees,
            "messages": messages,
            "logits": propagate(adjacency, messages),
        }

    def predict(self, state: State, x: Array) -> Prediction:
        join = functools.partial(propagate_to_new, self.neighbours(state, x), state["degrees"])
        # The rows are stored less their mean. Shifting the sums spares a copy of them all.
        shift = join(jnp.ones((len(state["rows"]), 1)), jnp.zeros((len(x), 1)))
        inputs = join(state["rows"], x - state["offset"]) + shift * (
            state["mean"] - state["offset"]
        )
        return self.decide(
            state, join(state["messages"], self.apply_network(state["params"], inputs))
        )

    def predict_fitted(self, state: State) -> Prediction:
        return self.decide(state, state["logits"])

    def neighbours(self, state: State, x: Array) -> Graph:
        return connect(state["rows"], x - state["mean"], self._width(), self.beta)

    def check(self, n: int, d: int, c: int) -> None:
        check_graph_size(n, self.k, self.beta)
        super().check(n, d, c)

    def working_bytes(self, n: int, d: int, c: int) -> int:
        width = self.k if self.beta is None else self.capacity
        return super().working_bytes(n, d, c) + n * width * (BYTES_PER_EDGE + c)

    def settle(self, x: np.ndarray, y: np.ndarray) -> Self:
        if self.beta is None:
            return self
        rows = jnp.asarray(x - x.mean(axis=0))
        return self.with_capacity(support_width(rows, rows, self.beta, jnp.arange(len(x))))

    def settle_queries(self, state: State, x: np.ndarray) -> Self:
        if self.beta is None:
            return self
        needed = support_width(state["rows"], x - state["mean"], self.beta)
        # Rounded up to a power of two, so that most batches share one compiled program.
        return self.with_capacity(min(1 << (needed - 1).bit_length(), len(state["rows"])))

    def _width(self) -> int:
        if self.beta is not None and not self.capacity:
            raise ValueError(
                "with beta, call settle() before fit and settle_queries() before predict"
            )
        return self.k if self.beta is None else self.capacity


@dataclasses.dataclass(frozen=True, kw_only=True)
class InductiveGCN(GCN):
    """The GCN, kept from seeing the runner's test rows until it has been trained."""

    transductive = False
