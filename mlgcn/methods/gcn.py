"""The chapter's method (Ye and Wang 2021): a two-layer GCN on Eq. 1's graph, or a given one."""

import dataclasses
import functools
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from mlgcn.data.edges import Edges
from mlgcn.errors import InputError, notify
from mlgcn.graph.adjacency import propagate, propagate_to_new, renormalise
from mlgcn.graph.affinity import (
    DEFAULT_K,
    affinity_from,
    candidate_count,
    check_graph_size,
    query_graph,
    support_width,
    without_padding,
)
from mlgcn.graph.search import Search, check_search, require_exact
from mlgcn.graph.sparse import BYTES_PER_EDGE, Graph
from mlgcn.methods import network
from mlgcn.methods.contract import FitInfo, Grid, Prediction, TrainingSet, Traits
from mlgcn.methods.graph_settings import EitherGraph, k_setting, search_setting
from mlgcn.methods.mlp import MLPState
from mlgcn.methods.state import PerRow, RowMask
from mlgcn.nn.gcn import GCN as Network
from mlgcn.nn.gcn import Propagated, precompute
from mlgcn.nn.losses import LOSSES
from mlgcn.nn.training import Params
from mlgcn.runtime.compilation import call
from mlgcn.runtime.padding import chunks_of, join_chunks, next_power_of_two
from mlgcn.settings import setting

# On a given graph, the chapter's sigmoids and squared error learn little. So tuning takes the ReLU,
# dropout and cross-entropy of Kipf and Welling (2017), with the usual bias.
_GRID_FOR_EDGES: Grid = {
    "activation": ("relu",),
    "loss": ("bce",),
    "bias": (True,),
    "hidden": (128,),
    "dropout": (0.5, 0.1),
    "learning_rate": (0.03, 0.01, 0.1),
}


class GCNState(NamedTuple):
    """A fitted GCN, with what a new row needs in order to join its graph.

    Attributes:
        params: The weights W0 and W1.
        offset: What is subtracted from the features before the first layer [d].
        mean: The mean of all rows [d], on which the neighbour search is centred.
        rows: The rows minus `mean` [n, d].
        mask: False for padding [n].
        degrees: The diagonal of D [n].
        messages: activation(A X W0) W1 [n, c], which a row passes to its neighbours.
        logits: The training rows' logits, A @ messages [n, c].
        threshold: The coefficients of the learned threshold [c + 1], if the loss only ranks.
    """

    params: Params
    offset: Array
    mean: Array
    rows: PerRow
    mask: RowMask
    degrees: PerRow
    messages: PerRow
    logits: PerRow
    threshold: Array | None = None


class Sizes(NamedTuple):
    """The largest number of neighbours that `beta` gives any row."""

    width: int


