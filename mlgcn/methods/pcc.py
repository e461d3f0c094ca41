"""Probabilistic classifier chains (Dembczynski, Cheng and Hullermeier 2010)."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.methods.cc import ChainState, ClassifierChain, follow_chain
from mlgcn.methods.contract import FitInfo, Prediction, TrainingSet
from mlgcn.numerics.blocks import map_in_blocks
from mlgcn.numerics.linear import logits
from mlgcn.settings import setting


class Joint(NamedTuple):
    """One row's distribution: label `vectors` [v, c] and their probabilities, `weights` [v]."""

    vectors: Array
    weights: Array
    marginals: Array
    mode: Array


@dataclasses.dataclass(frozen=True, kw_only=True)
class ProbabilisticChain(ClassifierChain):
    """A chain read as the joint P(y | x) = prod_j P(y_j | x, y_<j). Scores are its marginals."""

    loss: str = setting(
        "hamming", "The loss that decisions minimise.", choices=("hamming", "subset", "f1")
    )
    max_exact: int = setting(
        14, "The most labels for which all 2^c vectors are enumerated.", at_least=0, below=21
    )
    samples: int = setting(
        1000, "Vectors sampled per row when there are more labels.", at_least=1, below=2**20
    )

    def fit(self, key: Array, data: TrainingSet) -> tuple[ChainState, FitInfo]:
        (state, info), c = super().fit(key, data), data.y.shape[1]
        if c <= self.max_exact:
            return state, info
        # All rows share these draws, so that a row's result does not depend on its batch.
        return state._replace(draws=jax.random.uniform(key, (self.samples, c))), info

    def predict(self, state: ChainState, x: Array) -> Prediction:
        c = len(state.links)

        def infer(base: Array) -> Prediction:
            if state.draws is None:
                joint = exact_joint(base, state.links)
            else:
                joint = sample_joint(base, state.links, state.draws)
            return joint.marginals, self._decide(joint)

        # Sampling reads its vectors once per label, so its blocks are kept small enough for cache.
        row_elements = 4 * 2**c * c if state.draws is None else self.samples * c * c
        bases = logits(state.weights, state.bias, x)
        scores, labels = map_in_blocks(infer, bases, row_elements=row_elements)
        return scores[:, state.positions], labels[:, state.positions]

    def _decide(self, joint: Joint) -> Array:
        if self.loss == "f1":
            return best_expected_f1(joint.vectors, joint.weights)
        return joint.mode > 0 if self.loss == "subset" else joint.marginals > 0.5


def exact_joint(base: Array, links: Array) -> Joint:
    """Enumerates all 2^c vectors for one row's logits `base` [c], adding one label at a time."""
    c = len(base)
    vectors = (jnp.arange(2**c)[:, None] >> jnp.arange(c) & 1).astype(base.dtype)
    weights, marginals = jnp.ones(1), []
    for j in range(c):
        logit = base[j] + jnp.dot(vectors[: 2**j], links[j], precision="highest")
        switched_on = weights * jax.nn.sigmoid(logit)
        weights = jnp.concatenate([weights - switched_on, switched_on])
        marginals.append(switched_on.sum())
    return Joint(vectors, weights, jnp.minimum(jnp.stack(marginals), 1), vectors[weights.argmax()])


def sample_joint(base: Array, links: Array, draws: Array) -> Joint:
    """Samples one vector per row of uniform `draws`, each label given the draws before it."""
    conditionals, labels = follow_chain(jnp.broadcast_to(base, draws.shape), links, draws)
    log_probability = jnp.log(jnp.where(labels, conditionals, 1 - conditionals)).sum(axis=1)
    vectors = labels.astype(base.dtype)
    # Averaging the conditionals estimates the same marginals as counting, with less variance.
    return Joint(
        vectors,
        jnp.full(len(draws), 1 / len(draws)),
        conditionals.mean(axis=0),
        vectors[log_probability.argmax()],
    )


def best_expected_f1(vectors: Array, weights: Array) -> Array:
    """Returns the labels [c] with the highest expected F1 (Dembczynski et al. 2011).

    In a prediction of k labels, label j gains sum_y P(y) 2 y_j / (|y| + k).
    """
    c = vectors.shape[1]
    sizes = vectors.sum(axis=1)
    gains = jnp.dot(
        2 * weights / (sizes + jnp.arange(1, c + 1)[:, None]), vectors, precision="highest"
    )
    ranks = jnp.argsort(jnp.argsort(-gains, axis=1), axis=1)
    candidates = ranks <= jnp.arange(c)[:, None]
    expected = jnp.sum(gains, axis=1, where=candidates)
    return candidates[expected.argmax()] & (expected.max() > jnp.sum(weights, where=sizes == 0))
