"""`gcn_plus` as a method: its settings, and the calls that the engine makes."""

import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import msgspec
import numpy as np
from jax import Array

from mlgcn.errors import InputError, notify
from mlgcn.features.transformer import Views
from mlgcn.graph.affinity import check_graph_size
from mlgcn.graph.leaves import MOST_NEIGHBOURS
from mlgcn.graph.search import SEARCHES, exact_is_slow
from mlgcn.graph.sparse import Graph
from mlgcn.methods.contract import FitInfo, Grid, Prediction, TrainingSet, Traits
from mlgcn.methods.gcn_plus import fitting
from mlgcn.methods.gcn_plus.codes import unit_rows
from mlgcn.methods.gcn_plus.conversion import text_ensemble
from mlgcn.methods.gcn_plus.description import description
from mlgcn.methods.gcn_plus.fitting import State
from mlgcn.methods.gcn_plus.folds import FOLDS, MOST_SUPPORT_ROWS, outside_a_fold
from mlgcn.methods.gcn_plus.plan import (
    Plan,
    Summary,
    choose_plan,
    count_labelled,
    largest_group,
    working_bytes,
)
from mlgcn.methods.gcn_plus.rows import AT_RIGHT_ANGLES, graph_of, locate
from mlgcn.methods.graph_settings import EitherGraph
from mlgcn.methods.state import from_arrays, to_arrays
from mlgcn.numerics.blocks import map_blocks
from mlgcn.numerics.matrices import take_rows
from mlgcn.portable.scorers import TextEnsemble
from mlgcn.runtime.compilation import Effort, call
from mlgcn.runtime.padding import next_power_of_two
from mlgcn.settings import setting

_WIDEST = 100
# Data sets whose groups are all this small share a compiled program.
_LEAST_GROUP_ROOM = 32
EXPLAINED_NEIGHBOURS = 10


class Sizes(NamedTuple):
    """The array sizes of a fit.

    Attributes:
        labelled: The labelled rows, with any padding.
        text: 1 if the rows have text. It is only used to estimate memory.
        largest_group: At least the labelled rows of any one group, or 0 if none has several.
    """

    labelled: int
    text: int = 0
    largest_group: int = 0


