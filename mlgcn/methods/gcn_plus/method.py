"""`gcn_plus`: a GCN, labels passed along Eq. 1's graph and ridge regressions, weighed by a gate."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from mlgcn.errors import InputError, notify
from mlgcn.graph.affinity import check_graph_size
from mlgcn.graph.leaves import MOST_NEIGHBOURS
from mlgcn.graph.search import SEARCHES, exact_is_slow
from mlgcn.graph.sparse import Graph
from mlgcn.methods.contract import FitInfo, Grid, Method, Prediction, TrainingSet, Traits
from mlgcn.methods.gcn_plus import evidence, first_design, fitting, gate, margins, memory
from mlgcn.methods.gcn_plus.needs import Sizes, find_sizes
from mlgcn.methods.gcn_plus.parts import Parts
from mlgcn.methods.gcn_plus.state import State
from mlgcn.methods.gcn_plus.survey import survey
from mlgcn.methods.state import from_arrays, to_arrays
from mlgcn.numerics.blocks import map_blocks
from mlgcn.numerics.matrices import Matrix, take_rows
from mlgcn.runtime.compilation import Effort, timed_call
from mlgcn.settings import setting

_WIDEST = 100
_EXPLAINED_NEIGHBOURS = 10
# The squared distance on the sphere.
_AT_RIGHT_ANGLES = 2


@dataclasses.dataclass(frozen=True, kw_only=True)
class GCNPlus(Method):
    """A GCN, neighbours' labels and ridge regressions, mixed by a gate trained out of fold.

    The switches exist for the ablation; each one that is turned off removes one part.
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
    ranks: bool = setting(True, "Code narrow rows by their features' ranks.")
    metric: bool = setting(True, "Learn a weight for each feature.")
    denoising: bool = setting(True, "Estimate each row's noise, and remove it on the sphere.")
    gating: bool = setting(True, "Let the weights of the evidence differ from row to row.")
    steps: int = setting(150, "Adam steps that train the gate.", at_least=1, below=2**24)
    linear: bool = setting(True, "Use the linear model.")
    network: bool = setting(True, "Use the graph convolutional network.")
    search: str = setting(
        "exact", "How neighbours are found among many dense rows.", choices=SEARCHES
    )

    state_type = State
    revision = 4
    traits = Traits(
        partial_labels=True,
        explains=True,
        padding=True,
        row_cost=5,
        groups=True,
        leaves_out=True,
        sparse=True,
        searches=True,
        quick_compile=True,
    )

    @property
    def parts(self) -> Parts:
        """What the settings turn on."""
        names = ("linear",) if self.linear else ()
        names += ("learned", "sharp", "smooth") if self.kernels else ()  # type: ignore[assignment]
        return Parts(
            kernels=names,
            widest=self.k or _WIDEST,
            graph=self.graph,
            network=self.network,
            ranks=self.ranks,
            metric=self.metric and bool(names),
            denoising=self.denoising,
            gating=self.gating,
            approximate=self.search == "approximate",
        )

    def fit(self, key: Array, data: TrainingSet) -> tuple[State, FitInfo]:
        with jax.default_matmul_precision("highest"):
            return fitting.fit(key, data, self.parts, self.blur, self.steps)

    def predict(self, state: Any, x: Array) -> Prediction:
        if isinstance(state, first_design.State):
            return _decided(first_design.logits(state, self.parts, x))
        return _decided(self._logits(state, x))

    def predict_fitted(self, state: State) -> Prediction:
        def left_out(numbers: Array) -> Array:
            return self._logits(state, take_rows(state.x, numbers, distinct=True), numbers)

        n = len(state.mask)
        return _decided(map_blocks(left_out, n, row_elements=state.anchors.size))

    def explain(self, state: Any, x: Array) -> Graph:
        k = min(_EXPLAINED_NEIGHBOURS, self.parts.widest)
        if isinstance(state, first_design.State):
            return first_design.explain(state, self.parts, x, k)
        voters = evidence.locate(state, self.parts, x).voters
        graph = evidence.graph_at(voters, k)
        # A sparse row may share nothing with any training row, and then they all tie.
        is_alone = voters.distances[:, :1] >= _AT_RIGHT_ANGLES
        return graph._replace(weights=jnp.where(is_alone, 0, graph.weights))

    def check(self, n: int, d: int, c: int) -> None:
        check_graph_size(n, self.k or 1, None)
        if not self.parts.sources:
            raise InputError("graph, kernels, linear and network cannot all be off")
        if self.parts.approximate and self.parts.widest > MOST_NEIGHBOURS:
            raise InputError(f"with search=approximate, k must be at most {MOST_NEIGHBOURS}")
        if not self.parts.approximate and exact_is_slow(n, d):
            notify(
                "gcn_plus compares each new row with every training row, which is slow at this "
                "size; for dense features, the setting search=approximate is faster"
            )

    def tuning_grid(self) -> Grid:
        return {"blur": (0.16, 0.06, 0.0)}

    def find_sizes(self, data: TrainingSet) -> Sizes:
        return find_sizes(data)

    def working_bytes(self, n: int, d: int, c: int, sizes: Sizes | None) -> int:
        return super().working_bytes(n, d, c, sizes) + memory.dense_bytes(self.parts, n, d, c)

    def sparse_working_bytes(self, n: int, d: int, c: int, values: int, sizes: Sizes | None) -> int:
        held = super().sparse_working_bytes(n, d, c, values, sizes)
        for_text = memory.margins_bytes(n, d, c) if sizes and sizes.text and self.linear else 0
        return held + for_text + memory.sparse_bytes(self.parts, n, d, c)

    def state_to_arrays(self, state: Any) -> dict[str, np.ndarray]:
        if isinstance(state, first_design.State):
            return to_arrays(state, first_design.State)
        saved = state.margins and state.margins._replace(planes=None)
        return to_arrays(state._replace(survey=None, margins=saved), State)

    def state_from_arrays(self, arrays: Mapping[str, np.ndarray], d: int) -> Any:
        if first_design.wrote(arrays):
            return from_arrays(arrays, first_design.State, d)
        state = from_arrays(arrays, State, d)
        rows, effort = (state.x, state.mask, state.coding), Effort.QUICK.for_rows(state.x, state.y)
        found, _ = timed_call(survey, *rows, effort=effort, parts=self.parts)
        state = state._replace(survey=found)
        if state.margins is None:
            return state
        machines, placed = state.margins, (found.sphere, state.mask)
        if machines.left_out is None:
            machines, _ = timed_call(margins.from_revision_3, machines, *placed, state.folds)
        machines, _ = timed_call(margins.with_planes, machines, *placed, effort=effort)
        return state._replace(margins=machines)

    def _logits(self, state: State, x: Matrix, sources: Array | None = None) -> Array:
        assert state.gate is not None
        with jax.default_matmul_precision("highest"):
            found = evidence.read(state, state.used(self.parts), x, sources)
            if sources is None:
                return gate.logits(state.gate, found)
            return gate.left_out_logits(state.gate, found, state.folds[sources])


def _decided(logits: Array) -> Prediction:
    scores = jax.nn.sigmoid(logits)
    return scores, scores > 0.5
