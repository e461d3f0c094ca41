"""GraphSAGE with the mean aggregator (Hamilton, Ying and Leskovec 2017).

    h_i' = activation(W_own h_i + W_neighbours mean_j h_j + b)

The mean is over all of i's neighbours, under the edges' weights. As in PyTorch Geometric's
`SAGEConv`, the neighbours are not sampled, and the result is not scaled to length 1.
"""

import dataclasses
from collections.abc import Callable

import flax.linen as nn
import jax
from jax import Array

from mlgcn.data.edges import Edges
from mlgcn.graph.sparse import Graph, neighbour_mean
from mlgcn.methods.message_passing import MessagePassing
from mlgcn.numerics.products import tall_product


class SAGELayer(nn.Module):
    """One layer with this many `features`, followed by its `activation`."""

    features: int
    activation: Callable[[Array], Array] = jax.nn.identity

    @nn.compact
    def __call__(self, graph: Graph | Edges, senders: Array, receivers: Array) -> Array:
        # PyTorch's default for a linear layer: uniform within 1 / sqrt(inputs).
        start = nn.initializers.variance_scaling(1 / 3, "fan_in", "uniform")
        shape = (senders.shape[1], self.features)
        own, of_neighbours = self.param("own", start, shape), self.param("neighbours", start, shape)
        # The mean costs less on whichever side of the product is narrower.
        if shape[0] <= self.features:
            around = tall_product(neighbour_mean(graph, senders), of_neighbours, None)
        else:
            around = neighbour_mean(graph, tall_product(senders, of_neighbours, None))
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        return self.activation(tall_product(receivers, own, None) + around + bias)


@dataclasses.dataclass(frozen=True, kw_only=True)
class GraphSAGE(MessagePassing):
    """Two layers that each join a row's own values with the mean of its neighbours'."""

    def layers(self, c: int) -> tuple[SAGELayer, SAGELayer]:
        return SAGELayer(self.hidden, jax.nn.relu), SAGELayer(c)
