"""The graph attention network (Veličković et al. 2018). With z = W h, each head computes

    h_i' = sum_j a_ij z_j        a_ij = softmax over j of LeakyReLU(u . z_j + v . z_i)

j runs over i's neighbours and i itself. The heads are joined side by side. The edges' weights only
say which edges exist, and the attention itself is not dropped out.
"""

import dataclasses
from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jax.lax import stop_gradient

from mlgcn.data.edges import Edges
from mlgcn.errors import InputError
from mlgcn.graph.sparse import Graph, ends_of, neighbour_sum
from mlgcn.methods.message_passing import MessagePassing
from mlgcn.numerics.products import tall_product
from mlgcn.settings import setting

_NEGATIVE_SLOPE = 0.2


class AttentionLayer(nn.Module):
    """One layer with this many `features`, shared among its `heads`, and then its `activation`."""

    features: int
    heads: int = 1
    activation: Callable[[Array], Array] = jax.nn.identity

    @nn.compact
    def __call__(self, graph: Graph | Edges, senders: Array, receivers: Array) -> Array:
        start, width = nn.initializers.glorot_uniform(), self.features // self.heads
        kernel = self.param("kernel", start, (senders.shape[1], self.features))
        u, v = (self.param(name, start, (self.heads, width)) for name in ("sender", "receiver"))
        sent = tall_product(senders, kernel, None)
        own = sent if receivers is senders else tall_product(receivers, kernel, None)
        graph = graph.without_loops() if isinstance(graph, Edges) else graph
        by_head = zip(jnp.hsplit(sent, self.heads), jnp.hsplit(own, self.heads), u, v, strict=True)
        joined = jnp.hstack([_attend(graph, *head) for head in by_head])
        return self.activation(joined + self.param("bias", nn.initializers.zeros, (self.features,)))


def _attend(graph: Graph | Edges, sent: Array, own: Array, u: Array, v: Array) -> Array:
    """Returns one head's sums [m, w], from the z of the senders [n, w] and of the receivers."""
    (sources, targets), of_senders, of_receivers = ends_of(graph), sent @ u, own @ v
    to_itself = nn.leaky_relu(own @ (u + v), _NEGATIVE_SLOPE)
    before = stop_gradient(of_senders[sources] + of_receivers[targets])
    scores = jnp.where(graph.weights > 0, nn.leaky_relu(before, _NEGATIVE_SLOPE), -jnp.inf)
    # Subtracting each row's largest score changes no softmax, and keeps it from overflowing.
    largest = stop_gradient(to_itself).at[targets].max(scores)
    attention = jnp.exp(scores - largest[targets])

    # A last column of ones adds up the attention itself, which is the softmax's denominator.
    sent, own = (jnp.pad(z, ((0, 0), (0, 1)), constant_values=1) for z in (sent, own))
    sums = jnp.exp(to_itself - largest)[:, None] * own
    # On either side of the LeakyReLU's bend, the attention is a factor of the sender times one of
    # the receiver. Taking the gradient through those is many times as fast as through every edge.
    for slope, is_on_side in ((1, before > 0), (_NEGATIVE_SLOPE, before <= 0)):
        side = graph._replace(weights=attention * is_on_side)
        sums += _growth(slope * of_receivers) * neighbour_sum(
            side, _growth(slope * of_senders) * sent
        )
    return sums[:, :-1] / sums[:, -1:]


def _growth(exponents: Array) -> Array:
    """Returns ones [n, 1] that have the gradient of exp(exponents), relative to its value."""
    return jnp.exp(exponents - stop_gradient(exponents))[:, None]


@dataclasses.dataclass(frozen=True, kw_only=True)
class GAT(MessagePassing):
    """Two layers in which each row learns how much to attend to each of its neighbours."""

    heads: int = setting(4, "Attention heads, which share the hidden units.", at_least=1, below=65)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.hidden % self.heads:
            raise InputError(f"hidden={self.hidden} must be a multiple of heads={self.heads}")

    def layers(self, c: int) -> tuple[AttentionLayer, AttentionLayer]:
        return AttentionLayer(self.hidden, self.heads, jax.nn.elu), AttentionLayer(c)
