"""A network as it is usually trained today: ReLU, dropout, AdamW, minibatches, early stopping."""

import dataclasses
import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from mlgcn.methods.contract import FitInfo, Grid, Method, Prediction, TrainingSet, Traits
from mlgcn.methods.network import DIVERGENCE_ADVICE
from mlgcn.nn import sparse_layer
from mlgcn.nn.gcn import dropout
from mlgcn.nn.losses import asymmetric, cross_entropy
from mlgcn.nn.minibatches import Stepper, hold_out, train_with_early_stopping
from mlgcn.numerics.matrices import Matrix, map_values, take_rows
from mlgcn.numerics.sparse_rows import SparseRows
from mlgcn.portable import scorers
from mlgcn.settings import setting
from mlgcn.validation import labelled_rows

_LOSSES = {"bce": cross_entropy, "asymmetric": asymmetric}
# Inputs are scaled to this root mean square length, so one step size suits dense and sparse data.
_INPUT_LENGTH = 2.0
_LEAST_SPREAD = 1e-6


class Layer(NamedTuple):
    """`weights` [inputs, outputs] and a `bias` [outputs]."""

    weights: Array
    bias: Array


class DeepMLPState(NamedTuple):
    """The `layers`, whose inputs are (x - `mean` [d]) * `scale`. Sparse rows have a mean of 0."""

    mean: Array
    scale: Array
    layers: list[Layer]


