"""Now `mlgcn.nn.training`, whose `train` also returns how training went."""

from typing import Any

import jax
import jax.numpy as jnp

from mlgcn.nn import training


def train(*arguments: Any, **settings: Any) -> training.Params:
    """Returns the trained parameters, or NaN in their place if training diverged."""
    params, info = training.train(*arguments, **settings)
    return jax.tree.map(lambda leaf: jnp.where(info.diverged, jnp.nan, leaf), params)
