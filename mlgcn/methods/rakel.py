"""Random k-labelsets (Tsoumakas, Katakis and Vlahavas 2011), with overlapping subsets."""

import dataclasses
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from mlgcn.errors import InputError
from mlgcn.methods.contract import FitInfo, Prediction, TrainingSet, Traits
from mlgcn.methods.linear import SOLVER_ADVICE, LinearMethod
from mlgcn.numerics.linear import fit_softmax, logits
from mlgcn.settings import setting


class RAkELState(NamedTuple):
    """Each subset's softmax and its labels.

    Attributes:
        weights: The softmax weights [models, 2^k, d].
        bias: The softmax biases [models, 2^k].
        members: The k labels of each subset, one-hot [models, k, c].
    """

    weights: Array
    bias: Array
    members: Array


@dataclasses.dataclass(frozen=True, kw_only=True)
class RAkEL(LinearMethod):
    """Label powersets on random subsets of k labels.

    A label is predicted if more than half of the models that hold it vote for it. Its score is the
    mean of their probabilities for it.
    """

    k: int = setting(
        3, "Labels per subset; with fewer labels, the subset is all of them.", at_least=1, below=13
    )
    models: int | None = setting(
        None, "Distinct subsets; by default twice the labels.", int, at_least=1
    )

    state_type = RAkELState
    traits = Traits(solver_advice=SOLVER_ADVICE, quick_compile=True)

    def check(self, n: int, d: int, c: int) -> None:
        k = min(self.k, c)
        least, most = math.ceil(c / k), math.comb(c, k)
        if self.models is not None and not least <= self.models <= most:
            raise InputError(
                f"models={self.models} does not suit {c} labels in subsets of {k}; "
                f"valid: {least} to {most}"
            )

    def output_count(self, c: int, sizes: None) -> int:
        return self._model_count(c) * 2 ** min(self.k, c)

    def fit(self, key: Array, data: TrainingSet) -> tuple[RAkELState, FitInfo]:
        c = data.y.shape[1]
        k = min(self.k, c)
        subsets = jax.random.permutation(key, c)[covering_subsets(c, k, self._model_count(c))]
        classes = jnp.sum(data.y[:, subsets].astype(int) << jnp.arange(k), axis=2)
        model, info = fit_softmax(data.x, classes, 2**k, self.c_for(data), data.precomputed)
        return RAkELState(model.weights, model.bias, jax.nn.one_hot(subsets, c, dtype=bool)), info

    def predict(self, state: RAkELState, x: Array) -> Prediction:
        members = state.members.astype(float)
        k = members.shape[1]
        label_sets = (jnp.arange(2**k)[:, None] >> jnp.arange(k) & 1).astype(float)
        probabilities = jax.nn.softmax(logits(state.weights, state.bias, x))

        def total(votes: Array) -> Array:
            return jnp.einsum("msk,skc->mc", votes, members, precision="highest")

        voters = members.sum(axis=(0, 1))
        scores = total(jnp.dot(probabilities, label_sets, precision="highest")) / voters
        return jnp.minimum(scores, 1), 2 * total(label_sets[probabilities.argmax(axis=2)]) > voters

    def _model_count(self, c: int) -> int:
        return self.models or min(2 * c, math.comb(c, min(self.k, c)))


def covering_subsets(c: int, k: int, count: int) -> np.ndarray:
    """Draws `count` distinct subsets [count, k] of range(c) that leave no position out.

    Rejection sampling cannot be traced, so this draw is fixed. Each fit's key then permutes the
    labels over the positions.
    """
    subsets = {tuple(sorted(np.arange(start, start + k) % c)): None for start in range(0, c, k)}
    rng = np.random.RandomState(0)
    while len(subsets) < count:
        subsets[tuple(sorted(rng.choice(c, k, replace=False)))] = None
    return np.array(list(subsets))
