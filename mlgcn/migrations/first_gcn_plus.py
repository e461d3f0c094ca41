"""The `gcn_plus` of model format 1. Its models cannot be converted, so it stays, to predict only.

Such a model holds the training rows in up to three views. Each view has two kernel fits and four
graphs, and a gate weighs what they say.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from mlgcn.graph.affinity import weights_by_k
from mlgcn.graph.neighbours import Neighbours, nearest
from mlgcn.graph.sparse import Graph
from mlgcn.methods.contract import Method, Prediction
from mlgcn.methods.gcn_plus.denoising import Histograms, denoise, tabulate
from mlgcn.methods.gcn_plus.gate import JAX
from mlgcn.methods.gcn_plus.method import EXPLAINED_NEIGHBOURS, GCNPlus, decide
from mlgcn.methods.state import PerRow, RowMask
from mlgcn.numerics.blocks import map_in_blocks
from mlgcn.portable.gate import soft_logit

_FAR = 1e30


class View(NamedTuple):
    """The training `rows` [n, D] in one space, less their `mean` [D] and times a `scale`."""

    mean: Array
    scale: Array
    rows: PerRow


class State(NamedTuple):
    """The saved arrays.

    Attributes:
        frequencies: Each label's [c].
        residuals: The labels less their frequencies [n, c], and zero where unknown.
        known: Which labels are known [n, c].
        mask: False for padding [n].
        feature_weights: The learned view's [d].
        histograms: For denoising.
        rank_table: Each feature's sorted `values` and their `ranks` [d, s].
        groups: The rows of each kernel fit [g, s], padded with -1.
        views: By name.
        coefficients: Each view's kernel fits [g, 2, s, c].
        cue_offset: The mean of the gate's context in training [u].
        gate: Its layers.
    """

    frequencies: Array
    residuals: PerRow
    known: PerRow
    mask: RowMask
    feature_weights: Array
    histograms: Histograms
    rank_table: dict[str, Array]
    groups: Array
    views: dict[str, View]
    coefficients: dict[str, Array]
    cue_offset: Array
    gate: Any


@dataclasses.dataclass(frozen=True, kw_only=True)
class FirstGCNPlus(GCNPlus):
    """It has the settings of `GCNPlus`. An estimator that holds one fits the present design."""

    state_type = State  # type: ignore[assignment]
    revision = 1

    def predict(self, state: Any, x: Array) -> Prediction:
        return decide(_logits(state, self, x))

    def explain(self, state: Any, x: Array) -> Graph:
        k = min(EXPLAINED_NEIGHBOURS, self.widest)
        found = _search(state, "learned", _place(state, self, x)[0]["learned"], k)
        return _graph_at(found, jnp.minimum(k, state.mask.sum() - 2))

    def describe(self, state: Any) -> str:
        return "the first design of gcn_plus"

    def to_numpy(self, state: Any, d: int) -> None:
        return None

    def training_rows(self, state: Any) -> None:
        return None

    def state_to_arrays(self, state: Any) -> dict[str, np.ndarray]:
        return Method.state_to_arrays(self, state)

    def state_from_arrays(self, arrays: Mapping[str, np.ndarray], d: int) -> Any:
        return Method.state_from_arrays(self, arrays, d)


def _logits(state: State, settings: GCNPlus, x: Array) -> Array:
    with jax.default_matmul_precision("highest"):
        placed, noise = _place(state, settings, x)
        found = [_from_kernels(state, view, placed[view]) for view in placed if state.coefficients]
        shares, context = [3.0] * 2 * len(found), [noise / 0.05, 2 * jnp.exp(-noise / 0.02)]
        ks = jnp.array([max(round(share * settings.widest), 1) for share in (0.03, 0.1, 0.3, 1)])
        ks = jnp.minimum(ks, state.mask.sum() - 2)
        for view in placed if settings.graph else ():
            neighbours = _search(state, view, placed[view], settings.widest)
            found.append(_from_graphs(state, neighbours, ks))
            shares += [1.0] * len(ks)
            for distances in (neighbours.distances[:, 0], neighbours.distances[:, ks[1]]):
                context.append(jnp.log(jnp.minimum(distances, 4) + 0.01))
    cues = jnp.column_stack(context) * settings.gating - state.cue_offset
    return _gate(state, jnp.array(shares) / sum(shares), jnp.concatenate(found, axis=1), cues)


def _place(state: State, settings: GCNPlus, x: Array) -> tuple[dict[str, Array], Array]:
    denoised, noise = x, jnp.zeros(len(x))
    if settings.denoising:
        codes, noise = denoise(tabulate(state.histograms, _as_it_is), _as_it_is, x)
        denoised = codes[:, 0]
    spaces, views = {"observed": x, "learned": denoised * state.feature_weights}, state.views
    if "ranked" in views:
        table = state.rank_table
        ranks = jax.vmap(jnp.interp, (1, 0, 0), 1)(x, table["values"], table["ranks"])
        position = 2 / 3 * ranks + (1 - 2 / 3) * x.clip(0, 1)
        harmonics = range(1, len(views["ranked"].mean) // x.shape[1] + 1)
        spaces["ranked"] = jnp.hstack([jnp.cos(jnp.pi * h * position) / h for h in harmonics])
    placed = {name: (rows - views[name].mean) * views[name].scale for name, rows in spaces.items()}
    return placed, noise


def _as_it_is(x: Array) -> Array:
    return x[:, None]


def _search(state: State, view: str, queries: Array, k: int) -> Neighbours:
    count = min(k, len(state.mask) - 2) + 1
    return nearest(state.views[view].rows, queries, count, mask=state.mask)


def _graph_at(neighbours: Neighbours, k: Array) -> Graph:
    indices, distances = neighbours
    weights = jax.vmap(weights_by_k, (0, None))(jnp.minimum(distances, _FAR), k)
    return Graph(indices[:, :-1], jnp.where(distances[:, :-1] < _FAR, weights, 0))


def _from_graphs(state: State, neighbours: Neighbours, ks: Array) -> Array:
    c, indices = len(state.frequencies), neighbours.indices[:, :-1]
    weights = jax.vmap(lambda k: _graph_at(neighbours, k).weights, out_axes=1)(ks)

    def average(indices: Array, weights: Array) -> Array:
        sums = weights @ jnp.hstack([state.residuals[indices], state.known[indices]])
        return sums[:, :c] / jnp.maximum(sums[:, c:], 0.05)

    return map_in_blocks(average, indices, weights, row_elements=2 * indices.shape[1] * c)


def _from_kernels(state: State, view: str, queries: Array) -> Array:
    anchors = state.views[view].rows[state.groups.ravel()]
    for_sharp, for_smooth = state.coefficients[view].swapaxes(0, 1).reshape(2, len(anchors), -1)

    def answer(query: Array) -> Array:
        lengths = jnp.sum(anchors**2, axis=1) + jnp.sum(query**2)
        squared = jnp.maximum(lengths - 2 * query @ anchors.T, 0)
        sharp, smooth = 1 + jnp.exp(-2 * jnp.sqrt(squared + 1e-4)), 1 + (1 + 2 * squared) ** -2
        return jnp.stack([sharp @ for_sharp, smooth @ for_smooth])

    return map_in_blocks(answer, queries, row_elements=3 * len(anchors))


def _gate(state: State, shares: Array, evidence: Array, context: Array) -> Array:
    def layer(name: str, inputs: Array) -> Array:
        return inputs @ state.gate[name]["kernel"] + state.gate[name].get("bias", 0)

    frequencies, c = state.frequencies, len(state.frequencies)
    rarity = soft_logit(JAX, frequencies) / 2
    rarity -= rarity.mean()
    by_row, by_label = layer("by_row", context)[:, :, None], layer("by_label", rarity[:, None]).T
    shift = jnp.sum((shares[:, None] + 0.3 * (by_row + by_label)) * evidence, axis=1)
    blend = frequencies + (shift + 2 / c * layer("borrowing", shift))
    plain, best = soft_logit(JAX, blend), blend.max(axis=1, keepdims=True)
    total = jnp.minimum(blend.sum(axis=1, keepdims=True) / frequencies.sum(), 9)
    per_label = jnp.stack(jnp.broadcast_arrays(plain / 2, rarity, 2 * best - 1, total - 1), axis=-1)
    cues = jnp.concatenate([per_label, jnp.repeat(context[:, None], c, axis=1)], axis=-1)
    return plain + layer("output", jax.nn.silu(layer("hidden", cues)))[..., 0]