@dataclasses.dataclass(frozen=True, kw_only=True)
class GCNPlus(EitherGraph):
    """A GCN, neighbours' labels and ridge regressions, mixed by a gate trained out of fold.

    The switches exist for the ablation; each one that is turned off removes one part. Rows with
    text always get linear SVMs, and neither the graph nor the kernels. A given graph adds sources.
    """

    k: int | None = setting(
        None,
        "Neighbours in the widest graph; by default 100, or all that there are.",
        int,
        at_least=1,
    )
    blur: float = setting(
        0.16, "The strongest noise on the rows that train the gate.", at_least=0, below=10
    )
    graph: bool = setting(True, "Use the neighbours' labels, features and distances.")
    kernels: bool = setting(True, "Use the kernel ridge fits.")
    ranks: bool = setting(
        True, "Try coding numbers as measurements, by ranks, and not only as counts."
    )
    metric: bool = setting(True, "Learn a weight for each feature.")
    denoising: bool = setting(True, "Estimate each row's noise, and remove it on the sphere.")
    gating: bool = setting(True, "Let the sources' weights differ from row to row.")
    steps: int = setting(150, "Adam steps that train the gate.", at_least=1, below=2**24)
    linear: bool = setting(True, "Use the linear model.")
    network: bool = setting(True, "Use the graph convolutional network.")
    search: str = setting(
        "exact", "How neighbours are found among many dense rows.", choices=SEARCHES
    )

    state_type = State
    revision = 5

    @property
    def traits(self) -> Traits:
        return Traits(
            partial_labels=True,
            edges=bool(self.use_edges),
            explains=not self.use_edges,
            padding=True,
            row_cost=5,
            groups=True,
            leaves_out=True,
            sparse=True,
            long_tails=self.ranks,
            searches=True,
            quick_compile=True,
            traced_precompute=False,
        )

    @property
    def widest(self) -> int:
        """The k of the widest graph."""
        return self.k or _WIDEST

    def choose_plan(self, data: TrainingSet) -> Plan:
        return choose_plan(self, Summary.of(data))

    def find_sizes(self, data: TrainingSet) -> Sizes:
        labelled, has_unlabelled = count_labelled(data)
        capacity = next_power_of_two(labelled) if has_unlabelled else len(data.mask)
        largest = largest_group(data)
        room = next_power_of_two(max(largest, _LEAST_GROUP_ROOM)) if largest > 1 else 0
        return Sizes(capacity, int(data.views is not None), room)

    def precompute(self, data: TrainingSet) -> tuple[State, FitInfo] | None:
        """With text, does the whole fit, as its SVMs cannot be compiled. `fit` then returns it."""
        if data.plan is None or data.plan.needs_rows:
            return None
        assert data.key is not None
        return fitting.fit_with_text(data.key, data, self.steps)

    # Its solves and distances need full precision in a user's own `jit` too.
    @jax.default_matmul_precision("highest")
    def fit(self, key: Array, data: TrainingSet) -> tuple[State, FitInfo]:
        if data.plan is None or not (data.plan.needs_rows or data.precomputed):
            raise InputError(
                "a method that wraps gcn_plus must pass on its traits, choose_plan and precompute"
            )
        return data.precomputed or fitting.fit(key, data, self.blur, self.steps)

    @jax.default_matmul_precision("highest")
    def predict(self, state: State, x: Array) -> Prediction:
        return decide(fitting.logits(state, x))

    @jax.default_matmul_precision("highest")
    def predict_fitted(self, state: State) -> Prediction:
        if state.out_of_fold is not None:
            return decide(state.out_of_fold)

        def out_of_fold(numbers: Array) -> Array:
            x = take_rows(state.rows.x, numbers, distinct=True)
            return fitting.logits(state, x, numbers, fitting.of_nodes(state.by_edges, numbers))

        return decide(map_blocks(out_of_fold, len(state.rows.mask), _support_rows(state)))

    @jax.default_matmul_precision("highest")
    def predict_nodes(self, state: State, data: TrainingSet, nodes: Array) -> Prediction:
        assert state.plan.edges is not None
        assert state.edges is not None
        assert data.edges is not None
        sphere = unit_rows(state.rows.placed.coder.encode(data.x))
        by_edges = state.plan.edges.estimate(state.edges, data.edges, sphere)

        def of_block(numbers: Array) -> Array:
            block = jnp.take(nodes, numbers, mode="fill", fill_value=len(data.mask))
            x = take_rows(data.x, block, distinct=True)
            return fitting.logits(state, x, None, fitting.of_nodes(by_edges, block))

        return decide(map_blocks(of_block, len(nodes), _support_rows(state)))

    @jax.default_matmul_precision("highest")
    def explain(self, state: State, x: Array) -> Graph:
        k = min(EXPLAINED_NEIGHBOURS, self.widest)
        neighbours = state.rows.search(locate(state.rows, x).sphere, k)
        graph = graph_of(neighbours, k)
        # A sparse row may share nothing with any training row, and then they all tie.
        is_alone = neighbours.distances[:, :1] >= AT_RIGHT_ANGLES
        return graph._replace(weights=jnp.where(is_alone, 0, graph.weights))

    def check(self, n: int, d: int, c: int) -> None:
        check_graph_size(n, self.k or 1, None)
        if not (self.graph or self.kernels or self.linear or self.network):
            raise InputError("graph, kernels, linear and network cannot all be off")
        if self.search == "approximate" and self.widest > MOST_NEIGHBOURS:
            raise InputError(f"with search=approximate, k must be at most {MOST_NEIGHBOURS}")
        if self.search == "exact" and exact_is_slow(n, d):
            notify(
                "gcn_plus compares each new row with every training row, which is slow at this "
                "size; for dense features, the setting search=approximate is faster"
            )

    def tuning_grid(self) -> Grid:
        return {"blur": (0.16, 0.06, 0.0)}

    def working_bytes(self, n: int, d: int, c: int, sizes: Sizes | None) -> int:
        data = Summary(n, d, c, labelled=n)
        return super().working_bytes(n, d, c, sizes) + working_bytes(choose_plan(self, data), data)

    def sparse_working_bytes(self, n: int, d: int, c: int, values: int, sizes: Sizes | None) -> int:
        views = Views(0, 0) if sizes and sizes.text else None
        data = Summary(n, d, c, labelled=n, is_sparse=True, views=views)
        held = super().sparse_working_bytes(n, d, c, values, sizes)
        return held + working_bytes(choose_plan(self, data), data)

    def describe(self, state: State) -> str:
        return description(state)

    def to_numpy(self, state: State, d: int) -> TextEnsemble | None:
        return None if state.plan.needs_rows or state.plan.edges else text_ensemble(state, d)

    def training_rows(self, state: State) -> Array | None:
        return state.rows.x

    def state_to_arrays(self, state: State) -> dict[str, np.ndarray]:
        arrays = to_arrays(fitting.to_save(state)._replace(plan=None), State)  # type: ignore[arg-type]
        return arrays | {"plan": np.array(msgspec.json.encode(state.plan))}

    def state_from_arrays(self, arrays: Mapping[str, np.ndarray], d: int) -> State:
        plan = msgspec.json.decode(arrays["plan"].item(), type=Plan)
        state = from_arrays({name: arrays[name] for name in arrays if name != "plan"}, State, d)
        return call(fitting.restore, state._replace(plan=plan), effort=Effort.QUICK)


def _support_rows(state: State) -> int:
    return FOLDS * min(outside_a_fold(len(state.rows.mask)), MOST_SUPPORT_ROWS)


def decide(logits: Array) -> Prediction:
    """Returns the probabilities, and the labels above one half."""
    scores = jax.nn.sigmoid(logits)
    return scores, scores > 0.5
