"""`gcn_plus`: labels passed along Eq. 1's graph in three views of a row, weighed by a gate."""

import dataclasses
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.errors import InputError, notify
from mlgcn.graph.affinity import Graph, check_graph_size
from mlgcn.graph.neighbours import nearest
from mlgcn.graph.search import exact_is_slow
from mlgcn.methods.base import GraphMethod, Prediction, State
from mlgcn.methods.gcn_plus.denoising import denoise, fit_histograms
from mlgcn.methods.gcn_plus.evidence import (
    KERNELS,
    fit_kernels,
    graph_at,
    graph_evidence,
    kernel_evidence,
)
from mlgcn.methods.gcn_plus.gate import Gate, train_gate
from mlgcn.methods.gcn_plus.views import feature_weights, fit_ranks, harmonic_count, rank_code
from mlgcn.settings import setting

_WIDEST = 100
_SCALES = (0.03, 0.1, 0.3, 1)
# A kernel fit starts with the weight of this many graphs.
_KERNEL_SHARE = 3.0
_EXPLAINED_NEIGHBOURS = 10
_GROUP_ROWS, _MOST_GROUPS = 2500, 12
_PRACTICE_ROWS = (4500, 9000)


class Reading(NamedTuple):
    """The gate's input for m rows: `evidence` [m, e, c] and `cues` [m, u]."""

    evidence: Array
    cues: Array


