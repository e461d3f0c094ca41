"""Which training rows go where: the parts of the kernel fits, and the gate's noisy copies.

The true number of rows n is traced, so that padding changes no result.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from mlgcn.methods.contract import TrainingSet
from mlgcn.runtime.padding import next_power_of_two
from mlgcn.validation import labelled_rows

PART_ROWS, _MOST_PARTS = 2500, 12
_WANTED_COPIES, _MOST_COPIES = 4500, 9000
_LEAST_PER_ROW, _MOST_PER_ROW = 3, 9


class Sizes(NamedTuple):
    """The kernel fits' `parts`, the `part_rows` that each has room for, and the largest group."""

    parts: int
    part_rows: int
    largest_group: int = 1


class Copies(NamedTuple):
    """Noisy copies `x` [p, d] of the training rows `sources` [p]. Only the first `used` count."""

    x: Array
    sources: Array
    used: Array


def find_sizes(data: TrainingSet) -> Sizes:
    """Returns the room that these rows need, which is the same for most sets of this padding."""
    parts = min(math.ceil(np.count_nonzero(data.mask) / PART_ROWS), _MOST_PARTS)
    largest = 1 if data.groups is None else int(np.bincount(data.groups).max())
    return Sizes(
        parts, min(math.ceil(len(data.mask) / parts), PART_ROWS), next_power_of_two(largest)
    )


def shuffled_rows(key: Array, data: TrainingSet) -> Array:
    """Orders the rows [n]: labelled first and padding last, so any leading part is a sample."""
    draws = jax.random.uniform(key, data.mask.shape)
    return jnp.argsort(jnp.where(data.mask, draws - labelled_rows(data.y), jnp.inf))


def kernel_parts(order: Array, n: Array, sizes: Sizes) -> Array:
    """Cuts the first n rows of `order` into equal parts [g, s], padded with -1."""
    parts = jnp.minimum(_divide_up(n, PART_ROWS), _MOST_PARTS)
    part_rows = jnp.minimum(_divide_up(n, parts), PART_ROWS)
    part, place = jnp.indices((sizes.parts, sizes.part_rows), sparse=True)
    position = part * part_rows + place
    used = (part < parts) & (place < part_rows) & (position < n)
    return jnp.where(used, order.at[position].get(mode="clip"), -1)


def copy_room(n: int) -> int:
    """Returns the most copies that n rows, or any fewer, are given."""
    return min(_MOST_PER_ROW * n, max(_WANTED_COPIES, _LEAST_PER_ROW * n), _MOST_COPIES)


def noisy_copies(key: Array, data: TrainingSet, order: Array, blur: float) -> Copies:
    """Copies each labelled row three to nine times, up to a limit.

    The first third stay clean, and each other gets noise of a random strength up to `blur`.
    """
    strength_key, noise_key = jax.random.split(key)
    n, numbers = data.mask.sum(), jnp.arange(copy_room(len(order)))
    per_row = jnp.clip(_WANTED_COPIES // n, _LEAST_PER_ROW, _MOST_PER_ROW)
    count = jnp.minimum(n * per_row, _MOST_COPIES)
    sources = order[numbers % labelled_rows(data.y).sum()]
    strengths = jax.random.uniform(strength_key, numbers.shape, maxval=blur)
    strengths = jnp.where(numbers < count // 3, 0, strengths)
    noise = jax.random.normal(noise_key, (len(numbers), data.x.shape[1]))
    return Copies(data.x[sources] + strengths[:, None] * noise, sources, count)


def _divide_up(total: Array, parts: Array | int) -> Array:
    return (total + parts - 1) // parts
