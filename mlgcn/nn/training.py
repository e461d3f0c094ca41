"""The one training loop, which is traceable, takes any optax optimiser, and can stop early."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from mlgcn.errors import InputError
from mlgcn.numerics.diagnostics import FitInfo, all_finite

Params = Any
Objective = Callable[[Params, Array], Array]
# Maps the parameters, the optimiser's state and an epoch's number to the next two, and a loss.
Epoch = Callable[[Params, Any, Array], tuple[Params, Any, Array]]

_LAST_EPOCHS = 10
_DIVERGED_RATIO = 1.05
# This keeps the derivative of Adam's square root finite at 0, and is too small to change a step.
_ROOT_EPSILON = 1e-30
_LEARNING_RATE = 0.01


class Trained(NamedTuple):
    """The `best` parameters, the `last` ones, and how training went.

    The two differ only with early stopping.
    """

    best: Params
    last: Params
    info: FitInfo


class _Progress(NamedTuple):
    params: Params
    moments: Any
    epoch: Array
    losses: Array
    validation_losses: Array
    best_params: Params
    best_loss: Array
    best_epoch: Array


def train(
    key: Array,
    loss: Objective,
    params: Params,
    *,
    epochs: int = 200,
    learning_rate: float | Array | None = None,
    weight_decay: float | Array = 0.0,
    optimiser: optax.GradientTransformation | None = None,
    validation: Callable[[Params], Array] | None = None,
    patience: int | Array = 20,
) -> tuple[Params, FitInfo]:
    """Minimises ``loss(params, key) + weight_decay * |params|^2 / 2``, one step in each epoch.

    Args:
        key: The source of each epoch's key, for dropout or sampling.
        loss: Maps the parameters and an epoch's key to a scalar.
        params: The initial parameters, as any tree of arrays.
        epochs: The number of steps, or the limit on them. Static under `jit`.
        learning_rate: Adam's step size, by default 0.01. It may be traced and differentiated.
        weight_decay: The strength of the penalty. It may be traced and differentiated.
        optimiser: Any of optax's, in place of Adam.
        validation: Maps the parameters to a loss on rows that `loss` leaves out; see `hold_out`.
            Training then stops early, which reverse mode cannot differentiate.
        patience: How many epochs to wait for a lower validation loss.

    Returns:
        The trained parameters, and a `FitInfo` with the penalised loss before each epoch. With
        `validation`, they are the best epoch's, and the diagnostics hold `best_step` and each
        epoch's `validation_loss`. Training has diverged if a parameter is not finite. Saturated
        units keep a diverged loss finite, so it has also diverged if the last ten losses are all
        more than 5% above the first.

    Example:
        >>> import jax, optax
        >>> from mlgcn import functional as F
        >>> def loss(w, key):
        ...     return (w - 3) ** 2
        >>> w, info = F.train(jax.random.key(0), loss, 0.0, learning_rate=0.1)
        >>> round(float(w), 2), float(info.losses[0]), bool(info.diverged)
        (3.0, 9.0, False)
        >>> stop = {"validation": lambda w: (w - 2.25) ** 2, "patience": 3}
        >>> w, info = F.train(jax.random.key(0), loss, 0.0, optimiser=optax.sgd(0.25), **stop)
        >>> float(w), int(info.diagnostics["best_step"]), int(info.steps)
        (2.25, 2, 5)
    """
    if optimiser is None:
        rate = _LEARNING_RATE if learning_rate is None else learning_rate
        optimiser = optax.adam(rate, eps_root=_ROOT_EPSILON)
    elif learning_rate is not None:
        raise InputError(
            "an optimiser has its own step size, so give it or learning_rate, not both"
        )

    def penalised(params: Params, epoch: Array) -> Array:
        squares = sum(jnp.sum(leaf**2) for leaf in jax.tree.leaves(params))
        return loss(params, jax.random.fold_in(key, epoch)) + weight_decay / 2 * squares

    params = jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.result_type(leaf, float)), params)
    step, moments = descent(penalised, optimiser), optimiser.init(params)
    best, last, info = run_epochs(step, params, moments, epochs, validation, patience)
    losses: Any = info.losses
    latest = losses[jnp.maximum(info.steps - 1 - jnp.arange(min(_LAST_EPOCHS, epochs)), 0)]
    improved = latest.min() <= losses[0] + (_DIVERGED_RATIO - 1) * abs(losses[0])
    return best, info._replace(diverged=~(improved & all_finite(last)))


def descent(loss: Objective, optimiser: optax.GradientTransformation) -> Epoch:
    """Returns one step of the optimiser on ``loss(params, argument)``."""
    update = optax.with_extra_args_support(optimiser).update

    def step(params: Params, moments: Any, argument: Any) -> tuple[Params, Any, Array]:
        value, gradient = jax.value_and_grad(loss)(params, argument)
        # A line search, as in L-BFGS, needs the loss itself.
        extras = {"value": value, "grad": gradient, "value_fn": lambda tried: loss(tried, argument)}
        updates, moments = update(gradient, moments, params, **extras)
        return optax.apply_updates(params, updates), moments, value

    return step


def run_epochs(
    epoch: Epoch,
    params: Params,
    moments: Any,
    epochs: int | Array,
    validation: Callable[[Params], Array] | None = None,
    patience: int | Array = 0,
) -> Trained:
    """Runs so many `epochs`, or until the `validation` loss has not fallen for `patience` of them.

    Without `validation`, `epochs` may be traced, and no loss is then recorded.
    """
    if validation is not None:
        return _until_no_gain(epoch, params, moments, int(epochs), validation, patience)

    def advance(carry: tuple[Params, Any], number: Array) -> tuple[tuple[Params, Any], Array]:
        params, moments, loss = epoch(*carry, number)
        return (params, moments), loss

    losses, start = None, (params, moments)
    if isinstance(epochs, jax.Array):
        params, _ = jax.lax.fori_loop(0, epochs, lambda j, carry: advance(carry, j)[0], start)
    else:
        (params, _), losses = jax.lax.scan(advance, start, jnp.arange(epochs))
    return Trained(params, params, FitInfo(losses, steps=epochs, diverged=~all_finite(params)))


def _until_no_gain(
    epoch: Epoch,
    params: Params,
    moments: Any,
    epochs: int,
    validation: Callable[[Params], Array],
    patience: int | Array,
) -> Trained:
    def advance(now: _Progress) -> _Progress:
        params, moments, loss = epoch(now.params, now.moments, now.epoch)
        measured = jnp.asarray(validation(params), float)
        best = jax.tree.map(
            lambda new, old: jnp.where(measured < now.best_loss, new, old),
            (params, measured, now.epoch + 1),
            (now.best_params, now.best_loss, now.best_epoch),
        )
        curves = (
            now.losses.at[now.epoch].set(loss),
            now.validation_losses.at[now.epoch].set(measured),
        )
        return _Progress(params, moments, now.epoch + 1, *curves, *best)

    def improving(now: _Progress) -> Array:
        return (now.epoch < epochs) & (now.epoch - now.best_epoch < patience)

    # The untrained network ranks nothing, so it must not win, even if few held-out rows favour it.
    zero, blank, worst = (
        jnp.zeros((), int),
        jnp.full(epochs, jnp.nan, float),
        jnp.full((), jnp.inf, float),
    )
    start = _Progress(params, moments, zero, blank, blank, params, worst, zero)
    end = jax.lax.while_loop(improving, advance, start)
    diagnostics = {"validation_loss": end.validation_losses, "best_step": end.best_epoch}
    info = FitInfo(end.losses, True, end.epoch, ~all_finite(end.params), diagnostics)
    return Trained(end.best_params, end.params, info)
