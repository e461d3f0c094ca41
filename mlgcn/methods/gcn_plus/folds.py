"""The folds. Whatever learns from labels has a model for each fold, which never sees that fold.

The true numbers of rows are traced, so that padding changes no result.
"""

from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

FOLDS = 4
# The most rows of one kernel fit, whose time grows as the cube of its rows.
MOST_SUPPORT_ROWS = 3840

_Count = TypeVar("_Count", int, Array)


class Folds(NamedTuple):
    """Each row's fold, and a random sample of the labelled rows for the fold models to learn from.

    Attributes:
        of_row: Every row's fold [n]. The rows of a group share one.
        sample: The numbers of the labelled rows in a random order, or of as many as fit [s].
        sample_size: How many entries of `sample` are used. The rest are padding.
    """

    of_row: Array
    sample: Array
    sample_size: Array

    def of_sample(self) -> Array:
        """Returns the fold of each row in the sample [s], and `FOLDS` for its padding."""
        is_used = jnp.arange(len(self.sample)) < self.sample_size
        return jnp.where(is_used, self.of_row[self.sample], FOLDS)

    def sizes(self) -> Array:
        """Returns how many rows of the sample each fold has [FOLDS]."""
        return jnp.sum(self.of_sample() == jnp.arange(FOLDS)[:, None], axis=1)

    def outside(self) -> Array:
        """Marks the rows of the sample that each fold's model may learn from [FOLDS, s]."""
        folds = self.of_sample()
        return (folds != jnp.arange(FOLDS)[:, None]) & (folds < FOLDS)

    def support_counts(self) -> Array:
        """Returns how many of those each fold's kernels are fitted on [FOLDS]."""
        most = jnp.minimum(outside_a_fold(self.sample_size), MOST_SUPPORT_ROWS)
        return jnp.minimum(self.outside().sum(axis=1), most)


def draw_folds(key: Array, labelled: Array, groups: Array, capacity: int) -> Folds:
    """Assigns the `groups` [n] to folds with about equally many `labelled` rows [n].

    The sample holds at most `capacity` rows.
    """
    n = len(groups)
    draws = jax.random.uniform(key, (n, 2))
    group_order, row_order = jnp.argsort(draws.at[:, 1].add(~labelled * 2.0), axis=0).T
    sizes = jnp.zeros(n).at[groups].add(labelled)[group_order]
    middles = (jnp.cumsum(sizes) - sizes / 2) / labelled.sum()
    of_group = jnp.zeros(n, int).at[group_order].set((FOLDS * middles).astype(int))
    of_row = of_group[groups].clip(max=FOLDS - 1)
    return Folds(of_row, row_order[:capacity], labelled.sum().clip(max=capacity))


def design_effect(y: Array, groups: Array) -> Array:
    """Returns how many rows of `y` [n, c] tell as much as one independent row.

    That is about m if the `groups` [n] have m copies each, and 1 if their labels are unrelated.
    """
    deviations = jnp.nan_to_num(y - jnp.nanmean(y, axis=0))
    by_group = jax.ops.segment_sum(deviations, groups, num_segments=len(y))
    return jnp.maximum(jnp.sum(by_group**2) / jnp.maximum(jnp.sum(deviations**2), 1), 1)


def inside_a_fold(n: _Count) -> _Count:
    """Returns how many of n rows a fold has at most, if the folds are even."""
    return (n + FOLDS - 1) // FOLDS


def outside_a_fold(n: _Count) -> _Count:
    """Returns how many of n rows lie outside a fold at most, if the folds are even."""
    return n - n // FOLDS
