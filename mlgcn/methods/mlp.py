"""The chapter's network without a graph, and the settings that it shares with the GCN."""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.methods.base import Method, Prediction, State
from mlgcn.nn.gcn import ACTIVATIONS, TwoLayerNetwork
from mlgcn.nn.losses import LOSSES
from mlgcn.nn.training import train
from mlgcn.numerics.products import transposed_copy
from mlgcn.numerics.row_threshold import above_threshold, fit_threshold
from mlgcn.settings import setting

_VECTOR_LANES = 8


@dataclasses.dataclass(frozen=True, kw_only=True)
class NetworkMethod(Method):
    """A method that trains `TwoLayerNetwork`."""

    hidden: int = setting(64, "Hidden units.", at_least=1)
    activation: str = setting("sigmoid", "Hidden activation.", choices=tuple(ACTIVATIONS))
    loss: str = setting(
        "mse", "Training loss; bpmll also learns its threshold.", choices=tuple(LOSSES)
    )
    epochs: int = setting(200, "Full-batch Adam steps.", at_least=1, below=2**24)
    learning_rate: float = setting(0.01, "Adam's step size.", above=0)
    weight_decay: float = setting(0.0, "L2 penalty on the weights.", at_least=0)
    dropout: float = setting(0.0, "Share of hidden units dropped in training.", at_least=0, below=1)
    center: bool = setting(True, "Centre the features on the labelled rows' mean.")

    partial_labels = True

    @property
    def probabilistic(self) -> bool:
        return self.loss != "bpmll"

    def working_bytes(self, n: int, d: int, c: int) -> int:
        hidden = self.hidden_units(d)
        return super().working_bytes(n, d, c) + 16 * hidden * (n + d + c)

    def hidden_units(self, d: int) -> int:
        """Returns the width of the hidden layer for d features."""
        return self.hidden

    def network(self, d: int, c: int) -> TwoLayerNetwork:
        """Returns the network for d features and c labels."""
        return TwoLayerNetwork(self.hidden_units(d), c, self.activation, self.dropout)

    def input_offset(self, x: Array, y: Array) -> Array:
        """Returns what is subtracted from the features [d] before the first layer."""
        labelled = jnp.any(~jnp.isnan(y), axis=1, keepdims=True)
        return jnp.mean(x, axis=0, where=labelled) if self.center else jnp.zeros(x.shape[1])

    def fit_network(
        self, key: Array, inputs: Array, y: Array, mix: Callable[[Array], Array] = lambda z: z
    ) -> State:
        """Trains the network so that mix(network(inputs)) are the logits of `y`."""
        (_, d), c = inputs.shape, y.shape[1]
        initial_key, training_key = jax.random.split(key)
        # Rows of whole SIMD vectors are faster on a CPU. The extra labels are unknown, so they
        # add no loss and change nothing.
        width = c + -c % _VECTOR_LANES
        padded_y = jnp.pad(y, ((0, 0), (0, width - c)), constant_values=jnp.nan)

        transposed = transposed_copy(inputs)

        def loss(params: State, dropout_key: Array) -> Array:
            return LOSSES[self.loss](
                mix(self.apply_network(params, inputs, dropout_key, transposed)), padded_y
            )

        params = train(
            training_key,
            loss,
            _with_outputs(self.network(d, c).init(initial_key, inputs[:1])["params"], width),
            epochs=self.epochs,
            learning_rate=self.learning_rate,
            weight_decay=self.weight_decay,
        )
        params = _with_outputs(params, c)
        if self.loss != "bpmll":
            return {"params": params}
        # A pairwise loss only ranks, so it leaves no meaning in a cut at 0.5.
        scores = self.scores(mix(self.apply_network(params, inputs)))
        return {"params": params, "threshold": fit_threshold(scores, y)}

    def apply_network(
        self,
        params: State,
        inputs: Array,
        dropout_key: Array | None = None,
        transposed: Array | None = None,
    ) -> Array:
        """Runs the network on [m, d]."""
        network = self.network(inputs.shape[1], params["output"]["kernel"].shape[1])
        return jnp.asarray(network.apply({"params": params}, inputs, dropout_key, transposed))

    def scores(self, logits: Array) -> Array:
        """The output activation."""
        return jax.nn.sigmoid(logits)

    def decide(self, state: State, logits: Array) -> Prediction:
        """Turns logits [m, c] into scores and decisions."""
        scores = self.scores(logits)
        if self.loss == "bpmll":
            return scores, above_threshold(state["threshold"], scores)
        return scores, scores > 0.5


@dataclasses.dataclass(frozen=True, kw_only=True)
class MLP(NetworkMethod):
    """The chapter's network with no graph: the control that shows what the graph adds."""

    def fit(self, key: Array, x: Array, y: Array) -> State:
        offset = self.input_offset(x, y)
        return {"offset": offset, **self.fit_network(key, x - offset, y)}

    def predict(self, state: State, x: Array) -> Prediction:
        return self.decide(state, self.apply_network(state["params"], x - state["offset"]))


def _with_outputs(params: State, width: int) -> State:
    """Cuts the output layer down to `width` units, or adds units with zero weights."""

    def resize(leaf: Array) -> Array:
        kept = leaf[..., :width]
        return jnp.pad(kept, [(0, 0)] * (leaf.ndim - 1) + [(0, width - kept.shape[-1])])

    return params | {"output": jax.tree.map(resize, params["output"])}
