"""Now `mlgcn.nn.gcn`, whose `GCN` also takes the graph."""

import flax.linen as nn
from jax import Array

from mlgcn.nn.gcn import ACTIVATIONS, GraphConvolution, Propagated, dropout


class TwoLayerNetwork(nn.Module):
    """activation(X W0) W1: the logits of a `GCN` without a graph, with the same parameters."""

    hidden: int
    labels: int
    activation: str = "sigmoid"
    dropout: float = 0.0
    use_bias: bool = False

    @nn.compact
    def __call__(
        self, x: Array, dropout_key: Array | None = None, transposed: Array | None = None
    ) -> Array:
        first = GraphConvolution(self.hidden, self.use_bias, name="hidden")
        second = GraphConvolution(self.labels, self.use_bias, name="output")
        hidden = ACTIVATIONS[self.activation](first(None, Propagated(x, transposed)))
        return second(None, dropout(dropout_key, hidden, self.dropout))
