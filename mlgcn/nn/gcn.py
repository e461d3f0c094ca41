"""The chapter's two-layer network."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.numerics.products import tall_product

ACTIVATIONS = {"sigmoid": jax.nn.sigmoid, "relu": jax.nn.relu, "tanh": jnp.tanh}


class TwoLayerNetwork(nn.Module):
    """f(X) = activation(X W0) W1, so that Eq. 5 is sigmoid(A f(A X)).

    The two products with A are left to the caller: A X never changes, and is computed once
    rather than in every epoch, and the second is cheaper at width c than at the hidden width.
    """

    hidden: int
    labels: int
    activation: str = "sigmoid"
    dropout: float = 0.0
    use_bias: bool = False

    @nn.compact
    def __call__(
        self, x: Array, dropout_key: Array | None = None, transposed: Array | None = None
    ) -> Array:
        """Maps [n, d] to [n, c].

        Args:
            x: The rows.
            dropout_key: If given, hidden units are dropped.
            transposed: `transposed_copy(x)`, which makes the gradient cheaper.
        """
        hidden = self._layer("hidden", self.hidden, transposed)(x)
        hidden = ACTIVATIONS[self.activation](hidden)
        hidden = nn.Dropout(self.dropout, deterministic=dropout_key is None)(
            hidden, rng=dropout_key
        )
        return self._layer("output", self.labels, None)(hidden)

    @nn.nowrap
    def _layer(self, name: str, width: int, transposed: Array | None) -> nn.Dense:
        return nn.Dense(
            width,
            self.use_bias,
            kernel_init=nn.initializers.glorot_uniform(),
            dot_general=lambda x, w, *_, **__: tall_product(x, w, transposed),
            name=name,
        )
