"""APPNP (Gasteiger, Bojchevski and Günnemann 2019) on mlgcn's learned graph.

A network scores each row alone, H = f(X). Personalised PageRank then spreads those scores:

    Z <- (1 - alpha) A Z + alpha H

Copy this file, and run beside it:

    mlgcn-experiment --dataset=emotions,flags --methods=appnp.APPNP,gcn,mlknn
"""

from dataclasses import dataclass
from typing import NamedTuple

import flax.linen as nn
import jax

from mlgcn import Method, Traits, setting
from mlgcn import functional as F


class State(NamedTuple):
    params: dict
    rows: jax.Array  # The fitted rows [n, d], among which a new row finds its neighbours.
    degrees: jax.Array  # Their degrees in the graph [n].
    logits: jax.Array  # Their Z [n, c].


@dataclass(frozen=True, kw_only=True)
class APPNP(Method):
    """Predicts with a small network, then propagates with personalised PageRank."""

    k: int = setting(10, "Neighbours per row.", at_least=1)
    hidden: int = setting(64, "Hidden units.", at_least=1)
    alpha: float = setting(0.2, "The chance of a restart at the row itself.", above=0, below=1)
    steps: int = setting(10, "Propagation steps.", at_least=1)
    epochs: int = setting(200, "Full-batch Adam steps.", at_least=1)
    learning_rate: float = setting(0.01, "Adam's step size.", above=0)
    weight_decay: float = setting(1e-3, "L2 penalty on the parameters.", at_least=0)

    state_type = State
    traits = Traits(transductive=True, partial_labels=True)

    def fit(self, key, data):
        adjacency = F.renormalise(F.affinity(data.x, k=self.k))
        network, x = self.network(data.y.shape[1]), data.x - data.x.mean(axis=0)

        def logits(params):
            return self.pagerank(network.apply(params, x), lambda z: F.propagate(adjacency, z))

        start_key, training_key = jax.random.split(key)
        params, info = F.train(
            training_key,
            lambda params, _: F.cross_entropy(logits(params), data.y),
            network.init(start_key, x),
            epochs=self.epochs,
            learning_rate=self.learning_rate,
            weight_decay=self.weight_decay,
        )
        return State(params, data.x, adjacency.degrees, logits(params)), info

    def predict(self, state, x):
        links = F.affinity(state.rows, k=self.k, queries=x)
        own = self.network(state.logits.shape[1]).apply(state.params, x - state.rows.mean(axis=0))
        z = self.pagerank(own, lambda z: F.propagate_to_new(links, state.degrees, state.logits, z))
        return nn.sigmoid(z), z > 0

    def predict_fitted(self, state):
        return nn.sigmoid(state.logits), state.logits > 0

    def tuning_grid(self):
        return {"alpha": (0.2, 0.1, 0.5), "weight_decay": (1e-3, 1e-4)}

    def network(self, c):
        return nn.Sequential([nn.Dense(self.hidden), nn.relu, nn.Dense(c)])

    def pagerank(self, own, propagate):
        def step(_, z):
            return (1 - self.alpha) * propagate(z) + self.alpha * own

        return jax.lax.fori_loop(0, self.steps, step, own)
