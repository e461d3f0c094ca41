"""What `sage` and `gat` share: two layers of message passing, on Eq. 1's graph or a given one."""

import abc
import dataclasses
from typing import Any, NamedTuple

import flax.linen as nn
import jax
from jax import Array

from mlgcn.data.edges import Edges
from mlgcn.graph.affinity import (
    DEFAULT_K,
    affinity_from,
    query_graph,
    without_padding,
)
from mlgcn.graph.sparse import BYTES_PER_EDGE, Graph
from mlgcn.methods import network
from mlgcn.methods.contract import FitInfo, Grid, Prediction, TrainingSet, Traits
from mlgcn.methods.graph_settings import EdgesOrNeighbours
from mlgcn.methods.state import PerRow, RowMask
from mlgcn.nn.gcn import dropout
from mlgcn.nn.losses import cross_entropy
from mlgcn.nn.training import Params
from mlgcn.settings import setting


class FittedRows(NamedTuple):
    """What a new row needs in order to join Eq. 1's graph, which then does not change.

    Attributes:
        inputs: The centred features [n, d].
        hidden: The first layer's output [n, h].
        logits: The second layer's [n, c].
        mask: False for padding [n].
    """

    inputs: PerRow
    hidden: PerRow
    logits: PerRow
    mask: RowMask


class State(NamedTuple):
    """Both layers' `params`, the features' `mean` [d], and on Eq. 1's graph its `rows`."""

    params: Params
    mean: Array
    rows: FittedRows | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class MessagePassing(EdgesOrNeighbours):
    """Two layers with dropout between them, trained on the cross-entropy."""

    hidden: int = setting(128, "Hidden units.", at_least=1)
    dropout: float = network.dropout_setting(0.5)
    epochs: int = network.epochs_setting(200)
    patience: int = network.patience_setting(0)
    learning_rate: float = setting(0.01, "Adam's step size.", above=0)
    weight_decay: float = setting(0.0, "L2 penalty on the parameters.", at_least=0)

    state_type = State

    @abc.abstractmethod
    def layers(self, c: int) -> tuple[nn.Module, nn.Module]:
        """Returns the hidden layer, with its activation, and the output layer for c labels.

        Each takes a graph [m, n], its n senders and its m receivers, and gives m new rows.
        """

    @property
    def traits(self) -> Traits:
        return Traits(
            partial_labels=True,
            transductive=True,
            edges=bool(self.use_edges),
            explains=not self.use_edges,
            groups=self.patience > 0,
            padding=True,
            row_cost=3,
            searches=True,
            memory_advice="use fewer rows, features or edges, or a lower hidden",
            solver_advice=network.DIVERGENCE_ADVICE,
        )

    def fit(self, key: Array, data: TrainingSet) -> tuple[State, FitInfo]:
        first_key, second_key, training_key = jax.random.split(key, 3)
        graph, mean, c = self._graph(data), data.mean(data.x), data.y.shape[1]
        (first, second), x = self.layers(c), data.x - mean
        hidden, of_first = first.init_with_output(first_key, graph, x, x)
        start = {"hidden": of_first, "output": second.init(second_key, graph, hidden, hidden)}

        def logits(params: Params, dropout_key: Array | None) -> Array:
            return self._forward(params, graph, x, c, dropout_key)[1]

        params, info = network.train_on_labels(
            training_key, logits, start, data, cross_entropy, self
        )
        if self.use_edges:
            return State(params, mean), info
        return State(
            params, mean, FittedRows(x, *self._forward(params, graph, x, c), data.mask)
        ), info

    def predict_nodes(self, state: State, data: TrainingSet, nodes: Array) -> Prediction:
        x, c = data.x - state.mean, data.y.shape[1]
        return _decide(self._forward(state.params, self._graph(data), x, c)[1][nodes])

    def predict(self, state: State, x: Array) -> Prediction:
        rows = state.rows
        assert rows is not None
        links, (first, second) = self.explain(state, x), self.layers(rows.logits.shape[1])
        hidden = first.apply(state.params["hidden"], links, rows.inputs, x - state.mean)
        return _decide(second.apply(state.params["output"], links, rows.hidden, hidden))

    def predict_fitted(self, state: State) -> Prediction:
        assert state.rows is not None
        return _decide(state.rows.logits)

    def explain(self, state: State, x: Array) -> Graph:
        assert state.rows is not None
        rows = state.rows
        return query_graph(rows.inputs, x - state.mean, None, mask=rows.mask, width=self.k)

    def training_rows(self, state: State) -> Array | None:
        return state.rows and state.rows.inputs + state.mean

    def tuning_grid(self) -> Grid:
        widths = {} if self.use_edges else {"k": (DEFAULT_K, 20)}
        return {**widths, "learning_rate": (0.01, 0.003, 0.03), "weight_decay": (0.0, 3e-5)}

    def working_bytes(self, n: int, d: int, c: int, sizes: object) -> int:
        learned = 0 if self.use_edges else n * self.k * (BYTES_PER_EDGE + c)
        own = 2 * network.network_bytes(n, d, c, self.hidden) + learned
        return super().working_bytes(n, d, c, sizes) + own

    def _graph(self, data: TrainingSet) -> Graph | Edges:
        if data.edges is not None:
            return data.edges
        assert data.neighbours is not None
        return without_padding(affinity_from(data.neighbours, k=self.k), data.mask)

    def _forward(
        self, params: Params, graph: Graph | Edges, x: Array, c: int, key: Array | None = None
    ) -> tuple[Any, Any]:
        """Returns the hidden units [n, h] and the logits [n, c]. A `key` turns dropout on."""
        first, second = self.layers(c)
        hidden: Any = first.apply(params["hidden"], graph, x, x)
        hidden = dropout(key, hidden, self.dropout)
        return hidden, second.apply(params["output"], graph, hidden, hidden)


def _decide(logits: Any) -> Prediction:
    return network.decide(jax.nn.sigmoid(logits), None)
