"""Eq. 5: the two-layer graph convolutional network."""

from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.data.edges import Edges
from mlgcn.graph.adjacency import Adjacency, propagate
from mlgcn.graph.sparse import Graph
from mlgcn.numerics.products import tall_product, transposed_copy
from mlgcn.runtime.padding import round_up

ACTIVATIONS = {"sigmoid": jax.nn.sigmoid, "relu": jax.nn.relu, "tanh": jnp.tanh}
_VECTOR_LANES = 8
_DRAWN_ROWS = 2**16

# None stands for a graph without edges, whose A is the identity.
AnyGraph = Graph | Edges | Adjacency | None


class Propagated(NamedTuple):
    """A X [n, d], and a transposed copy for quick gradients. A layer accepts it instead of X."""

    values: Array
    transposed: Array | None = None


class GCN(nn.Module):
    """Eq. 5: H = sigmoid(A activation(A X W0) W1).

    The parameters are `hidden/kernel`, which is W0 [d, hidden], and `output/kernel`, which is W1
    [hidden, labels]. With `graph=None` the network is a plain multilayer perceptron.

    Attributes:
        hidden: The number of hidden units.
        labels: The number of outputs, c.
        activation: The activation function of the hidden layer.
        dropout: The share of hidden units dropped when a `dropout_key` is given. It may be traced.
        use_bias: Whether the layers have biases. Eq. 5 has none.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from mlgcn import functional as F
        >>> x = jnp.array([[0.0], [1], [3]])
        >>> graph = F.Graph(jnp.array([[1], [0], [1]]), jnp.ones((3, 1)))
        >>> net = F.GCN(hidden=8, labels=2)
        >>> net.apply(net.init(jax.random.key(0), graph, x), graph, x).shape
        (3, 2)
    """

    hidden: int
    labels: int
    activation: Callable[[Array], Array] = jax.nn.sigmoid
    dropout: float | Array = 0.0
    use_bias: bool = False

    def __call__(
        self, graph: AnyGraph, x: Array | Propagated, dropout_key: Array | None = None
    ) -> Array:
        """Maps the features [n, d] of the graph's rows to scores [n, c] in (0, 1)."""
        return jax.nn.sigmoid(self.logits(graph, x, dropout_key))

    @nn.compact
    def logits(
        self, graph: AnyGraph, x: Array | Propagated, dropout_key: Array | None = None
    ) -> Array:
        """Returns Eq. 5 before its last sigmoid. The losses take these logits."""
        first = GraphConvolution(self.hidden, self.use_bias, name="hidden")
        second = GraphConvolution(self.labels, self.use_bias, name="output")
        hidden = self.activation(first(graph, x))
        return second(graph, dropout(dropout_key, hidden, self.dropout))


class GraphConvolution(nn.Module):
    """One layer of Eq. 5 without its activation: A X W, with W initialised as Glorot uniform.

    Attributes:
        features: The number of columns of W.
        use_bias: Whether a bias is added to the result.

    Example:
        >>> import jax.numpy as jnp
        >>> from mlgcn import functional as F
        >>> graph = F.Graph(jnp.array([[1], [0]]), jnp.ones((2, 1)))
        >>> params = {"params": {"kernel": jnp.array([[2.0]])}}
        >>> F.GraphConvolution(1).apply(params, graph, jnp.array([[1.0], [3.0]])).tolist()
        [[4.0], [4.0]]
    """

    features: int
    use_bias: bool = False

    @nn.compact
    def __call__(self, graph: AnyGraph, x: Array | Propagated) -> Array:
        """Maps `x` [n, d] to [n, features]."""
        if isinstance(x, Propagated):
            graph = None
        values, transposed = x if isinstance(x, Propagated) else Propagated(jnp.asarray(x))
        shape = (values.shape[1], self.features)
        kernel = self.param("kernel", nn.initializers.glorot_uniform(), shape)

        # A CPU is faster when each row fills a whole number of SIMD vectors.
        extra_columns = round_up(self.features, _VECTOR_LANES) - self.features
        output = tall_product(values, jnp.pad(kernel, ((0, 0), (0, extra_columns))), transposed)
        if graph is not None:
            output = propagate(graph, output)
        output = output[:, : self.features]

        if self.use_bias:
            output += self.param("bias", nn.initializers.zeros, (self.features,))
        return output


def precompute(graph: AnyGraph, x: Array) -> Propagated:
    """Computes A X, which is the same in every epoch while the graph is fixed.

    Args:
        graph: The graph over n rows, or None.
        x: Their features [n, d].

    Returns:
        A record that `GCN` accepts instead of `x`, and that gives the same scores.

    Example:
        >>> import jax.numpy as jnp
        >>> from mlgcn import functional as F
        >>> graph = F.Graph(jnp.array([[1], [0]]), jnp.ones((2, 1)))
        >>> F.precompute(graph, jnp.array([[1.0], [3.0]])).values.tolist()
        [[2.0], [2.0]]
    """
    values = jnp.asarray(x) if graph is None else propagate(graph, x)
    return Propagated(values, transposed_copy(values))


def dropout(key: Array | None, values: Array, rate: float | Array) -> Array:
    """Zeroes a share `rate` of the values and scales up the rest, if there is a `key`.

    Flax's own dropout cannot take a traced rate.
    """
    if key is None or (isinstance(rate, int | float) and rate == 0):
        return values
    return jnp.where(_kept(key, 1 - rate, values.shape), values / (1 - rate), 0)


def _kept(key: Array, share: float | Array, shape: tuple[int, ...]) -> Array:
    """Draws a mask in blocks of rows, because a draw holds many bytes for each of its values."""
    if len(shape) < 2 or shape[0] <= _DRAWN_ROWS:
        return jax.random.bernoulli(key, share, shape)
    # The first block is drawn as a smaller mask is, so that padding changes no row's draw.
    later = jax.random.split(jax.random.fold_in(key, 1), (shape[0] - 1) // _DRAWN_ROWS)
    keys = jnp.concatenate([key[None], later])
    blocks = jax.lax.map(lambda own: _kept(own, share, (_DRAWN_ROWS, *shape[1:])), keys)
    return blocks.reshape(-1, *shape[1:])[: shape[0]]
