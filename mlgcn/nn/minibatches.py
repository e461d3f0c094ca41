"""Training on shuffled minibatches, until the loss on held-out rows stops falling."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from mlgcn.nn.training import Params
from mlgcn.numerics.diagnostics import FitInfo, all_finite

# From the parameters, a batch's row numbers, which of those count, and a key (None when the loss is
# only measured), to the mean loss of the rows that count.
BatchLoss = Callable[[Params, Array, Array, Array | None], Array]

# Few rows are passed over several times an epoch, so that patience is never just a few steps.
_LEAST_STEPS = 16
# A tenth of the rows is held out, or up to a fifth where a tenth would not be enough.
_HELD_SHARE, _MOST_HELD_SHARE, _ENOUGH_HELD = 0.1, 0.2, 50
_DIVERGED_RATIO = 2


def hold_out(key: Array, usable: Array, groups: Array | None = None) -> Array:
    """Marks random whole groups for validation, and never more than half of the rows.

    Args:
        key: Orders the groups.
        usable: Which rows may be used at all [n].
        groups: Each row's group [n], a number below n. By default every row is its own.

    Returns:
        The held rows [n]. There are none of fewer than five rows, or of a single group.
    """
    n, total = len(usable), usable.sum()
    groups = jnp.arange(n) if groups is None else groups
    wanted = jnp.clip(_ENOUGH_HELD, _HELD_SHARE * total, _MOST_HELD_SHARE * total)
    sizes = jnp.zeros(n, int).at[groups].add(usable)
    sizes = jnp.where(2 * sizes <= total, sizes, 0)
    order = jnp.argsort(jax.random.uniform(key, (n,)))
    before = jnp.zeros(n, int).at[order].set(jnp.cumsum(sizes[order])) - sizes
    chosen = (sizes > 0) & (before + 1 <= wanted) & (2 * (before + sizes) <= total)
    return chosen[groups] & usable


class Stepper(NamedTuple):
    """Takes the place of an optimiser where the whole gradient is too large to form.

    Attributes:
        init: From the parameters to their first moments.
        step: From the parameters, their moments, a batch's row numbers and a key, to the next two.
    """

    init: Callable[[Params], Any]
    step: Callable[[Params, Any, Array, Array], tuple[Params, Any]]


class _Best(NamedTuple):
    params: Params
    loss: Array
    epoch: Array


class _Progress(NamedTuple):
    params: Params
    moments: Any
    epoch: Array
    best: _Best


def train_until_stale(
    key: Array,
    loss: BatchLoss,
    params: Params,
    optimiser: optax.GradientTransformation | Stepper,
    training: Array,
    held: Array,
    *,
    batch_size: int,
    epochs: int,
    patience: int,
) -> tuple[Params, FitInfo]:
    """Trains until the held rows' loss has not fallen for `patience` epochs.

    Args:
        key: Shuffles the rows, and gives each step its own key.
        loss: See `BatchLoss`.
        params: Where to start.
        optimiser: Takes the steps.
        training: Which rows [n] the batches are drawn from. The others cost no steps.
        held: Which rows [n] say when to stop. If there are none, the training rows do.
        batch_size: Rows in each step. An epoch's last batch is filled up from its first.
        epochs: The most passes over the rows.
        patience: The epochs to wait for a lower loss.

    Returns:
        The parameters after the epoch with the lowest such loss, and the epochs run as
        `steps`. Training has diverged if it ended with twice the first loss on its own rows.
    """
    count, batch = training.sum(), jnp.arange(batch_size)
    steps = jnp.maximum(_batches(count, batch_size), _LEAST_STEPS)
    watched = jnp.where(held.any(), held, training)
    stepper = optimiser if isinstance(optimiser, Stepper) else _by_gradient(loss, optimiser)

    def measure(params: Params, marked: Array) -> Array:
        listed, total = jnp.argsort(~marked), marked.sum()

        def add_batch(number: Array, so_far: Array) -> Array:
            places = number * batch_size + batch
            rows, counted = listed.take(places, mode="clip"), places < total
            return so_far + loss(params, rows, counted, None) * counted.sum() / total

        return jax.lax.fori_loop(0, _batches(total, batch_size), add_batch, jnp.zeros(()))

    def run_epoch(now: _Progress) -> _Progress:
        order_key, step_key = jax.random.split(jax.random.fold_in(key, now.epoch))
        order = jnp.argsort(jnp.where(training, jax.random.uniform(order_key, training.shape), 2))

        def step(number: Array, carry: tuple[Params, Any]) -> tuple[Params, Any]:
            rows = order[(number * batch_size + batch) % count]
            return stepper.step(*carry, rows, jax.random.fold_in(step_key, number))

        params, moments = jax.lax.fori_loop(0, steps, step, (now.params, now.moments))
        latest = _Best(params, measure(params, watched), now.epoch + 1)
        is_better = latest.loss < now.best.loss
        best = jax.tree.map(lambda new, old: jnp.where(is_better, new, old), latest, now.best)
        return _Progress(params, moments, latest.epoch, best)

    def improving(now: _Progress) -> Array:
        return (now.epoch < epochs) & (now.epoch - now.best.epoch < patience)

    # A few held rows may favour the untrained start by chance, and it ranks nothing.
    first = _Best(params, jnp.full((), jnp.inf, float), jnp.zeros((), int))
    start = _Progress(params, stepper.init(params), first.epoch, first)
    end = jax.lax.while_loop(improving, run_epoch, start)
    sound = measure(end.params, training) <= _DIVERGED_RATIO * measure(params, training)
    return end.best.params, FitInfo(steps=end.epoch, diverged=~(sound & all_finite(end.params)))


def _by_gradient(loss: BatchLoss, optimiser: optax.GradientTransformation) -> Stepper:
    def step(params: Params, moments: Any, rows: Array, key: Array) -> tuple[Params, Any]:
        gradient = jax.grad(loss)(params, rows, jnp.ones(len(rows), bool), key)
        updates, moments = optimiser.update(gradient, moments, params)
        return optax.apply_updates(params, updates), moments

    return Stepper(optimiser.init, step)


def _batches(rows: Array, batch_size: int) -> Array:
    return -(-rows // batch_size)
