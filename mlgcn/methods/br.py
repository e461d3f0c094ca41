"""Binary relevance, and the one setting of every method on the shared linear learner."""

import dataclasses

import jax
from jax import Array

from mlgcn.methods.base import Method, Prediction, State
from mlgcn.numerics.linear import fit_logistic, linear_bytes, logits
from mlgcn.settings import setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class LinearMethod(Method):
    """A method that turns the problem into logistic or softmax regressions."""

    C: float = setting(1.0, "Inverse strength of the L2 penalty, as in scikit-learn.", above=0)

    def output_count(self, c: int) -> int:
        """Returns how many linear outputs are fitted for c labels."""
        return c

    def working_bytes(self, n: int, d: int, c: int) -> int:
        return super().working_bytes(n, d, c) + linear_bytes(n, d, self.output_count(c))


@dataclasses.dataclass(frozen=True, kw_only=True)
class BinaryRelevance(LinearMethod):
    """One logistic regression per label."""

    partial_labels = True

    def fit(self, key: Array, x: Array, y: Array) -> State:
        return fit_logistic(x, y, self.C)

    def predict(self, state: State, x: Array) -> Prediction:
        scores = jax.nn.sigmoid(logits(state, x))
        return scores, scores > 0.5
