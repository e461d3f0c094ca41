"""Calibrated label ranking (Furnkranz et al. 2008)."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from mlgcn.methods.contract import FitInfo, Prediction, TrainingSet, Traits
from mlgcn.methods.linear import SOLVER_ADVICE, LinearMethod
from mlgcn.numerics.blocks import map_in_blocks
from mlgcn.numerics.linear import fit_logistic, logits


class PairwiseState(NamedTuple):
    """`weights` [pairs, d] and `bias` [pairs], and which pairs have `votes` [c + 1, c + 1]."""

    weights: Array
    bias: Array
    votes: Array


@dataclasses.dataclass(frozen=True, kw_only=True)
class CalibratedLabelRanking(LinearMethod):
    """One model per pair of labels votes for a ranking, which a virtual label cuts in two.

    The virtual label, number c, meets each real one through binary relevance. A label is predicted
    if it wins at least as many votes as the virtual one. Its score is its soft votes over c.
    """

    state_type = PairwiseState
    traits = Traits(
        partial_labels=True,
        probabilistic=False,
        score_range=(0.0, 1.0),
        memory_advice="it fits a model for every pair of labels, so use fewer labels",
        solver_advice=SOLVER_ADVICE,
    )

    def output_count(self, c: int, sizes: None) -> int:
        return c * (c + 1) // 2

    def fit(self, key: Array, data: TrainingSet) -> tuple[PairwiseState, FitInfo]:
        y, c = data.y, data.y.shape[1]
        first, second = np.triu_indices(c + 1, k=1)
        # A pair learns from the rows on which its labels differ; the virtual one always does.
        rival = jnp.where(second == c, 1 - y[:, first], y[:, np.minimum(second, c - 1)])
        targets = jnp.where(y[:, first] + rival == 1, y[:, first], jnp.nan)
        has_rows = jnp.any(~jnp.isnan(targets), axis=0)
        votes = jnp.zeros((c + 1, c + 1), bool).at[first, second].set(has_rows)
        model, info = fit_logistic(data.x, targets, self.C, axes=data.precomputed)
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
