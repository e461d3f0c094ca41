"""RethinkNet (Yang et al. 2019)."""

import dataclasses
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array

from mlgcn.methods.contract import FitInfo, Grid, Method, Prediction, TrainingSet, Traits
from mlgcn.methods.costs import COSTS, Counts, count_outcomes
from mlgcn.methods.network import DIVERGENCE_ADVICE
from mlgcn.nn.gcn import dropout
from mlgcn.nn.losses import mean_over_known
from mlgcn.nn.training import Params, train
from mlgcn.settings import setting


class RethinkingNetwork(nn.Module):
    """A ReLU layer, then an LSTM that reads the same input at every step and revises its answer."""

    hidden: int
    labels: int
    steps: int
    dropout: float

    @nn.compact
    def __call__(self, x: Array, dropout_key: Array | None = None) -> Array:
        """Maps [n, d] to the logits of every step [steps, n, c]."""
        embedded = nn.relu(nn.Dense(self.hidden, name="embedding")(x))
        # The input never changes, so its part of the gates is computed once; nn.LSTMCell would
        # repeat that product at every step.
        from_input = nn.Dense(4 * self.hidden, name="input_gates")(embedded)
        from_state = nn.Dense(
            4 * self.hidden, False, kernel_init=nn.initializers.orthogonal(), name="state_gates"
        )
        output = nn.Dense(self.labels, name="output")
        kept = dropout(dropout_key, jnp.ones_like(embedded), self.dropout)

        state = cell = jnp.zeros_like(embedded)
        logits = []
        for step in range(self.steps):
            gates = from_input + from_state(state * kept) if step else from_input
            write, forget, read, candidate = jnp.split(nn.sigmoid(gates), 4, axis=1)
            cell = forget * cell + write * candidate
            state = read * nn.sigmoid(cell)
            logits.append(output(state))
        return jnp.stack(logits)


class RethinkNetState(NamedTuple):
    """The features' `mean` [d], and the network's `params`."""

    mean: Array
    params: Params


@dataclasses.dataclass(frozen=True, kw_only=True)
class RethinkNet(Method):
    """A recurrent network trained with cross-entropy at every step. The last step predicts."""

    hidden: int = setting(128, "Units in the ReLU layer and in the LSTM.", at_least=1)
    steps: int = setting(3, "Rethinking steps.", at_least=1, below=33)
    cost: str = setting(
        "hamming",
        "The cost that reweights later steps; hamming weighs all alike.",
        choices=COSTS,
    )
    epochs: int = setting(200, "Full-batch Adam steps.", at_least=1, below=2**24)
    learning_rate: float = setting(0.01, "Adam's step size.", above=0)
    weight_decay: float = setting(5e-4, "L2 penalty on the parameters.", at_least=0)
    dropout: float = setting(
        0.25, "Share of the recurrent state dropped in training.", at_least=0, below=1
    )

    state_type = RethinkNetState
    traits = Traits(partial_labels=True, padding=True, row_cost=30, solver_advice=DIVERGENCE_ADVICE)

    def tuning_grid(self) -> Grid:
        return {"weight_decay": (5e-4, 1e-4, 2e-3)}

    def working_bytes(self, n: int, d: int, c: int, sizes: None) -> int:
        # Four float32 copies of four gates: for each row and step, and in the weights.
        gates = 64 * self.hidden * (n * self.steps + d + 2 * self.hidden)
        return super().working_bytes(n, d, c, sizes) + gates

    def fit(self, key: Array, data: TrainingSet) -> tuple[RethinkNetState, FitInfo]:
        y, mean = data.y, data.mean(data.x)
        inputs, network = data.x - mean, self._network(y.shape[1])

        def loss(params: Params, dropout_key: Array) -> Array:
            logits = jnp.asarray(network.apply({"params": params}, inputs, dropout_key))
            errors = optax.sigmoid_binary_cross_entropy(logits, jnp.nan_to_num(y))
            if self.cost != "hamming":
                weights = [label_weights(y, before > 0, self.cost) for before in logits[:-1]]
                errors *= jnp.stack([jnp.ones_like(y), *weights])
            return mean_over_known(errors.sum(axis=0), y)

        initial_key, training_key = jax.random.split(key)
        params, info = train(
            training_key,
            loss,
            network.init(initial_key, inputs[:1])["params"],
            epochs=self.epochs,
            learning_rate=self.learning_rate,
            weight_decay=self.weight_decay,
        )
        return RethinkNetState(mean, params), info

    def holds_rows(self, state: RethinkNetState) -> bool:
        return False

    def predict(self, state: RethinkNetState, x: Array) -> Prediction:
        network = self._network(len(state.params["output"]["bias"]))
        logits = jnp.asarray(network.apply({"params": state.params}, x - state.mean))
        scores = jax.nn.sigmoid(logits[-1])
        return scores, scores > 0.5

    def _network(self, c: int) -> RethinkingNetwork:
        return RethinkingNetwork(self.hidden, c, self.steps, self.dropout)


def label_weights(y: Array, predicted: Array, cost: str) -> Array:
    """Weights each label of `predicted` [n, c] by the cost of flipping it, scaled to mean 1."""
    others = [mark.sum(axis=1, keepdims=True) - mark for mark in count_outcomes(y, predicted)]

    def cost_with_label(value: int) -> Array:
        own = count_outcomes(y, jnp.full_like(y, value))
        return COSTS[cost](Counts(*map(jnp.add, others, own)))

    weights = abs(cost_with_label(0) - cost_with_label(1))
    mean = mean_over_known(weights, y)
    return jnp.where(mean > 0, weights / mean, 1.0)
