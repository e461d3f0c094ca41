"""The control that ignores the features."""

import dataclasses

import jax.numpy as jnp
from jax import Array

from mlgcn.methods.base import Method, Prediction, State


@dataclasses.dataclass(frozen=True, kw_only=True)
class Prior(Method):
    """Gives every row each label's frequency in training."""

    partial_labels = True

    def fit(self, key: Array, x: Array, y: Array) -> State:
        return {"frequencies": jnp.nan_to_num(jnp.nanmean(y, axis=0))}

    def predict(self, state: State, x: Array) -> Prediction:
        scores = jnp.tile(state["frequencies"], (len(x), 1))
        return scores, scores > 0.5
