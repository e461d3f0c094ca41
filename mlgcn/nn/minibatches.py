"""Training on shuffled minibatches, until the loss on held-out rows stops falling."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from mlgcn.nn.training import Params, descent, run_epochs
from mlgcn.numerics.diagnostics import FitInfo

# Takes the parameters, a batch's row numbers, a mask of the rows that count, and a key, which is
# None outside training. Returns the mean loss of the rows that count.
BatchLoss = Callable[[Params, Array, Array, Array | None], Array]

# An epoch has at least this many steps, so that early stopping is not hasty on small data.
_LEAST_STEPS = 16
# A tenth of the rows is held out, or up to a fifth if a tenth is fewer than `_ENOUGH_HELD`.
_HELD_SHARE, _MOST_HELD_SHARE, _ENOUGH_HELD = 0.1, 0.2, 50
_DIVERGED_RATIO = 2


def hold_out(key: Array, usable: Array, groups: Array | None = None) -> Array:
    """Marks random whole groups for validation: a tenth of the rows, or up to a fifth of few.

    Args:
        key: Shuffles the groups.
        usable: Marks the rows that may be held out or trained on [n].
        groups: Each row's group [n], a number below n. By default each row is its own group.

    Returns:
        A mask of the held-out rows [n]. It is empty for fewer than five rows, or a single group.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from mlgcn import functional as F
        >>> int(F.hold_out(jax.random.key(0), jnp.ones(1000, bool)).sum())
        100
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
        step: Maps the parameters, the moments, and a batch's row numbers with a key, to the new
            parameters and moments and the batch's loss.
    """

    init: Callable[[Params], Any]
    step: Callable[[Params, Any, Any], tuple[Params, Any, Array]]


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

    def epoch(params: Params, moments: Any, number: Array) -> tuple[Params, Any, Array]:
        order_key, step_key = jax.random.split(jax.random.fold_in(key, number))
        order = jnp.argsort(jnp.where(training, jax.random.uniform(order_key, training.shape), 2))

        def step(number: Array, carry: tuple[Params, Any, Array]) -> tuple[Params, Any, Array]:
            params, moments, mean = carry
            rows = order[(number * batch_size + batch) % count]
            params, moments, value = stepper.step(
                params, moments, (rows, jax.random.fold_in(step_key, number))
            )
            return params, moments, mean + value / steps

        return jax.lax.fori_loop(0, steps, step, (params, moments, jnp.zeros(())))

    validation = functools.partial(measure, marked=watched)
    best, last, info = run_epochs(epoch, params, stepper.init(params), epochs, validation, patience)
    sound = measure(last, training) <= _DIVERGED_RATIO * measure(params, training)
    return best, info._replace(diverged=info.diverged | ~sound)


def _by_gradient(loss: BatchLoss, optimiser: optax.GradientTransformation) -> Stepper:
    def of_batch(params: Params, batch: Any) -> Array:
        rows, key = batch
        return loss(params, rows, jnp.ones(len(rows), bool), key)

    return Stepper(optimiser.init, descent(of_batch, optimiser))


def _batches(rows: Array, batch_size: int) -> Array:
    return -(-rows // batch_size)
