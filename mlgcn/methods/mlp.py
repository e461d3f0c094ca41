"""The chapter's network without a graph."""

import dataclasses
from typing import NamedTuple

import jax
from jax import Array

from mlgcn.methods import network
from mlgcn.methods.contract import FitInfo, Prediction, TrainingSet, Traits
from mlgcn.nn.gcn import precompute
from mlgcn.nn.losses import LOSSES
from mlgcn.nn.training import Params


class MLPState(NamedTuple):
    """The features' `offset` [d], the `params`, and a ranking loss's `threshold` [c + 1]."""

    offset: Array
    params: Params
    threshold: Array | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class MLP(network.NetworkMethod):
    """The chapter's network with no graph: the control that shows what the graph adds."""

    state_type = MLPState

    @property
    def traits(self) -> Traits:
        return Traits(
            partial_labels=True,
            probabilistic=not LOSSES[self.loss].ranks_only,
            score_range=(0.0, 1.0),
            padding=True,
            groups=self.patience > 0,
            solver_advice=network.DIVERGENCE_ADVICE,
            learning_advice=network.LEARNING_ADVICE,
        )

    def fit(self, key: Array, data: TrainingSet) -> tuple[MLPState, FitInfo]:
        net, loss = self.network(data.y.shape[1]), LOSSES[self.loss]
        offset = network.input_offset(data, self.center)
        inputs = precompute(None, data.x - offset)
        params, info = network.train_network(key, net, None, inputs, data, loss, self)
        scores = jax.nn.sigmoid(network.logits_of(net, params, None, inputs))
        return MLPState(offset, params, network.threshold_for(loss, scores, data.y)), info

    def holds_rows(self, state: MLPState) -> bool:
        return False

    def predict(self, state: MLPState, x: Array) -> Prediction:
        net = self.network(network.label_count(state.params))
        logits = network.logits_of(net, state.params, None, x - state.offset)
        return network.decide(jax.nn.sigmoid(logits), state.threshold)

    def working_bytes(self, n: int, d: int, c: int, sizes: None) -> int:
        return super().working_bytes(n, d, c, sizes) + network.network_bytes(n, d, c, self.hidden)
