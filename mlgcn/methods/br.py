"""Binary relevance."""

import dataclasses

import jax
from jax import Array

from mlgcn.methods.contract import FitInfo, Prediction, TrainingSet, Traits
from mlgcn.methods.linear import SOLVER_ADVICE, LinearMethod
from mlgcn.numerics.linear import Linear, fit_logistic, logits


@dataclasses.dataclass(frozen=True, kw_only=True)
class BinaryRelevance(LinearMethod):
    """One logistic regression per label."""

    state_type = Linear
    traits = Traits(partial_labels=True, padding=True, row_cost=0.05, solver_advice=SOLVER_ADVICE)

    def fit(self, key: Array, data: TrainingSet) -> tuple[Linear, FitInfo]:
        return fit_logistic(data.x, data.y, self.C, axes=data.precomputed)

    def predict(self, state: Linear, x: Array) -> Prediction:
        scores = jax.nn.sigmoid(logits(state.weights, state.bias, x))
        return scores, scores > 0.5
