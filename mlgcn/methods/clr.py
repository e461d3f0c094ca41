"""Calibrated label ranking (Furnkranz et al. 2008)."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from mlgcn.methods.base import Prediction, State
from mlgcn.methods.br import LinearMethod
from mlgcn.numerics.blocks import map_in_blocks
from mlgcn.numerics.linear import fit_logistic, logits


@dataclasses.dataclass(frozen=True, kw_only=True)
class CalibratedLabelRanking(LinearMethod):
    """One model per pair of labels votes for a ranking, which a virtual label cuts in two.

    The virtual label, number c, meets each real one through binary relevance. A label is predicted
    if it wins at least as many votes as the virtual one. Its score is its soft votes over c.
    """

    partial_labels = True
    memory_advice = "it fits a model for every pair of labels, so use fewer labels"

    @property
    def probabilistic(self) -> bool:
        return False

    def output_count(self, c: int) -> int:
        return c * (c + 1) // 2

    def fit(self, key: Array, x: Array, y: Array) -> State:
        c = y.shape[1]
        first, second = np.triu_indices(c + 1, k=1)
        # A pair learns from the rows on which its labels differ; the virtual one always does.
        rival = jnp.where(second == c, 1 - y[:, first], y[:, np.minimum(second, c - 1)])
        targets = jnp.where(y[:, first] + rival == 1, y[:, first], jnp.nan)
        has_rows = jnp.any(~jnp.isnan(targets), axis=0)
        votes = jnp.zeros((c + 1, c + 1), bool).at[first, second].set(has_rows)
        return fit_logistic(x, targets, self.C) | {"votes": votes}

    def predict(self, state: State, x: Array) -> Prediction:
        c = len(state["votes"]) - 1
        first, second = np.triu_indices(c + 1, k=1)

        def tally(first_wins: Array) -> Array:
            wins = jnp.zeros((c + 1, c + 1)).at[first, second].set(first_wins.astype(float))
            return jnp.sum(wins, 1, where=state["votes"]) + jnp.sum(
                1 - wins, 0, where=state["votes"]
            )

        def rank(row: Array) -> Prediction:
            first_wins = jax.nn.sigmoid(logits(state, row[None])[0])
            hard_votes = tally(first_wins > 0.5)
            return tally(first_wins)[:c] / c, hard_votes[:c] >= hard_votes[c]

        return map_in_blocks(rank, x, row_elements=4 * (c + 1) ** 2)
