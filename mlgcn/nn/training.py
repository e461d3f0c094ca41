"""Training with Adam, as one traceable loop."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array

from mlgcn.numerics.diagnostics import FitInfo, all_finite

Params = Any
Objective = Callable[[Params, Array], Array]

_LAST_EPOCHS = 10
_DIVERGED_RATIO = 1.05
# This keeps the derivative of Adam's square root finite at 0, and is too small to change a step.
_ROOT_EPSILON = 1e-30


def train(
    key: Array,
    loss: Objective,
    params: Params,
    *,
    epochs: int = 200,
    learning_rate: float | Array = 0.01,
    weight_decay: float | Array = 0.0,
) -> tuple[Params, FitInfo]:
    """Minimises ``loss(params, key) + weight_decay * |params|^2 / 2`` with full-batch Adam.

    Args:
        key: The source of each epoch's key, for dropout or sampling.
        loss: Maps the parameters and an epoch's key to a scalar.
        params: The initial parameters, as any tree of arrays.
        epochs: The number of steps. Static under `jit`.
        learning_rate: Adam's step size. It may be traced and differentiated.
        weight_decay: The strength of the penalty. It may be traced and differentiated.

    Returns:
        The trained parameters, and a `FitInfo` with the penalised loss before each epoch. Training
        has diverged if a parameter is not finite. Saturated units keep a diverged loss finite, so
        it has also diverged if the last ten losses are all more than 5% above the first.

    Example:
        >>> import jax
        >>> from mlgcn import functional as F
        >>> def loss(w, key):
        ...     return (w - 3) ** 2
        >>> w, info = F.train(jax.random.key(0), loss, 0.0, learning_rate=0.1)
        >>> round(float(w), 2), float(info.losses[0]), bool(info.diverged)
        (3.0, 9.0, False)
    """

    def penalised(params: Params, key: Array) -> Array:
        squares = sum(jnp.sum(leaf**2) for leaf in jax.tree.leaves(params))
        return loss(params, key) + weight_decay / 2 * squares

    optimiser = optax.adam(learning_rate, eps_root=_ROOT_EPSILON)

    def step(carry: tuple[Params, Any], epoch: Array) -> tuple[tuple[Params, Any], Array]:
        params, moments = carry
        value, gradient = jax.value_and_grad(penalised)(params, jax.random.fold_in(key, epoch))
        updates, moments = optimiser.update(gradient, moments, params)
        return (optax.apply_updates(params, updates), moments), value

    (params, _), losses = jax.lax.scan(step, (params, optimiser.init(params)), jnp.arange(epochs))
    improved = losses[-_LAST_EPOCHS:].min() <= losses[0] + (_DIVERGED_RATIO - 1) * abs(losses[0])
    return params, FitInfo(losses, steps=epochs, diverged=~(improved & all_finite(params)))
