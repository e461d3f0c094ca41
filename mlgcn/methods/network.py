"""What the methods that train Eq. 5's network share: settings, training and the output."""

import dataclasses
from collections.abc import Callable
from typing import Any, Protocol

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.errors import InputError
from mlgcn.methods.contract import Grid, Method, Prediction, TrainingSet
from mlgcn.nn.gcn import ACTIVATIONS, GCN, AnyGraph, Propagated
from mlgcn.nn.losses import LOSSES, Loss
from mlgcn.nn.minibatches import hold_out
from mlgcn.nn.training import Params, train
from mlgcn.numerics.diagnostics import FitInfo
from mlgcn.numerics.row_threshold import above_threshold, fit_threshold
from mlgcn.settings import setting
from mlgcn.validation import labelled_rows

DIVERGENCE_ADVICE = "lower learning_rate"
LEARNING_ADVICE = "try loss=bce and activation=relu, more epochs, or gcn_plus"


class Schedule(Protocol):
    """A method with the settings that `train` takes."""

    @property
    def epochs(self) -> int: ...
    @property
    def learning_rate(self) -> float: ...
    @property
    def weight_decay(self) -> float: ...
    @property
    def patience(self) -> int: ...


def dropout_setting(default: float) -> Any:
    """Declares `dropout`."""
    doc = "Share of hidden units dropped in training."
    return setting(default, doc, at_least=0, below=1, off=0.0)


def epochs_setting(default: int) -> Any:
    """Declares `epochs`."""
    return setting(default, "Full-batch Adam steps, or the limit on them.", at_least=1, below=2**24)


def patience_setting(default: int) -> Any:
    """Declares `patience`."""
    doc = "Epochs without a gain on a held-out tenth of the rows before it stops; 0 never stops."
    return setting(default, doc, at_least=0, below=2**24)


@dataclasses.dataclass(frozen=True, kw_only=True)
class NetworkMethod(Method):
    """The settings of the chapter's network, which `gcn` and `mlp` share."""

    hidden: int = setting(64, "Hidden units.", at_least=1)
    activation: str = setting("sigmoid", "Hidden activation.", choices=ACTIVATIONS)
    loss: str = setting("mse", "Training loss; bpmll also learns its threshold.", choices=LOSSES)
    epochs: int = epochs_setting(200)
    learning_rate: float = setting(0.01, "Adam's step size.", above=0)
    weight_decay: float = setting(0.0, "L2 penalty on the weights.", at_least=0)
    dropout: float = dropout_setting(0.0)
    center: bool = setting(True, "Centre the features on the labelled rows' mean.")
    bias: bool = setting(False, "Give each layer a bias, which Eq. 5 lacks.")
    patience: int = patience_setting(0)

    def network(self, c: int) -> GCN:
        """Returns the network for c labels."""
        return GCN(self.hidden, c, ACTIVATIONS[self.activation], self.dropout, self.bias)

    def tuning_grid(self) -> Grid:
        return {"learning_rate": (0.01, 0.003, 0.03, 0.1), "weight_decay": (0.0, 3e-5)}

    def check(self, n: int, d: int, c: int) -> None:
        check_label_count(LOSSES[self.loss], c)


def input_offset(data: TrainingSet, center: bool) -> Array:
    """Returns what is subtracted from the features [d] before the first layer."""
    if not center:
        return jnp.zeros(data.x.shape[1])
    return jnp.mean(data.x, axis=0, where=labelled_rows(data.y)[:, None])


def train_network(
    key: Array,
    network: GCN,
    graph: AnyGraph,
    inputs: Propagated,
    data: TrainingSet,
    loss: Loss,
    schedule: Schedule,
) -> tuple[Params, FitInfo]:
    """Trains the network from random weights, on the `inputs` from `nn.gcn.precompute`."""
    initial_key, training_key = jax.random.split(key)

    def logits(params: Params, dropout_key: Array | None) -> Array:
        return logits_of(network, params, graph, inputs, dropout_key)

    params = network.init(initial_key, None, inputs.values[:1])["params"]
    return train_on_labels(training_key, logits, params, data, loss.function, schedule)


def train_on_labels(
    key: Array,
    logits: Callable[[Params, Array | None], Array],
    params: Params,
    data: TrainingSet,
    loss: Callable[[Array, Array], Array],
    schedule: Schedule,
) -> tuple[Params, FitInfo]:
    """Minimises the `loss` of the `logits`, which take a key for dropout while they are trained.

    With `patience`, some labelled rows are held out, and their loss decides when to stop.
    """
    y, validation = data.y, None
    if schedule.patience:
        held = hold_out(jax.random.fold_in(key, schedule.epochs), labelled_rows(y), data.groups)
        y = jnp.where(held[:, None], jnp.nan, y)
        watched = jnp.where(held[:, None] | ~held.any(), data.y, jnp.nan)

        def validation(params: Params) -> Array:
            return loss(logits(params, None), watched)

    return train(
        key,
        lambda params, dropout_key: loss(logits(params, dropout_key), y),
        params,
        epochs=schedule.epochs,
        learning_rate=schedule.learning_rate,
        weight_decay=schedule.weight_decay,
        validation=validation,
        patience=schedule.patience,
    )


def logits_of(
    network: GCN,
    params: Params,
    graph: AnyGraph,
    x: Array | Propagated,
    dropout_key: Array | None = None,
) -> Array:
    """Returns the network's logits [n, c]."""
    return jnp.asarray(network.apply({"params": params}, graph, x, dropout_key, method="logits"))


def label_count(params: Params) -> int:
    """Returns the number of outputs of a trained network."""
    return params["output"]["kernel"].shape[1]


def threshold_for(loss: Loss, scores: Array, y: Array) -> Array | None:
    """Fits BP-MLL's threshold to the training rows' scores [n, c], if the loss only ranks."""
    return fit_threshold(scores, y) if loss.ranks_only else None


def decide(scores: Array, threshold: Array | None) -> Prediction:
    """Returns the scores [m, c] and decisions, by the threshold of `threshold_for` or else 0.5."""
    return scores, scores > 0.5 if threshold is None else above_threshold(threshold, scores)


def check_label_count(loss: Loss, c: int) -> None:
    """Raises `InputError` if the loss ranks labels, and there is only one."""
    if loss.ranks_only and c < 2:
        raise InputError("BP-MLL's loss ranks the labels of a row, so it needs two labels or more")


def network_bytes(n: int, d: int, c: int, hidden: int) -> int:
    """Estimates a network's memory: four float32 copies of its hidden units and its weights."""
    return 16 * hidden * (n + d + c)
