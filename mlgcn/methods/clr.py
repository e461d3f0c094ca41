"""Calibrated label ranking (Furnkranz et al. 2008)."""

import dataclasses
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from mlgcn.methods.contract import FitInfo, Prediction, TrainingSet, Traits
from mlgcn.methods.linear import SOLVER_ADVICE, LinearMethod
from mlgcn.methods.slow import notify_if_slow
from mlgcn.numerics.blocks import map_in_blocks
from mlgcn.numerics.linear import Axes, Linear, fit_logistic, logits

# A batch holds enough pairs to keep its matrix products efficient.
_LEAST_BATCH, _MOST_BATCHES = 128, 12
# CPU seconds per pair, row and principal axis, as measured on enron.
_SECONDS_PER_UNIT = 9e-9
_ADVICE = "it fits a model for every pair of labels, so use fewer labels"


class PairwiseState(NamedTuple):
    """`weights` [pairs, d], `bias` [pairs], and `votes` [c + 1, c + 1], True for trained pairs."""

    weights: Array
    bias: Array
    votes: Array


@dataclasses.dataclass(frozen=True, kw_only=True)
class CalibratedLabelRanking(LinearMethod):
    """One model per pair of labels votes for a ranking, which a virtual label cuts in two.

    The virtual label is compared with each real label by binary relevance. A label is predicted if
    it wins at least as many votes as the virtual one. Its score is its mean probability of winning.
    """

    state_type = PairwiseState
    traits = Traits(
        partial_labels=True,
        probabilistic=False,
        score_range=(0.0, 1.0),
        quick_compile=True,
        memory_advice=_ADVICE,
        solver_advice=SOLVER_ADVICE,
    )

    def output_count(self, c: int, sizes: None) -> int:
        return c * (c + 1) // 2

    def check(self, n: int, d: int, c: int) -> None:
        units = self.output_count(c, None) * n * min(n, d)
        notify_if_slow("clr", _SECONDS_PER_UNIT * units, f"{_ADVICE}, or br")

    def fit(self, key: Array, data: TrainingSet) -> tuple[PairwiseState, FitInfo]:
        y, c = data.y, data.y.shape[1]
        first, second = np.triu_indices(c + 1, k=1)
        # A pair learns from the rows where its labels differ. The virtual label, c, always differs.
        rival = jnp.where(second == c, 1 - y[:, first], y[:, np.minimum(second, c - 1)])
        targets = jnp.where(y[:, first] + rival == 1, y[:, first], jnp.nan)
        has_rows = jnp.any(~jnp.isnan(targets), axis=0)
        votes = jnp.zeros((c + 1, c + 1), bool).at[first, second].set(has_rows)
        axes = data.precomputed or self.precompute(data)
        model, info = _fit_pairs(data.x, targets, self.c_for(data), axes)
        return PairwiseState(model.weights, model.bias, votes), info

    def predict(self, state: PairwiseState, x: Array) -> Prediction:
        c = len(state.votes) - 1
        first, second = np.triu_indices(c + 1, k=1)

        def tally(first_wins: Array) -> Array:
            wins = jnp.zeros((c + 1, c + 1)).at[first, second].set(first_wins.astype(float))
            as_first = jnp.sum(wins, axis=1, where=state.votes)
            as_second = jnp.sum(1 - wins, axis=0, where=state.votes)
            return as_first + as_second

        def rank(row: Array) -> Prediction:
            first_wins = jax.nn.sigmoid(logits(state.weights, state.bias, row[None])[0])
            hard_votes = tally(first_wins > 0.5)
            return tally(first_wins)[:c] / c, hard_votes[:c] >= hard_votes[c]

        return map_in_blocks(rank, x, row_elements=4 * (c + 1) ** 2)


def _fit_pairs(x: Array, targets: Array, C: float, axes: Axes) -> tuple[Linear, FitInfo]:
    """Like `fit_logistic`, but in batches of pairs that have similar numbers of rows.

    A batch runs until its slowest pair is solved, and most pairs have few rows and need few steps.
    """
    pairs = targets.shape[1]
    batches = min(pairs // _LEAST_BATCH, _MOST_BATCHES)
    if batches < 2:
        return fit_logistic(x, targets, C, axes=axes)
    order = jnp.argsort(jnp.sum(~jnp.isnan(targets), axis=0))
    filled = jnp.pad(order, (0, math.ceil(pairs / batches) * batches - pairs), mode="edge")
    models, infos = jax.lax.map(
        lambda batch: fit_logistic(x, targets[:, batch], C, axes=axes), filled.reshape(batches, -1)
    )
    places = jnp.argsort(order)
    model = Linear(jnp.concatenate(models.weights)[places], models.bias.ravel()[places])
    return model, FitInfo(
        None, jnp.all(infos.converged), jnp.max(infos.steps), jnp.any(infos.diverged)
    )
