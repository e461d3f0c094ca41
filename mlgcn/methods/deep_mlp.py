"""A network as it is usually trained today: ReLU, dropout, AdamW, minibatches, early stopping."""

import dataclasses
import itertools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from mlgcn.methods.contract import FitInfo, Grid, Method, Prediction, TrainingSet, Traits
from mlgcn.methods.network import DIVERGENCE_ADVICE
from mlgcn.nn.gcn import dropout
from mlgcn.nn.losses import asymmetric, cross_entropy
from mlgcn.nn.minibatches import hold_out, train_until_stale
from mlgcn.settings import setting
from mlgcn.validation import labelled_rows

_LOSSES = {"bce": cross_entropy, "asymmetric": asymmetric}
# The rows' root mean square length as inputs, so that one step size suits dense and sparse data.
_INPUT_LENGTH = 2.0
_LEAST_SPREAD = 1e-6


class Layer(NamedTuple):
    """`weights` [inputs, outputs] and a `bias` [outputs]."""

    weights: Array
    bias: Array


class DeepMLPState(NamedTuple):
    """The `layers`, whose inputs are (x - `mean` [d]) * `scale`."""

    mean: Array
    scale: Array
    layers: list[Layer]


@dataclasses.dataclass(frozen=True, kw_only=True)
class DeepMLP(Method):
    """A ReLU network with dropout, trained by AdamW until held-out training rows stop improving."""

    hidden: int = setting(512, "Units in each hidden layer.", at_least=1)
    layers: int = setting(1, "Hidden layers.", at_least=1, below=101)
    loss: str = setting("bce", "Training loss.", choices=_LOSSES)
    input_dropout: float = setting(
        0.2, "Share of features dropped in training.", at_least=0, below=1
    )
    dropout: float = setting(0.5, "Share of hidden units dropped in training.", at_least=0, below=1)
    learning_rate: float = setting(0.003, "AdamW's step size.", above=0)
    weight_decay: float = setting(0.3, "AdamW's decay of the weights.", at_least=0)
    batch_size: int = setting(128, "Rows in each step.", at_least=1, below=2**20)
    epochs: int = setting(200, "The most passes over the rows.", at_least=1, below=2**24)
    patience: int = setting(8, "Epochs without a gain before it stops.", at_least=1, below=2**24)

    state_type = DeepMLPState

    @property
    def traits(self) -> Traits:
        return Traits(
            partial_labels=True,
            probabilistic=self.loss == "bce",  # The asymmetric loss inflates scores on purpose.
            score_range=(0.0, 1.0),
            padding=True,
            row_cost=5,
            groups=True,
            memory_advice="use fewer rows or features, or a lower hidden or batch_size",
            solver_advice=DIVERGENCE_ADVICE,
        )

    def fit(self, key: Array, data: TrainingSet) -> tuple[DeepMLPState, FitInfo]:
        split_key, start_key, training_key = jax.random.split(key, 3)
        labelled = labelled_rows(data.y)
        held = hold_out(split_key, labelled, data.groups)
        training = labelled & ~held

        mean = data.mean(data.x)
        spread = jnp.sqrt(data.mean((data.x - mean) ** 2).sum())
        scale = _INPUT_LENGTH / jnp.where(spread > _LEAST_SPREAD, spread, 1)

        def loss(layers: list[Layer], rows: Array, counted: Array, key: Array | None) -> Array:
            logits = self._logits(layers, (data.x[rows] - mean) * scale, key)
            return _LOSSES[self.loss](logits, jnp.where(counted[:, None], data.y[rows], jnp.nan))

        start = self._start(start_key, len(mean), jnp.where(training[:, None], data.y, jnp.nan))
        layers, info = train_until_stale(
            training_key,
            loss,
            start,
            self._optimiser(),
            training,
            held,
            batch_size=self.batch_size,
            epochs=self.epochs,
            patience=self.patience,
        )
        return DeepMLPState(mean, scale, layers), info

    def predict(self, state: DeepMLPState, x: Array) -> Prediction:
        scores = jax.nn.sigmoid(self._logits(state.layers, (x - state.mean) * state.scale))
        return scores, scores > 0.5

    def tuning_grid(self) -> Grid:
        return {"input_dropout": (0.2, 0.0, 0.5), "weight_decay": (0.3, 0.01)}

    def working_bytes(self, n: int, d: int, c: int, sizes: None) -> int:
        weights = self.hidden * (d + (self.layers - 1) * self.hidden + c)
        batch = self.batch_size * (d + self.layers * self.hidden + c)
        # In float32: the first, current and best weights, their gradient and Adam's two moments;
        # and a batch's values with their masks and gradients.
        return super().working_bytes(n, d, c, sizes) + 4 * (6 * weights + 4 * batch)

    def _start(self, key: Array, d: int, y: Array) -> list[Layer]:
        """Returns random hidden layers, under an output that gives the label frequencies."""
        widths = itertools.pairwise([d] + [self.hidden] * self.layers)
        hidden = [
            Layer(jax.random.uniform(key, (inputs, out), minval=-1) / inputs**0.5, jnp.zeros(out))
            for key, (inputs, out) in zip(jax.random.split(key, self.layers), widths, strict=True)
        ]
        odds = (jnp.sum(y == 1, axis=0) + 0.5) / (jnp.sum(y == 0, axis=0) + 0.5)
        return [*hidden, Layer(jnp.zeros((self.hidden, len(odds))), jnp.log(odds))]

    def _optimiser(self) -> optax.GradientTransformation:
        # Decay would pull the biases away from the label frequencies.
        decayed = [Layer(weights=True, bias=False)] * (self.layers + 1)  # type: ignore[arg-type]
        return optax.adamw(self.learning_rate, weight_decay=self.weight_decay, mask=decayed)

    def _logits(self, layers: list[Layer], x: Array, key: Array | None = None) -> Array:
        """Maps inputs [m, d] to [m, c], with dropout if there is a `key`."""
        keys = [None] * len(layers) if key is None else list(jax.random.split(key, len(layers)))
        values = dropout(keys[0], x, self.input_dropout)
        for layer, layer_key in zip(layers[:-1], keys[1:], strict=True):
            values = dropout(layer_key, jax.nn.relu(_apply(layer, values)), self.dropout)
        return _apply(layers[-1], values)


def _apply(layer: Layer, values: Array) -> Array:
    return values @ layer.weights + layer.bias
