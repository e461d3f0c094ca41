"""Classifier chains (Read et al. 2011)."""

import dataclasses

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.errors import InputError
from mlgcn.methods.base import Prediction, State
from mlgcn.methods.br import LinearMethod
from mlgcn.numerics.linear import fit_logistic, logits
from mlgcn.settings import setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class ClassifierChain(LinearMethod):
    """Each label's model also sees the earlier labels: true in training, predicted afterwards.

    The state is in chain order: `links[j, i]` is the weight of label i < j in label j's model.
    """

    order: tuple[int, ...] | None = setting(
        None, "Label columns in chain order, counted from 0.", tuple
    )

    def check(self, n: int, d: int, c: int) -> None:
        if self.order is not None and sorted(self.order) != list(range(c)):
            raise InputError(f"order must hold each of 0 to {c - 1} once, not {self.order}")

    def fit(self, key: Array, x: Array, y: Array) -> State:
        d, c = x.shape[1], y.shape[1]
        order = jnp.arange(c) if self.order is None else jnp.array(self.order)
        chain = y[:, order]
        model = fit_logistic(x, chain, self.C, extra=chain, sees_extra=jnp.tri(c, k=-1, dtype=bool))
        return {
            "weights": model["weights"][:, :d],
            "links": model["weights"][:, d:],
            "bias": model["bias"],
            "positions": jnp.argsort(order),
        }

    def predict(self, state: State, x: Array) -> Prediction:
        base = logits(state, x)
        conditionals, labels = follow_chain(base, state["links"], jnp.full_like(base, 0.5))
        return conditionals[:, state["positions"]], labels[:, state["positions"]]


def follow_chain(base: Array, links: Array, cuts: Array) -> tuple[Array, Array]:
    """Walks m paths down the chain, switching a label on where its probability exceeds its cut.

    Args:
        base: The logits from the features alone [m, c].
        links: The weights of earlier labels [c, c].
        cuts: [m, c]. Cuts of 0.5 give the greedy path, and uniform ones sample the joint.

    Returns:
        Each label's probability given those before it, and the labels, both [m, c].
    """

    def step(labels: Array, j: Array) -> tuple[Array, Array]:
        conditional = jax.nn.sigmoid(base[:, j] + jnp.dot(links[j], labels, precision="highest"))
        return labels.at[j].set(conditional > cuts[:, j]), conditional

    labels, conditionals = jax.lax.scan(step, jnp.zeros_like(base.T), jnp.arange(len(links)))
    return conditionals.T, labels.T > 0
