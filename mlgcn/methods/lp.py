"""Label powerset."""

import dataclasses
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from mlgcn.methods.base import Prediction, State
from mlgcn.methods.br import LinearMethod
from mlgcn.numerics.linear import fit_softmax, logits


@dataclasses.dataclass(frozen=True, kw_only=True)
class LabelPowerset(LinearMethod):
    """One softmax over the label sets seen in training.

    The likeliest set is predicted, and a label scores the probability of the sets that hold it.
    """

    memory_advice = "it fits a class for every distinct label set, so use fewer labels, or rakel"

    def settle(self, x: np.ndarray, y: np.ndarray) -> Self:
        return self.with_capacity(len(np.unique(y, axis=0)))

    def output_count(self, c: int) -> int:
        return self.capacity

    def fit(self, key: Array, x: Array, y: Array) -> State:
        if not self.capacity:
            raise ValueError("call settle() before fit, to count the label sets")
        # Eight labels to a byte keep the keys of the sort few.
        packed = jnp.packbits(y == 1, axis=1)
        _, first_rows, classes = jnp.unique(packed, True, True, axis=0, size=self.capacity)
        model = fit_softmax(x, classes.reshape(-1, 1), self.capacity, self.C)
        return model | {"label_sets": y[first_rows]}

    def predict(self, state: State, x: Array) -> Prediction:
        probabilities = jax.nn.softmax(logits(state, x)[:, 0])
        scores = jnp.dot(probabilities, state["label_sets"], precision="highest")
        return jnp.minimum(scores, 1), state["label_sets"][probabilities.argmax(axis=1)] == 1
