"""Which training rows go where. Whatever learns from labels has one member for each fold, and that
member never sees its fold.

The true numbers of rows are traced, so that padding changes no result.
"""

from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

FOLDS = 4
# A kernel fit's time grows as the cube of its rows.
MOST_ANCHORS = 3840
# The number of an anchor that does not exist.
NO_ROW = 2**30

_Count = TypeVar("_Count", int, Array)


class Deal(NamedTuple):
    """The rows, dealt into folds.

    Attributes:
        folds: Every row's [n]. The rows of a group share one.
        sample: The labelled rows in a random order, or as many as there is room for [s].
        size: How many of those are real.
    """

    folds: Array
    sample: Array
    size: Array

    def sample_folds(self) -> Array:
        """Returns the sample's folds [s], and `FOLDS` for its padding."""
        return jnp.where(jnp.arange(len(self.sample)) < self.size, self.folds[self.sample], FOLDS)

    def outside(self) -> Array:
        """Tells which rows of the sample each member may learn from [FOLDS, s]."""
        folds = self.sample_folds()
        return (folds != jnp.arange(FOLDS)[:, None]) & (folds < FOLDS)


class Picks(NamedTuple):
    """`places` in the sample [FOLDS, p], of which each fold's first `counts` [FOLDS] are used."""

    places: Array
    counts: Array


def deal(key: Array, labelled: Array, groups: Array, room: int) -> Deal:
    """Deals the `groups` [n] into folds with equally many `labelled` rows [n], or nearly."""
    n = len(groups)
    draws = jax.random.uniform(key, (n, 2))
    group_order, order = jnp.argsort(draws.at[:, 1].add(~labelled * 2.0), axis=0).T
    sizes = jnp.zeros(n).at[groups].add(labelled)[group_order]
    middles = (jnp.cumsum(sizes) - sizes / 2) / labelled.sum()
    folds = jnp.zeros(n, int).at[group_order].set((FOLDS * middles).astype(int))
    return Deal(folds[groups].clip(max=FOLDS - 1), order[:room], labelled.sum().clip(max=room))


def anchors(dealt: Deal) -> Array:
    """Returns the rows of each member's kernel fits [FOLDS, a], padded with `NO_ROW`.

    Where it cannot have all the rows outside its fold, each member starts at another part of them.
    """
    folds, room = dealt.sample_folds(), three_folds(len(dealt.sample))
    folds_ahead = (folds - jnp.arange(FOLDS)[:, None]) % FOLDS
    turn = (jnp.arange(len(folds)) + folds_ahead * dealt.size // (FOLDS - 1)) % dealt.size
    places = jnp.argsort(jnp.where(dealt.outside(), turn, NO_ROW))[:, : min(room, MOST_ANCHORS)]
    counts = jnp.minimum(dealt.outside().sum(axis=1), three_folds(dealt.size))
    return jnp.where(jnp.arange(places.shape[1]) < counts[:, None], dealt.sample[places], NO_ROW)


def pick(dealt: Deal, least: int, most: int) -> Picks:
    """Picks each fold's rows, up to `most`. A small fold's are repeated, to about the `least`."""
    folds = dealt.sample_folds()
    sizes = jnp.sum(folds == jnp.arange(FOLDS)[:, None], axis=1)
    starts, lengths = jnp.cumsum(sizes) - sizes, jnp.maximum(sizes, 1)
    room = min(max(_one_fold(len(folds)), least), most)
    places = jnp.argsort(folds)[starts[:, None] + jnp.arange(room) % lengths[:, None]]
    repeated = sizes * jnp.maximum(least // lengths, 1)
    return Picks(places, jnp.minimum(repeated, _one_fold(dealt.size).clip(least, most)))


def _one_fold(n: _Count) -> _Count:
    return (n + FOLDS - 1) // FOLDS


def three_folds(n: _Count) -> _Count:
    """Returns how many of n rows lie outside a fold."""
    return n - n // FOLDS