@dataclasses.dataclass(frozen=True, kw_only=True)
class GCN(EitherGraph, network.NetworkMethod):
    """Eq. 5, sigmoid(A sigmoid(A X W0) W1), trained on Eq. 6's squared error."""

    search: str = search_setting()
    k: int = k_setting()
    beta: float | None = setting(
        None, "One beta for all rows in Eq. 1, instead of k.", float, above=0
    )
    weights: str = setting(
        "learned",
        "Eq. 1's weights, or uniform ones, which make a plain k-NN graph.",
        choices=("learned", "uniform"),
    )
    symmetric: bool = setting(False, "Use (S + S^T) / 2 in the place of S.")
    clusters: int | None = setting(
        None,
        "Learn the graph with its Laplacian embedding, so that it has this many components.",
        int,
        at_least=1,
    )

    state_type = MLPState | GCNState

    def __post_init__(self) -> None:
        super().__post_init__()
        # An estimator passes every setting, so a k equal to the default counts as not given.
        if self.beta is not None and self.k != DEFAULT_K:
            raise InputError("give k or beta, not both")
        if self.beta is not None and self.weights == "uniform":
            raise InputError("beta shapes the learned weights; set k for weights=uniform")
        if self.clusters is not None and (self.beta is not None or self.weights == "uniform"):
            raise InputError("clusters shapes the learned weights of k neighbours; set only k")
        require_exact(self.search, self.beta)

    @property
    def traits(self) -> Traits:
        return Traits(
            partial_labels=True,
            transductive=True,
            edges=bool(self.use_edges),
            explains=not self.use_edges,
            groups=self.patience > 0,
            probabilistic=not LOSSES[self.loss].ranks_only,
            score_range=(0.0, 1.0),
            padding=True,
            # With beta, only the host can find how many neighbours a new row has.
            traced_predict=self.beta is None or bool(self.use_edges),
            traced_precompute=self.clusters is None,
            searches=True,
            memory_advice="use fewer rows or features, or a lower hidden, k or beta",
            solver_advice=network.DIVERGENCE_ADVICE,
            learning_advice=network.LEARNING_ADVICE,
        )

    def precompute(self, data: TrainingSet) -> np.ndarray | None:
        """With `clusters`, returns the graph's weights [n, k], which only the host can find."""
        if self.clusters is None or self.use_edges:
            return None
        assert data.neighbours is not None
        from mlgcn.graph.components import learn_components  # Its solvers are slow to import.

        n = int(np.count_nonzero(data.mask))
        nearest = jax.tree.map(lambda part: np.asarray(part)[:n, : self.k + 1], data.neighbours)
        found = learn_components(nearest, self.clusters)
        if reason := found.shortfall(self.clusters):
            notify(f"gcn: {reason}")
        width = data.neighbours.indices.shape[1] - 1
        return np.pad(found.graph.weights, ((0, len(data.mask) - n), (0, width - self.k)))

    def fit(self, key: Array, data: TrainingSet) -> tuple[GCNState | MLPState, FitInfo]:
        adjacency = renormalise(self._graph(data), self.symmetric)  # Eq. 1, and Eq. 2 to 4
        net, loss = self.network(data.y.shape[1]), LOSSES[self.loss]  # Eq. 5 and 6

        offset, mean = network.input_offset(data, self.center), data.mean(data.x)
        inputs = precompute(adjacency, data.x - offset)
        params, info = network.train_network(key, net, adjacency, inputs, data, loss, self)

        messages = _messages(net, params, inputs)
        logits = propagate(adjacency, messages) + params["output"].get("bias", 0)
        threshold = network.threshold_for(loss, jax.nn.sigmoid(logits), data.y)
        if self.use_edges:
            return MLPState(offset, params, threshold), info
        rows, degrees = data.x - mean, adjacency.degrees
        state = GCNState(
            params, offset, mean, rows, data.mask, degrees, messages, logits, threshold
        )
        return state, info

    def predict_nodes(self, state: MLPState, data: TrainingSet, nodes: Array) -> Prediction:
        adjacency = renormalise(self._graph(data), self.symmetric)
        inputs, net = precompute(adjacency, data.x - state.offset), self.network(data.y.shape[1])
        logits = network.logits_of(net, state.params, adjacency, inputs)
        return _decide(logits[nodes], state.threshold)

    def predict(self, state: GCNState, x: Array) -> Prediction:
        if self.beta is None:
            return _join_graph(self, state, x, self.explain(state, x))
        chunks = chunks_of(np.asarray(x))
        results = (call(_join_graph, self, state, b, self._links(state, b)) for b in chunks)
        scores, labels = jax.device_put(join_chunks(results, len(x)))
        return scores, labels

    def predict_fitted(self, state: GCNState) -> Prediction:
        return _decide(state.logits, state.threshold)

    def explain(self, state: GCNState, x: Array) -> Graph:
        if self.beta is None:
            queries = x - state.mean
            return self._weighted(
                query_graph(state.rows, queries, None, None, state.mask, width=self.k)
            )
        links = (self._links(state, chunk) for chunk in chunks_of(np.asarray(x)))
        return Graph(*jax.device_put(join_chunks(links, len(x))))

    def training_rows(self, state: GCNState) -> Array:
        return state.rows + state.mean

    def check(self, n: int, d: int, c: int) -> None:
        super().check(n, d, c)
        if self.use_edges and (self.beta, self.clusters, self.weights) != (None, None, "learned"):
            raise InputError(
                "beta, clusters and weights shape the learned graph; give use_edges=false with them"
            )
        if not self.use_edges:
            check_graph_size(n, self.k, self.beta)
            check_search(self.search, n, d)

    def tuning_grid(self) -> Grid:
        if self.use_edges:
            return _GRID_FOR_EDGES
        widths = {"k": (DEFAULT_K, 5, 20)} if self.beta is None else {}
        return {**widths, **super().tuning_grid()}

    def find_sizes(self, data: TrainingSet) -> Sizes | None:
        if self.beta is None:
            return None
        x, mask, n = np.asarray(data.x), np.asarray(data.mask), len(data.x)
        # The first row is queried in place of each padding row, so padding cannot widen the graph.
        queries = np.where(mask, np.arange(n), 0)
        rows = x - x[mask].mean(axis=0)
        needed = support_width(rows, rows[queries], self.beta, queries, mask)
        return Sizes(min(next_power_of_two(needed), n - 1))

    def neighbour_search(self, sizes: Sizes | None) -> Search | None:
        if self.use_edges:
            return None
        return Search(candidate_count(sizes.width if sizes else self.k, self.beta), self.search)

    def working_bytes(self, n: int, d: int, c: int, sizes: Sizes | None) -> int:
        edges = n * search.count if (search := self.neighbour_search(sizes)) else 0
        own = network.network_bytes(n, d, c, self.hidden) + edges * (BYTES_PER_EDGE + c)
        return super().working_bytes(n, d, c, sizes) + own

    def _graph(self, data: TrainingSet) -> Graph | Edges:
        if data.edges is not None:
            return data.edges
        assert data.neighbours is not None
        graph = self._weighted(affinity_from(data.neighbours, self.beta, self.k))
        if self.clusters is not None:
            graph = graph._replace(weights=data.precomputed)
        return without_padding(graph, data.mask)

    def _weighted(self, learned: Graph) -> Graph:
        if self.weights == "learned":
            return learned
        is_neighbour = jnp.arange(learned.weights.shape[1]) < self.k
        return Graph(
            learned.indices, jnp.broadcast_to(is_neighbour / self.k, learned.weights.shape)
        )

    def _links(self, state: GCNState, x: np.ndarray) -> Graph:
        """Returns new rows' weights for `beta`. The width is rounded up, to share programs."""
        assert self.beta is not None
        queries = x - np.asarray(state.mean)
        needed = support_width(state.rows, queries, self.beta, mask=state.mask)
        width = min(next_power_of_two(needed), int(np.asarray(state.mask).sum()))
        return call(query_graph, state.rows, queries, self.beta, None, state.mask, width=width)


