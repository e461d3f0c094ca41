"""BP-MLL (Zhang and Zhou 2006)."""

import dataclasses
import math

import jax.numpy as jnp
from jax import Array

from mlgcn.methods.mlp import MLP
from mlgcn.nn.gcn import TwoLayerNetwork
from mlgcn.settings import setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class BPMLL(MLP):
    """Two tanh layers with biases, the pairwise exponential loss and a learned threshold."""

    hidden: int = setting(
        0, "Hidden units; 0 takes a fifth of the features, rounded up.", at_least=0
    )
    weight_decay: float = setting(1e-3, "L2 penalty on the parameters.", at_least=0)
    activation: str = dataclasses.field(default="tanh", init=False)
    loss: str = dataclasses.field(default="bpmll", init=False)

    score_range = (-1.0, 1.0)

    def hidden_units(self, d: int) -> int:
        return self.hidden or math.ceil(d / 5)

    def network(self, d: int, c: int) -> TwoLayerNetwork:
        return super().network(d, c).clone(use_bias=True)

    def scores(self, logits: Array) -> Array:
        return jnp.tanh(logits)
