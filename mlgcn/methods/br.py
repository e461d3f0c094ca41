"""Binary relevance."""

import dataclasses
from typing import Any

import jax
from jax import Array

from mlgcn.methods.contract import FitInfo, Prediction, TrainingSet, Traits
from mlgcn.methods.linear import SOLVER_ADVICE, LinearMethod
from mlgcn.numerics.linear import Linear, fit_logistic, fit_sparse_logistic, logits
from mlgcn.numerics.matrices import Matrix, transpose
from mlgcn.numerics.sparse_rows import SparseRows
from mlgcn.portable.scorers import Layer, Network


@dataclasses.dataclass(frozen=True, kw_only=True)
class BinaryRelevance(LinearMethod):
    """One logistic regression per label."""

    state_type = Linear
    traits = Traits(
        partial_labels=True,
        padding=True,
        sparse=True,
        row_cost=0.05,
        solver_advice=SOLVER_ADVICE,
        quick_compile=True,
    )

    def precompute(self, data: TrainingSet) -> Any:
        return transpose(data.x) if isinstance(data.x, SparseRows) else super().precompute(data)

    def fit(self, key: Array, data: TrainingSet) -> tuple[Linear, FitInfo]:
        if isinstance(data.x, SparseRows):
            return fit_sparse_logistic(data.x, data.y, self.c_for(data), data.precomputed)
        return fit_logistic(data.x, data.y, self.c_for(data), axes=data.precomputed)

    def predict(self, state: Linear, x: Matrix) -> Prediction:
        scores = jax.nn.sigmoid(logits(state.weights, state.bias, x))
        return scores, scores > 0.5

    def to_numpy(self, state: Linear, d: int) -> Network:
        weights, bias = jax.device_get((state.weights, state.bias))
        return Network.of([Layer(weights.T[:d].copy(), bias)])

    def sparse_working_bytes(self, n: int, d: int, c: int, values: int, sizes: Any) -> int:
        # Three float32 copies of the weights: as solved, as joined, and transposed for predicting.
        return super().sparse_working_bytes(n, d, c, values, sizes) + 12 * d * c
