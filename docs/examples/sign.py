"""SIGN (Frasca et al. 2020) on the graph that comes with the data.

The features are propagated once, and a plain network reads every hop of them:

    logits = f([X, A X, A^2 X, ...])

Copy this file, and run beside it:

    mlgcn-experiment --dataset=humloc,pcg --split=standard --noise=0 --methods=sign.SIGN,sage
"""

from dataclasses import dataclass

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from mlgcn import Method, Traits, setting
from mlgcn import functional as F


@dataclass(frozen=True, kw_only=True)
class SIGN(Method):
    """A network on the features of each node, of its neighbours, and of theirs."""

    hops: int = setting(3, "Propagation steps.", at_least=1)
    hidden: int = setting(128, "Hidden units.", at_least=1)
    epochs: int = setting(500, "The limit on steps.", at_least=1)
    learning_rate: float = setting(0.01, "AdamW's step size.", above=0)

    traits = Traits(edges=True, partial_labels=True)

    def fit(self, key, data):
        start_key, split_key, training_key = jax.random.split(key, 3)
        mean, network = data.x.mean(axis=0), self.network(data.y.shape[1])
        inputs = self.propagated(data.edges, data.x - mean)

        # The test nodes' labels are NaN already. Some of the others decide when to stop.
        held = F.hold_out(split_key, ~jnp.isnan(data.y).all(axis=1))[:, None]

        def loss_on(rows, params):
            return F.cross_entropy(network.apply(params, inputs), jnp.where(rows, data.y, jnp.nan))

        params, info = F.train(
            training_key,
            lambda params, _: loss_on(~held, params),
            network.init(start_key, inputs),
            epochs=self.epochs,
            optimiser=optax.adamw(self.learning_rate, weight_decay=0.1),
            validation=lambda params: loss_on(held, params),
            patience=50,
        )
        state = {"params": params, "mean": mean}
        return state, info.with_diagnostics(weight_norm=optax.tree.norm(params))

    def predict_nodes(self, state, data, nodes):
        inputs = self.propagated(data.edges, data.x - state["mean"])
        logits = self.network(data.y.shape[1]).apply(state["params"], inputs[nodes])
        return nn.sigmoid(logits), logits > 0

    def network(self, c):
        return nn.Sequential([nn.Dense(self.hidden), nn.relu, nn.Dense(c)])

    def propagated(self, edges, x):
        adjacency, hops = F.renormalise(edges), [x]
        for _ in range(self.hops):
            hops.append(F.propagate(adjacency, hops[-1]))
        return jnp.hstack(hops)
