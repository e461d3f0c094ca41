"""BP-MLL (Zhang and Zhou 2006)."""

import dataclasses
import math

import jax.numpy as jnp
from jax import Array

from mlgcn.methods import network
from mlgcn.methods.contract import FitInfo, Grid, Method, Prediction, TrainingSet, Traits
from mlgcn.methods.mlp import MLPState
from mlgcn.nn.gcn import GCN, precompute
from mlgcn.nn.losses import LOSSES
from mlgcn.settings import setting

_FEATURES_PER_UNIT = 5


@dataclasses.dataclass(frozen=True, kw_only=True)
class BPMLL(Method):
    """Two tanh layers with biases, the pairwise exponential loss and a learned threshold."""

    hidden: int = setting(
        0, "Hidden units; 0 takes a fifth of the features, rounded up.", at_least=0
    )
    epochs: int = setting(200, "Full-batch Adam steps.", at_least=1, below=2**24)
    learning_rate: float = setting(0.01, "Adam's step size.", above=0)
    weight_decay: float = setting(1e-3, "L2 penalty on the parameters.", at_least=0)
    dropout: float = network.dropout_setting(0.0)
    center: bool = setting(True, "Centre the features on the labelled rows' mean.")

    patience = 0
    state_type = MLPState
    traits = Traits(
        partial_labels=True,
        probabilistic=False,
        score_range=(-1.0, 1.0),
        padding=True,
        solver_advice=network.DIVERGENCE_ADVICE,
    )

    def fit(self, key: Array, data: TrainingSet) -> tuple[MLPState, FitInfo]:
        net, loss = self._network(data.x.shape[1], data.y.shape[1]), LOSSES["bpmll"]
        offset = network.input_offset(data, self.center)
        inputs = precompute(None, data.x - offset)
        params, info = network.train_network(key, net, None, inputs, data, loss, self)
        scores = jnp.tanh(network.logits_of(net, params, None, inputs))
        return MLPState(offset, params, network.threshold_for(loss, scores, data.y)), info

    def holds_rows(self, state: MLPState) -> bool:
        return False

    def predict(self, state: MLPState, x: Array) -> Prediction:
        net = self._network(x.shape[1], network.label_count(state.params))
        logits = network.logits_of(net, state.params, None, x - state.offset)
        return network.decide(jnp.tanh(logits), state.threshold)

    def tuning_grid(self) -> Grid:
        return {"weight_decay": (1e-3, 1e-4, 4e-3), "learning_rate": (0.01, 0.002)}

    def check(self, n: int, d: int, c: int) -> None:
        network.check_label_count(LOSSES["bpmll"], c)

    def working_bytes(self, n: int, d: int, c: int, sizes: None) -> int:
        hidden = self._network(d, c).hidden
        return super().working_bytes(n, d, c, sizes) + network.network_bytes(n, d, c, hidden)

    def _network(self, d: int, c: int) -> GCN:
        hidden = self.hidden or math.ceil(d / _FEATURES_PER_UNIT)
        return GCN(hidden, c, jnp.tanh, self.dropout, use_bias=True)
