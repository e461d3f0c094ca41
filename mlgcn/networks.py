"""The chapter's two-layer network."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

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
    def __call__(self, x: Array, dropout_key: Array | None = None) -> Array:
        """Maps [n, d] to [n, c], with dropout on the hidden units if a key is given."""
        glorot = nn.initializers.glorot_uniform()
        hidden = nn.Dense(self.hidden, self.use_bias, kernel_init=glorot, name="hidden")(x)
        hidden = ACTIVATIONS[self.activation](hidden)
        hidden = nn.Dropout(self.dropout, deterministic=dropout_key is None)(
            hidden, rng=dropout_key
        )
        return nn.Dense(self.labels, self.use_bias, kernel_init=glorot, name="output")(hidden)
