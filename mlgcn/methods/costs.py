"""Costs of one row's prediction, for the cost-sensitive methods.

Each cost depends only on four counts, so the effect of flipping one label is found in O(1).
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array


class Counts(NamedTuple):
    """True and false positives and negatives, as arrays of the same shape."""

    tp: Array
    fp: Array
    fn: Array
    tn: Array


def count_outcomes(y: Array, predicted: Array) -> Counts:
    """Returns a one-hot outcome for each label. A label that is unknown in `y` gets all zeros."""
    outcomes = [(1, 1), (0, 1), (1, 0), (0, 0)]
    return Counts(*(((y == a) & (predicted == b)).astype(float) for a, b in outcomes))


def _hamming(counts: Counts) -> Array:
    return (counts.fp + counts.fn) / jnp.maximum(sum(counts), 1)


def _f1(counts: Counts) -> Array:
    return (counts.fp + counts.fn) / jnp.maximum(2 * counts.tp + counts.fp + counts.fn, 1)


def _jaccard(counts: Counts) -> Array:
    return (counts.fp + counts.fn) / jnp.maximum(counts.tp + counts.fp + counts.fn, 1)


def _rank(counts: Counts) -> Array:
    """Misordered pairs of a relevant and an irrelevant label, a tie counting as half."""
    return counts.fn * counts.fp + (counts.tp * counts.fp + counts.fn * counts.tn) / 2


COSTS: dict[str, Callable[[Counts], Array]] = {
    "hamming": _hamming,
    "f1": _f1,
    "jaccard": _jaccard,
    "rank": _rank,
}
