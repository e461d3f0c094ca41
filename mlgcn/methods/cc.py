"""Classifier chains (Read et al. 2011)."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.errors import InputError
from mlgcn.methods.contract import FitInfo, Prediction, TrainingSet, Traits
from mlgcn.methods.linear import SOLVER_ADVICE, LinearMethod
from mlgcn.numerics.linear import fit_logistic, logits
from mlgcn.settings import setting


class ChainState(NamedTuple):
    """One logistic regression per label, in chain order.

    Attributes:
        weights: The weights of the features [c, d].
        links: `links[j, i]` is the weight of label i < j in label j's model [c, c].
        bias: The biases [c].
        positions: Each label column's place in the chain [c].
        draws: The uniform random numbers with which `pcc` samples, if it does [samples, c].
    """

    weights: Array
    links: Array
    bias: Array
    positions: Array
    draws: Array | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class ClassifierChain(LinearMethod):
    """Each label's model also sees the earlier labels in the chain.

    It is trained on their true values, and predicts from their predicted ones.
    """

    order: tuple[int, ...] | None = setting(
        None, "Label columns in chain order, counted from 0.", tuple
    )

    state_type = ChainState
    traits = Traits(padding=True, row_cost=0.1, solver_advice=SOLVER_ADVICE, quick_compile=True)

    def check(self, n: int, d: int, c: int) -> None:
        if self.order is not None and sorted(self.order) != list(range(c)):
            raise InputError(f"order must hold each of 0 to {c - 1} once, not {self.order}")

    def fit(self, key: Array, data: TrainingSet) -> tuple[ChainState, FitInfo]:
        order = jnp.arange(data.y.shape[1]) if self.order is None else jnp.array(self.order)
        return fit_chain(data, order, self.c_for(data))

    def predict(self, state: ChainState, x: Array) -> Prediction:
        return predict_greedily(state, x)


def fit_chain(data: TrainingSet, order: Array, C: float) -> tuple[ChainState, FitInfo]:
    """Fits the chain through the label columns in `order` [c], on the rows that have labels."""
    d, chain = data.x.shape[1], data.y[:, order]
    earlier = jnp.tri(len(order), k=-1, dtype=bool)
    model, info = fit_logistic(data.x, chain, C, jnp.nan_to_num(chain), earlier, data.precomputed)
    weights, links = model.weights[:, :d], model.weights[:, d:]
    return ChainState(weights, links, model.bias, jnp.argsort(order)), info


def predict_greedily(state: ChainState, x: Array) -> Prediction:
    """Returns the probabilities along each row's greedy path, and its labels, in column order."""
    base = logits(state.weights, state.bias, x)
    conditionals, labels = follow_chain(base, state.links, jnp.full_like(base, 0.5))
    return conditionals[:, state.positions], labels[:, state.positions]


def follow_chain(base: Array, links: Array, cutoffs: Array) -> tuple[Array, Array]:
    """Walks m paths down the chain, switching a label on if its probability exceeds its cutoff.

    Args:
        base: The logits from the features alone [m, c].
        links: The weights of earlier labels [c, c].
        cutoffs: One for each path and label [m, c]. 0.5 is greedy, and uniform draws give a sample.

    Returns:
        Each label's probability given those before it, and the labels, both [m, c].
    """

    def step(labels: Array, j: Array) -> tuple[Array, Array]:
        conditional = jax.nn.sigmoid(base[:, j] + jnp.dot(links[j], labels, precision="highest"))
        return labels.at[j].set(conditional > cutoffs[:, j]), conditional

    labels, conditionals = jax.lax.scan(step, jnp.zeros_like(base.T), jnp.arange(len(links)))
    return conditionals.T, labels.T > 0
