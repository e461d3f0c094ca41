"""Label powerset."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from mlgcn.methods.contract import FitInfo, Prediction, TrainingSet, Traits
from mlgcn.methods.linear import SOLVER_ADVICE, LinearMethod
from mlgcn.methods.slow import notify_if_slow
from mlgcn.numerics.linear import fit_softmax, logits

# CPU seconds per label set, row and principal axis, as measured on enron.
_SECONDS_PER_UNIT = 5e-8
_ADVICE = "it fits a class for every distinct label set, so use fewer labels, or rakel"


class PowersetState(NamedTuple):
    """A softmax's `weights` [1, s, d] and `bias` [1, s] over the `label_sets` [s, c]."""

    weights: Array
    bias: Array
    label_sets: Array


class Sizes(NamedTuple):
    """The number of distinct label sets, s."""

    label_sets: int


@dataclasses.dataclass(frozen=True, kw_only=True)
class LabelPowerset(LinearMethod):
    """One softmax over the label sets seen in training.

    The likeliest set is predicted. A label's score is the total probability of the sets with it.
    """

    state_type = PowersetState
    traits = Traits(memory_advice=_ADVICE, solver_advice=SOLVER_ADVICE, quick_compile=True)

    def fit(self, key: Array, data: TrainingSet) -> tuple[PowersetState, FitInfo]:
        count = data.sizes.label_sets
        # Packing eight labels into a byte gives the sort in `unique` fewer keys.
        packed = jnp.packbits(data.y == 1, axis=1)
        _, first_rows, classes = jnp.unique(packed, True, True, axis=0, size=count)
        classes = classes.reshape(-1, 1)
        model, info = fit_softmax(data.x, classes, count, self.c_for(data), data.precomputed)
        return PowersetState(model.weights, model.bias, data.y[first_rows]), info

    def predict(self, state: PowersetState, x: Array) -> Prediction:
        probabilities = jax.nn.softmax(logits(state.weights, state.bias, x)[:, 0])
        scores = jnp.dot(probabilities, state.label_sets, precision="highest")
        return jnp.minimum(scores, 1), state.label_sets[probabilities.argmax(axis=1)] == 1

    def find_sizes(self, data: TrainingSet) -> Sizes:
        (n, d), count = data.x.shape, len(np.unique(data.y, axis=0))
        # This is not in `check`, which cannot know how many label sets there are.
        notify_if_slow("lp", _SECONDS_PER_UNIT * count * n * min(n, d), _ADVICE)
        return Sizes(count)

    def output_count(self, c: int, sizes: Sizes | None) -> int:
        return sizes.label_sets if sizes else 1