@dataclasses.dataclass(frozen=True, kw_only=True)
class InductiveGCN(GCN):
    """The GCN, trained on a graph that leaves out the runner's test rows."""

    @property
    def traits(self) -> Traits:
        return dataclasses.replace(super().traits, transductive=False)

    def with_edges(self) -> Self:
        return self  # A given graph would hold the test rows.


def _join_graph(method: GCN, state: GCNState, x: Array, links: Graph) -> Prediction:
    """Eq. 5 for new rows [m, d] with these `links` to the fitted rows, which do not change."""
    join = functools.partial(propagate_to_new, links, state.degrees)
    # The network's inputs are state.rows + shift. Propagating the two terms separately avoids
    # copying all the rows.
    shift = state.mean - state.offset
    link_totals = join(jnp.ones((len(state.rows), 1)), jnp.zeros((len(x), 1)))
    inputs = Propagated(join(state.rows, x - state.offset) + link_totals * shift)
    net = method.network(network.label_count(state.params))
    logits = join(state.messages, _messages(net, state.params, inputs))
    return _decide(logits + state.params["output"].get("bias", 0), state.threshold)


def _messages(net: Network, params: Params, inputs: Propagated) -> Array:
    """Returns what each row passes to its neighbours. A bias is added only after that."""
    return network.logits_of(net, params, None, inputs) - params["output"].get("bias", 0)


def _decide(logits: Array, threshold: Array | None) -> Prediction:
    return network.decide(jax.nn.sigmoid(logits), threshold)
