"""`gcn_plus`: labels passed along Eq. 1's graph in three views of a row, weighed by a gate."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.errors import InputError, notify
from mlgcn.graph.affinity import check_graph_size
from mlgcn.graph.neighbours import Neighbours, nearest
from mlgcn.graph.search import exact_is_slow
from mlgcn.graph.sparse import Graph
from mlgcn.methods.contract import FitInfo, Grid, Method, Prediction, TrainingSet, Traits
from mlgcn.methods.gcn_plus import evidence, sampling, views
from mlgcn.methods.gcn_plus.denoising import Histograms, denoise, fit_histograms
from mlgcn.methods.gcn_plus.evidence import LeftOut
from mlgcn.methods.gcn_plus.gate import Gate, GateInputs, train_gate
from mlgcn.methods.gcn_plus.views import RankTable, View
from mlgcn.methods.state import PerRow, RowMask
from mlgcn.nn.training import Params
from mlgcn.settings import setting
from mlgcn.validation import labelled_rows

_WIDEST = 100
# Each graph's k, as a share of the widest's.
_SCALES = (0.03, 0.1, 0.3, 1)
# A kernel fit starts with the weight of this many graphs.
_KERNEL_SHARE = 3.0
_EXPLAINED_NEIGHBOURS = 10
# The gate reads a row's noise level twice: in units of this, and as how clean the row is, which
# falls off on the second scale.
_NOISE_UNIT, _CLEAN_SCALE = 0.05, 0.02
# It reads the logarithm of a squared distance, kept within these.
_NEAREST, _FARTHEST = 0.01, 4


class GCNPlusState(NamedTuple):
    """A fitted `gcn_plus`. Its last three fields are filled in as fitting goes on.

    Attributes:
        frequencies: Each label's, smoothed [c].
        residuals: The labels less their frequencies [n, c], and zero where unknown.
        known: Which labels are known [n, c].
        mask: False for padding [n].
        feature_weights: The learned view's [d].
        histograms: For denoising.
        rank_table: For the ranked view.
        groups: The rows of each kernel fit [g, s], padded with -1.
        views: The training rows in each view, by its name.
        coefficients: Each view's kernel fits [g, kernels, s, c].
        cue_offset: The mean of the gate's context in training [u].
        gate: Its parameters.
    """

    frequencies: Array
    residuals: PerRow
    known: PerRow
    mask: RowMask
    feature_weights: Array
    histograms: Histograms
    rank_table: RankTable
    groups: Array
    views: dict[str, View]
    coefficients: dict[str, Array]
    cue_offset: Array | None = None
    gate: Params = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class GCNPlus(Method):
    """Neighbours' labels on Eq. 1's graph and kernel fits, mixed by a gate trained under noise.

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
    graph: bool = setting(True, "Use the neighbours' labels and distances.")
    kernels: bool = setting(True, "Use the kernel ridge fits.")
    ranks: bool = setting(True, "Use the ranked view.")
    metric: bool = setting(True, "Weight the features in the learned view.")
    denoising: bool = setting(True, "Estimate each row's noise, and remove it in the learned view.")
    gating: bool = setting(True, "Let the weights of the evidence differ from row to row.")
    steps: int = setting(300, "Adam steps that train the gate.", at_least=1, below=2**24)

    state_type = GCNPlusState
    traits = Traits(
        partial_labels=True, explains=True, padding=True, row_cost=10, groups=True, searches=True
    )

    def fit(self, key: Array, data: TrainingSet) -> tuple[GCNPlusState, FitInfo]:
        order_key, noise_key, gate_key = jax.random.split(key, 3)
        order = sampling.shuffled_rows(order_key, data)
        copies = sampling.noisy_copies(noise_key, data, order, self.blur)
        largest = data.sizes.largest_group
        left_out = LeftOut(copies.sources, data.groups if largest > 1 else None, largest)
        with jax.default_matmul_precision("highest"):
            state = self.fit_views(data, order)
            state, inputs = self.leave_out(state, copies.x, left_out)

        used = jnp.arange(len(copies.x)) < copies.used
        offset = jnp.mean(inputs.context, axis=0, where=used[:, None])
        gate, info = train_gate(
            gate_key,
            self._gate(state),
            inputs._replace(context=inputs.context - offset),
            state.frequencies,
            data.y[copies.sources],
            copies.used,
            state.known.sum(),
            self.steps,
        )
        return state._replace(cue_offset=offset, gate=gate), info

    def predict(self, state: GCNPlusState, x: Array) -> Prediction:
        with jax.default_matmul_precision("highest"):
            placed, noise = self._place(state, x)
            from_kernels = {
                name: evidence.kernel_evidence(
                    state.views[name].rows, state.groups, coefficients, placed[name]
                )
                for name, coefficients in state.coefficients.items()
            }
            inputs = self._gate_inputs(state, placed, noise, from_kernels)
        assert state.cue_offset is not None
        inputs = inputs._replace(context=inputs.context - state.cue_offset)
        logits = self._gate(state).apply({"params": state.gate}, inputs, state.frequencies)
        scores = jax.nn.sigmoid(jnp.asarray(logits))
        return scores, scores > 0.5

    def explain(self, state: GCNPlusState, x: Array) -> Graph:
        placed, _ = self._place(state, x)
        most = min(_EXPLAINED_NEIGHBOURS, self.k or _WIDEST)
        found = _search(state, "learned", placed["learned"], most)
        return evidence.graph_at(found, jnp.minimum(most, state.mask.sum() - 2))

    def check(self, n: int, d: int, c: int) -> None:
        check_graph_size(n, self.k or 1, None)
        if not (self.graph or self.kernels):
            raise InputError("graph and kernels cannot both be off")
        if self.graph and exact_is_slow(n, d):
            notify(
                "gcn_plus compares each new row with every training row in three views, and "
                "predicts slowly at this size; gcn:search=approximate is faster"
            )

    def tuning_grid(self) -> Grid:
        return {"blur": (0.16, 0.06, 0.0)}

    def find_sizes(self, data: TrainingSet) -> sampling.Sizes:
        return sampling.find_sizes(data)

    def working_bytes(self, n: int, d: int, c: int, sizes: sampling.Sizes | None) -> int:
        copies, width = sampling.copy_room(n), d * (2 + views.harmonic_count(n, d))
        in_views = 3 * (n + copies) * width  # As they are, centred, and in one temporary.
        in_evidence = 60 * copies * c  # From 18 sources, apart and joined, with their sums.
        in_kernels = 8 * min(n, sampling.PART_ROWS) ** 2  # Two kernels, factors and inverses.
        return super().working_bytes(n, d, c, sizes) + 4 * (in_views + in_evidence + in_kernels)

    def fit_views(self, data: TrainingSet, order: Array) -> GCNPlusState:
        """Returns the state without its kernel fits and its gate."""
        x, known = data.x, ~jnp.isnan(data.y)
        frequencies = (jnp.nansum(data.y, axis=0) + 0.5) / (known.sum(axis=0) + 1)
        residuals = jnp.nan_to_num(data.y - frequencies)
        weights = jnp.ones(x.shape[1])
        if self.metric:
            weights = views.feature_weights(x, residuals, labelled_rows(data.y))
        sample = order[: sampling.PART_ROWS]
        state = GCNPlusState(
            frequencies,
            residuals,
            known,
            data.mask,
            weights,
            fit_histograms(x, data.mask),
            views.fit_ranks(x[sample], data.mask[sample]),
            sampling.kernel_parts(order, data.mask.sum(), data.sizes),
            views={},
            coefficients={},
        )
        spaces = self._spaces(state, x, x, views.harmonic_count(*x.shape))
        return state._replace(
            views={name: views.fit_view(rows, data.mask) for name, rows in spaces.items()}
        )

    def leave_out(
        self, state: GCNPlusState, queries: Array, left_out: LeftOut
    ) -> tuple[GCNPlusState, GateInputs]:
        """Fits the kernels, and reads each query as if the rows `left_out` did not exist."""
        observed = state.views["observed"]
        source_rows = observed.rows[left_out.sources] / observed.scale + observed.mean
        placed, noise = self._place(state, queries, source_rows)
        labelled, coefficients, from_kernels = state.known.any(axis=1), {}, {}
        if self.kernels:
            for name, view in state.views.items():
                coefficients[name], from_kernels[name] = evidence.fit_kernels(
                    view.rows, state.residuals, labelled, state.groups, placed[name], left_out
                )
        inputs = self._gate_inputs(state, placed, noise, from_kernels, left_out)
        return state._replace(coefficients=coefficients), inputs

    def _gate_inputs(
        self,
        state: GCNPlusState,
        placed: dict[str, Array],
        noise: Array,
        from_kernels: dict[str, Array],
        left_out: LeftOut | None = None,
    ) -> GateInputs:
        found = {"kernel": [from_kernels[name] for name in placed if self.kernels], "graph": []}
        context = [noise / _NOISE_UNIT, 2 * jnp.exp(-noise / _CLEAN_SCALE)]
        if self.graph:
            widest = self.k or _WIDEST
            wanted = jnp.array([max(round(scale * widest), 1) for scale in _SCALES])
            ks = jnp.minimum(wanted, state.mask.sum() - 2)
            for name, queries in placed.items():
                neighbours = _search(state, name, queries, widest, left_out)
                found["graph"].append(
                    evidence.graph_evidence(neighbours, ks, state.residuals, state.known)
                )
                for distances in (neighbours.distances[:, 0], neighbours.distances[:, ks[1]]):
                    context.append(jnp.log(jnp.minimum(distances, _FARTHEST) + _NEAREST))
        parts = [part for kind in self._starting_shares() for part in found[kind]]
        context_columns = jnp.column_stack(context)
        return GateInputs(
            jnp.concatenate(parts, axis=1),
            context_columns if self.gating else jnp.zeros_like(context_columns),
        )

    def _starting_shares(self) -> dict[str, list[float]]:
        """Each kind of evidence in the gate's order, with its starting weights in one view."""
        return {
            "kernel": [_KERNEL_SHARE] * evidence.KERNELS if self.kernels else [],
            "graph": [1.0] * len(_SCALES) if self.graph else [],
        }

    def _gate(self, state: GCNPlusState) -> Gate:
        kinds = self._starting_shares().values()
        shares = [share for per_view in kinds for share in per_view * len(state.views)]
        return Gate(tuple(share / sum(shares) for share in shares))

    def _place(
        self, state: GCNPlusState, x: Array, source_rows: Array | None = None
    ) -> tuple[dict[str, Array], Array]:
        """Returns the rows in each view, and their noise levels."""
        denoised, noise = x, jnp.zeros(len(x))
        if self.denoising:
            denoised, noise = denoise(state.histograms, x, source_rows)
        harmonics = len(state.views["ranked"].mean) // x.shape[1] if self.ranks else 0
        spaces = self._spaces(state, x, denoised, harmonics)
        return {name: state.views[name].place(rows) for name, rows in spaces.items()}, noise

    def _spaces(
        self, state: GCNPlusState, x: Array, denoised: Array, harmonics: int
    ) -> dict[str, Array]:
        spaces = {"observed": x, "learned": denoised * state.feature_weights}
        if self.ranks:
            spaces["ranked"] = views.rank_code(state.rank_table, x, harmonics)
        return spaces


def _search(
    state: GCNPlusState, view: str, queries: Array, k: int, left_out: LeftOut | None = None
) -> Neighbours:
    """Finds the neighbours that Eq. 1 needs for k, or for as many as the rows allow."""
    count = min(k, len(state.mask) - 2) + 1
    sources, groups = (left_out.sources, left_out.groups) if left_out else (None, None)
    return nearest(state.views[view].rows, queries, count, sources, state.mask, groups)