@dataclasses.dataclass(frozen=True, kw_only=True)
class GCNPlus(GraphMethod):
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

    def check(self, n: int, d: int, c: int) -> None:
        check_graph_size(n, self.k or 1, None)
        if not (self.graph or self.kernels):
            raise InputError("graph and kernels cannot both be off")
        if self.graph and exact_is_slow(n, d):
            notify(
                "gcn_plus compares each new row with every training row in three views, and "
                "predicts slowly at this size; gcn:search=approximate is faster"
            )

    def working_bytes(self, n: int, d: int, c: int) -> int:
        width, practice = d * (2 + harmonic_count(n, d)), _practice_count(n)
        return super().working_bytes(n, d, c) + 4 * (
            3 * (n + practice) * width + 60 * practice * c + 8 * min(n, _GROUP_ROWS) ** 2
        )

    def fit(self, key: Array, x: Array, y: Array) -> State:
        order_key, blur_key, gate_key = jax.random.split(key, 3)
        labelled = jnp.any(~jnp.isnan(y), axis=1)
        # Shuffled, with the labelled rows first: any leading part is a sample of those.
        order = jnp.argsort(jax.random.uniform(order_key, labelled.shape) - labelled)
        own = order[jnp.arange(_practice_count(len(x))) % labelled.sum()]

        with jax.default_matmul_precision("highest"):
            state = self.fit_views(x, y, order)
            state, reading = self.practise(state, y, self._blurred(blur_key, x[own]), own)
        offset = reading.cues.mean(axis=0)
        gate = train_gate(
            gate_key,
            self._gate(state),
            reading.evidence,
            reading.cues - offset,
            state["frequencies"],
            y[own],
            jnp.sum(~jnp.isnan(y)),
        )
        return state | {"cue_offset": offset, "gate": gate}

    def predict(self, state: State, x: Array) -> Prediction:
        return self._predict(state, x, own=None)

    def neighbours(self, state: State, x: Array) -> Graph:
        rows = state["views"]["learned"]["rows"]
        k = min(_EXPLAINED_NEIGHBOURS, self._sizes(len(rows))[-1])
        return graph_at(nearest(rows, self._embed(state, x)[0]["learned"], k + 1), k)

    def fit_views(self, x: Array, y: Array, order: Array) -> State:
        """Fits all that leads to the views. Of the labels it keeps only frequencies and weights."""
        n, d = x.shape
        known = ~jnp.isnan(y)
        frequencies = (jnp.nansum(y, axis=0) + 0.5) / (known.sum(axis=0) + 1)
        weights = (
            feature_weights(x, jnp.nan_to_num(y - frequencies), known.any(axis=1))
            if self.metric
            else jnp.ones(d)
        )
        group_count = min(math.ceil(n / _GROUP_ROWS), _MOST_GROUPS)
        slots = group_count * min(math.ceil(n / group_count), _GROUP_ROWS)
        state = {
            "frequencies": frequencies,
            "feature_weights": weights,
            "histograms": fit_histograms(x),
            "rank_table": fit_ranks(x[order[:_GROUP_ROWS]]),
            "groups": jnp.pad(order, (0, max(slots - n, 0)), constant_values=-1)[:slots].reshape(
                group_count, -1
            ),
        }
        views = {}
        for name, rows in self._spaces(state, x, x, n).items():
            mean, scale = rows.mean(axis=0), jax.lax.rsqrt(2 * rows.var(axis=0).sum() + 1e-6)
            views[name] = {"mean": mean, "scale": scale, "rows": (rows - mean) * scale}
        return state | {"views": views}

    def practise(self, state: State, y: Array, queries: Array, own: Array) -> tuple[State, Reading]:
        """Stores the labels, and reads `queries` as if their source rows `own` did not exist."""
        state = state | {
            "residuals": jnp.nan_to_num(y - state["frequencies"]),
            "known": ~jnp.isnan(y),
        }
        observed = state["views"]["observed"]
        embedded, noise = self._embed(
            state, queries, sources=observed["rows"][own] / observed["scale"] + observed["mean"]
        )
        coefficients, from_kernels = {}, {}
        for name in embedded if self.kernels else ():
            coefficients[name], from_kernels[name] = fit_kernels(
                state["views"][name]["rows"],
                state["residuals"],
                state["known"].any(axis=1),
                state["groups"],
                embedded[name],
                own,
            )
        return state | {"coefficients": coefficients}, self._read(
            state, embedded, noise, from_kernels, own
        )

    def _predict(self, state: State, x: Array, own: Array | None) -> Prediction:
        with jax.default_matmul_precision("highest"):
            embedded, noise = self._embed(state, x)
            from_kernels = {
                name: kernel_evidence(
                    state["views"][name]["rows"],
                    state["groups"],
                    state["coefficients"][name],
                    embedded[name],
                )
                for name in (embedded if self.kernels else ())
            }
            evidence, cues = self._read(state, embedded, noise, from_kernels, own)
        inputs = evidence, cues - state["cue_offset"], state["frequencies"]
        scores = jax.nn.sigmoid(
            jnp.asarray(self._gate(state).apply({"params": state["gate"]}, *inputs))
        )
        return scores, scores > 0.5

    def predict_fitted(self, state: State) -> Prediction:
        observed = state["views"]["observed"]
        return self._predict(
            state,
            observed["rows"] / observed["scale"] + observed["mean"],
            jnp.arange(len(observed["rows"])),
        )

    def _read(
        self,
        state: State,
        embedded: dict[str, Array],
        noise: Array,
        from_kernels: dict[str, Array],
        own: Array | None,
    ) -> Reading:
        evidence, cues = list(from_kernels.values()), [20 * noise, 2 * jnp.exp(-50 * noise)]
        sizes = self._sizes(len(state["residuals"]))
        for name in embedded if self.graph else ():
            found = nearest(state["views"][name]["rows"], embedded[name], sizes[-1] + 1, own)
            evidence.append(graph_evidence(found, sizes, state["residuals"], state["known"]))
            cues += [
                jnp.log(jnp.minimum(found.distances[:, rank], 4) + 0.01) for rank in (0, sizes[1])
            ]
        return Reading(jnp.concatenate(evidence, axis=1), jnp.column_stack(cues) * self.gating)

    def _embed(
        self, state: State, x: Array, sources: Array | None = None
    ) -> tuple[dict[str, Array], Array]:
        """Returns the rows in each view, and their noise levels."""
        denoised, noise = (
            denoise(state["histograms"], x, sources) if self.denoising else (x, jnp.zeros(len(x)))
        )
        views = state["views"]
        spaces = self._spaces(state, x, denoised, len(views["observed"]["rows"]))
        return {
            name: (rows - views[name]["mean"]) * views[name]["scale"]
            for name, rows in spaces.items()
        }, noise

    def _spaces(self, state: State, x: Array, denoised: Array, n: int) -> dict[str, Array]:
        spaces = {"observed": x, "learned": denoised * state["feature_weights"]}
        if self.ranks:
            spaces["ranked"] = rank_code(state["rank_table"], x, harmonic_count(n, x.shape[1]))
        return spaces

    def _gate(self, state: State) -> Gate:
        """Returns the gate, with a starting share for each piece of evidence that `_read` lists."""
        views = len(state["views"])
        shares = [_KERNEL_SHARE] * (views * KERNELS * self.kernels) + [1.0] * (
            views * len(_SCALES) * self.graph
        )
        return Gate(tuple(share / sum(shares) for share in shares))

    def _sizes(self, n: int) -> list[int]:
        """Returns k for each of the graphs, narrowest first."""
        return [min(max(round(scale * (self.k or _WIDEST)), 1), n - 2) for scale in _SCALES]

    def _blurred(self, key: Array, rows: Array) -> Array:
        """Leaves the first third clean, and gives each other row noise of a random strength."""
        strength_key, noise_key = jax.random.split(key)
        strengths = (
            jax.random.uniform(strength_key, (len(rows), 1), maxval=self.blur)
            .at[: len(rows) // 3]
            .set(0)
        )
        return rows + strengths * jax.random.normal(noise_key, rows.shape)


def _practice_count(n: int) -> int:
    """Returns how many rows train the gate: three to nine copies of each, up to a limit."""
    wanted, most = _PRACTICE_ROWS
    return min(n * min(max(wanted // n, 3), 9), most)