# For each layer, the key that drops its inputs, or None outside training.
_Keys = list[Array | None]
# The parameters while training on sparse rows: the first layer's weights, and all the rest.
_Split = tuple[sparse_layer.Weights, list[Layer]]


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
    epochs: int = setting(200, "The limit on passes over the rows.", at_least=1, below=2**24)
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
            sparse=True,
            memory_advice="use fewer rows or features, or a lower hidden or batch_size",
            solver_advice=DIVERGENCE_ADVICE,
        )

    def fit(self, key: Array, data: TrainingSet) -> tuple[DeepMLPState, FitInfo]:
        split_key, start_key, training_key = jax.random.split(key, 3)
        labelled = labelled_rows(data.y)
        held = hold_out(split_key, labelled, data.groups)
        training = labelled & ~held

        known = jnp.where(training[:, None], data.y, jnp.nan)
        train = functools.partial(
            train_with_early_stopping,
            training_key,
            training=training,
            held=held,
            batch_size=self.batch_size,
            epochs=self.epochs,
            patience=self.patience,
        )
        if isinstance(data.x, SparseRows):
            return self._fit_sparse(start_key, train, data, known)

        mean = data.mean(data.x)
        scale = _scale(data.mean((data.x - mean) ** 2))

        def loss(layers: list[Layer], rows: Array, counted: Array, key: Array | None) -> Array:
            keys = self._keys(key)
            inputs = dropout(keys[0], (data.x[rows] - mean) * scale, self.input_dropout)
            return self._loss(inputs @ layers[0].weights, layers, data.y[rows], counted, keys)

        layers, info = train(loss, self._start(start_key, len(mean), known), self._optimiser())
        return DeepMLPState(mean, scale, layers), info

    def holds_rows(self, state: DeepMLPState) -> bool:
        return False

    def predict(self, state: DeepMLPState, x: Matrix) -> Prediction:
        if isinstance(x, SparseRows):
            x = x.with_values(x.values * state.scale)
        else:
            x = (x - state.mean) * state.scale
        logits = self._logits(x @ state.layers[0].weights, state.layers, self._keys(None))
        scores = jax.nn.sigmoid(logits)
        return scores, scores > 0.5

    def to_numpy(self, state: DeepMLPState, d: int) -> scorers.Network:
        mean, scale, (first, *others) = jax.device_get((state.mean, state.scale, state.layers))
        weights = scale * first.weights[:d]
        layers = [(weights, first.bias - mean[:d] @ weights), *others]
        return scorers.Network.of([scorers.Layer(*layer) for layer in layers])

    def tuning_grid(self) -> Grid:
        return {"input_dropout": (0.2, 0.0, 0.5), "weight_decay": (0.3, 0.01)}

    def working_bytes(self, n: int, d: int, c: int, sizes: None) -> int:
        weights = self.hidden * (d + (self.layers - 1) * self.hidden + c)
        batch = self.batch_size * (d + self.layers * self.hidden + c)
        # In float32: the initial, current and best weights, their gradient and Adam's two moments;
        # and a batch's activations with their dropout masks and gradients.
        return super().working_bytes(n, d, c, sizes) + 4 * (6 * weights + 4 * batch)

    def sparse_working_bytes(self, n: int, d: int, c: int, values: int, sizes: None) -> int:
        # The first layer in float32: the initial, current and best weights, and the result.
        first = 4 * 4 * self.hidden * d
        rest = self.working_bytes(0, 0, c, sizes)
        return super().sparse_working_bytes(n, d, c, values, sizes) + first + rest

    def _start(self, key: Array, d: int, y: Array) -> list[Layer]:
        """Returns random hidden layers, and an output layer that predicts the label frequencies."""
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

    def _keys(self, key: Array | None) -> _Keys:
        count = self.layers + 1
        return [None] * count if key is None else list(jax.random.split(key, count))

    def _logits(self, sums: Array, layers: list[Layer], keys: _Keys) -> Array:
        """Maps the first layer's weighted `sums` [m, hidden] to [m, c]."""
        values = sums + layers[0].bias
        for layer, key in zip(layers[1:], keys[1:], strict=True):
            values = dropout(key, jax.nn.relu(values), self.dropout) @ layer.weights + layer.bias
        return values

    def _loss(
        self, sums: Array, layers: list[Layer], y: Array, counted: Array, keys: _Keys
    ) -> Array:
        known = jnp.where(counted[:, None], y, jnp.nan)
        return _LOSSES[self.loss](self._logits(sums, layers, keys), known)

    def _fit_sparse(
        self, key: Array, train: Callable[..., Any], data: TrainingSet, known: Array
    ) -> tuple[DeepMLPState, FitInfo]:
        """Trains on uncentred sparse rows. `sparse_layer` updates the first layer's weights."""
        (n, d), count, optimiser = data.x.shape, labelled_rows(known).sum(), self._optimiser()
        scale = _scale(data.mean(map_values(jnp.square, data.x)))

        def inputs(rows: Array, counted: Array, key: Array | None) -> Any:
            batch = take_rows(data.x, jnp.where(counted, rows, n), distinct=True)
            return map_values(lambda x: dropout(key, x * scale, self.input_dropout), batch)

        def loss(params: _Split, rows: Array, counted: Array, key: Array | None) -> Array:
            (first, layers), keys = params, self._keys(key)
            sums = first.apply(inputs(rows, counted, keys[0]))
            return self._loss(sums, layers, data.y[rows], counted, keys)

        def step(params: _Split, moments: Any, batch: tuple[Array, Array]) -> tuple:
            (first, layers), (of_first, of_layers), (rows, key) = params, moments, batch
            keys = self._keys(key)
            counted = jnp.arange(len(rows)) < count  # A batch larger than the data repeats rows.
            x = inputs(rows, counted, keys[0])
            value, (slopes, gradient) = jax.value_and_grad(self._loss, (0, 1))(
                first.apply(x), layers, data.y[rows], counted, keys
            )
            first, of_first = sparse_layer.descend(
                first, of_first, x, slopes, self.learning_rate, self.weight_decay
            )
            updates, of_layers = optimiser.update(gradient, of_layers, layers)
            return (first, optax.apply_updates(layers, updates)), (of_first, of_layers), value

        first_key, other_key = jax.random.split(key)
        fan_in = d if data.width is None else data.width
        first = sparse_layer.start_weights(first_key, d, self.hidden, fan_in)
        layers = self._start(other_key, 0, known)
        stepper = Stepper(lambda _: (sparse_layer.start_moments(d), optimiser.init(layers)), step)
        (first, layers), info = train(loss, (first, layers), stepper)
        layers = [layers[0]._replace(weights=first.whole()), *layers[1:]]
        return DeepMLPState(jnp.zeros(d), scale, layers), info


def _scale(mean_squares: Array) -> Array:
    """Returns the factor that scales rows to `_INPUT_LENGTH`, given column mean squares [d]."""
    spread = jnp.sqrt(mean_squares.sum())
    return _INPUT_LENGTH / jnp.where(spread > _LEAST_SPREAD, spread, 1)
