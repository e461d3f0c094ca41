"""Training with Adam, as one traceable loop."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array

Params = Any

_LAST_EPOCHS = 10
_DIVERGED_RATIO = 1.05


def train(
    key: Array,
    loss: Callable[[Params, Array], Array],
    params: Params,
    *,
    epochs: int,
    learning_rate: float,
    weight_decay: float,
) -> Params:
    """Minimises loss(params, key) + weight_decay |params|^2 / 2, with a new key in each epoch.

    Returns:
        The trained parameters, or NaN in their place if training diverged. Saturating units keep
        a diverged loss finite, so one that ends well above where it began counts too.
    """

    def penalised(params: Params, key: Array) -> Array:
        squares = sum(jnp.sum(leaf**2) for leaf in jax.tree.leaves(params)) if weight_decay else 0
        return loss(params, key) + weight_decay / 2 * squares

    params, losses = descend(key, penalised, params, optax.adam(learning_rate), epochs)
    sound = losses[-_LAST_EPOCHS:].min() <= _DIVERGED_RATIO * losses[0]
    return jax.tree.map(lambda leaf: jnp.where(sound, leaf, jnp.nan), params)


def descend(
    key: Array,
    loss: Callable[[Params, Array], Array],
    params: Params,
    optimiser: optax.GradientTransformation,
    steps: int,
) -> tuple[Params, Array]:
    """Returns the parameters after this many steps, and the loss before each step."""

    def step(carry: tuple[Params, Any], number: Array) -> tuple[tuple[Params, Any], Array]:
        params, moments = carry
        value, gradient = jax.value_and_grad(loss)(params, jax.random.fold_in(key, number))
        updates, moments = optimiser.update(gradient, moments, params)
        return (optax.apply_updates(params, updates), moments), value

    (params, _), losses = jax.lax.scan(step, (params, optimiser.init(params)), jnp.arange(steps))
    return params, losses
