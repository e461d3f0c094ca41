"""ML-GCN (Chen, Wei, Wang and Guo 2019): a GCN over the labels makes each label's classifier.

    W = A LeakyReLU(A Z W0) W1        logits = f(x) W'

A joins label i to j if P(j | i) >= tau in the training rows. The joined labels share a weight of p,
and i keeps 1 - p; A is then normalised on both sides. The paper's f is a convolutional network and
its Z holds word vectors. Here f is one ReLU layer on the features, and Z is the identity, which the
paper finds about as good.
"""

import dataclasses
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.methods import network
from mlgcn.methods.contract import FitInfo, Grid, Method, Prediction, TrainingSet, Traits
from mlgcn.nn.gcn import dropout
from mlgcn.nn.losses import cross_entropy
from mlgcn.nn.training import Params
from mlgcn.settings import setting

_NEGATIVE_SLOPE = 0.2


class MLGCNState(NamedTuple):
    """The network's `params`, the features' `mean` [d], and the labels' `adjacency` A [c, c]."""

    params: Params
    mean: Array
    adjacency: Array


class LabelGraphNetwork(nn.Module):
    """f and the GCN over the labels, both with this many `hidden` units."""

    hidden: int
    dropout: float = 0.0

    @nn.compact
    def __call__(self, adjacency: Array, x: Array, dropout_key: Array | None = None) -> Array:
        features = dropout(dropout_key, nn.relu(nn.Dense(self.hidden, name="f")(x)), self.dropout)
        first, second = (nn.Dense(self.hidden, use_bias=False, name=name) for name in ("w0", "w1"))
        classifiers = adjacency @ second(nn.leaky_relu(first(adjacency), _NEGATIVE_SLOPE))
        return features @ classifiers.T


def label_adjacency(y: Array, tau: float | Array, p: float | Array) -> Array:
    """Returns A [c, c] for labels [n, c]. P(j | i) counts only the rows in which j is known."""
    positive, known = (marks.astype(y.dtype) for marks in (y == 1, ~jnp.isnan(y)))
    identity = jnp.eye(y.shape[1])
    conditional = positive.T @ positive / jnp.maximum(positive.T @ known, 1)
    joined = (conditional >= tau) * (1 - identity)
    weights = p * joined / jnp.maximum(joined.sum(axis=1, keepdims=True), 1) + (1 - p) * identity
    scale = jax.lax.rsqrt(weights.sum(axis=1))
    return scale[:, None] * weights * scale


@dataclasses.dataclass(frozen=True, kw_only=True)
class MLGCN(Method):
    """A network whose output layer is made by a GCN over the labels' co-occurrence."""

    hidden: int = setting(128, "Units of the features' layer and of the GCN.", at_least=1)
    tau: float = setting(0.4, "The least P(j | i) that joins label i to j.", above=0, below=1)
    p: float = setting(0.2, "The share of a label's neighbours in A.", at_least=0, below=1)
    dropout: float = network.dropout_setting(0.5)
    epochs: int = network.epochs_setting(500)
    patience: int = network.patience_setting(50)
    learning_rate: float = setting(0.003, "Adam's step size.", above=0)
    weight_decay: float = setting(1e-4, "L2 penalty on the parameters.", at_least=0)

    state_type = MLGCNState

    @property
    def traits(self) -> Traits:
        return Traits(
            partial_labels=True,
            groups=self.patience > 0,
            padding=True,
            row_cost=3,
            solver_advice=network.DIVERGENCE_ADVICE,
        )

    def fit(self, key: Array, data: TrainingSet) -> tuple[MLGCNState, FitInfo]:
        start_key, training_key = jax.random.split(key)
        net, mean = LabelGraphNetwork(self.hidden, self.dropout), data.mean(data.x)
        adjacency, x = label_adjacency(data.y, self.tau, self.p), data.x - mean

        def logits(params: Params, dropout_key: Array | None) -> Array:
            return jnp.asarray(net.apply(params, adjacency, x, dropout_key))

        start = net.init(start_key, adjacency, x[:1])
        params, info = network.train_on_labels(
            training_key, logits, start, data, cross_entropy, self
        )
        return MLGCNState(params, mean, adjacency), info

    def predict(self, state: MLGCNState, x: Array) -> Prediction:
        logits = LabelGraphNetwork(self.hidden).apply(state.params, state.adjacency, x - state.mean)
        return network.decide(jax.nn.sigmoid(jnp.asarray(logits)), None)

    def holds_rows(self, state: MLGCNState) -> bool:
        return False

    def tuning_grid(self) -> Grid:
        return {"tau": (0.4, 0.7), "weight_decay": (1e-4, 1e-5, 1e-3)}

    def working_bytes(self, n: int, d: int, c: int, sizes: None) -> int:
        own = network.network_bytes(n, d, c + self.hidden, self.hidden) + 16 * c * c
        return super().working_bytes(n, d, c, sizes) + own
