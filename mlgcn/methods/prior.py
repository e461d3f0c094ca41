"""The control that ignores the features."""

import dataclasses
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from mlgcn.methods.contract import FitInfo, Method, Prediction, TrainingSet, Traits


class PriorState(NamedTuple):
    """Each label's share of positives [c] among the rows where it is known."""

    frequencies: Array


@dataclasses.dataclass(frozen=True, kw_only=True)
class Prior(Method):
    """Gives every row each label's frequency in training."""

    state_type = PriorState
    traits = Traits(partial_labels=True, padding=True, learning_advice=None)

    def fit(self, key: Array, data: TrainingSet) -> tuple[PriorState, FitInfo]:
        return PriorState(jnp.nan_to_num(jnp.nanmean(data.y, axis=0))), FitInfo()

    def holds_rows(self, state: PriorState) -> bool:
        return False

    def predict(self, state: PriorState, x: Array) -> Prediction:
        scores = jnp.tile(state.frequencies, (len(x), 1))
        return scores, scores > 0.5
