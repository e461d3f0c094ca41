"""Training on shuffled minibatches, until the loss on held-out rows stops falling."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from mlgcn.nn.training import Params
from mlgcn.numerics.diagnostics import FitInfo, all_finite

# Takes the parameters, a batch's row numbers, a mask of the rows that count, and a key, which is
# None outside training. Returns the mean loss of the rows that count.
BatchLoss = Callable[[Params, Array, Array, Array | None], Array]

# An epoch has at least this many steps, so that early stopping is not hasty on small data.
_LEAST_STEPS = 16
# A tenth of the rows is held out, or up to a fifth if a tenth is fewer than `_ENOUGH_HELD`.
_HELD_SHARE, _MOST_HELD_SHARE, _ENOUGH_HELD = 0.1, 0.2, 50
_DIVERGED_RATIO = 2


def hold_out(key: Array, usable: Array, groups: Array | None = None) -> Array:
    """Marks random whole groups for validation, and never more than half of the rows.

    Args:
        key: Shuffles the groups.
        usable: Marks the rows that may be held out or trained on [n].
        groups: Each row's group [n], a number below n. By default each row is its own group.

    Returns:
        A mask of the held-out rows [n]. It is empty for fewer than five rows, or a single group.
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
    """Replaces an optimiser when the full gradient is too large to form.

    Attributes:
        init: Maps the parameters to the optimiser's initial moments.
        step: Maps the parameters, the moments, a batch's row numbers and a key to the new
            parameters and moments.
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


def train_with_early_stopping(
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
    """Trains until the held-out rows' loss has not fallen for `patience` epochs.

    Args:
        key: Shuffles the rows, and gives each step its own key.
        loss: The mean loss of a batch.
        params: The initial parameters.
        optimiser: An optax optimiser or a `Stepper`.
        training: Marks the rows that batches are drawn from [n].
        held: Marks the validation rows [n]. If there are none, the training loss is watched.
        batch_size: Rows in each step. An epoch's last batch is filled up from its first.
        epochs: The limit on epochs.
        patience: The number of epochs to wait for a lower loss.

    Returns:
        The parameters of the best epoch, and diagnostics whose `steps` count the epochs. Training
        has diverged if the final training loss is more than twice the initial one.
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

    # The untrained network ranks nothing, so it must not win, even if few held-out rows favour it.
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
