"""The rows that train the gate: some training rows of each fold, as they are and with noise."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.methods.gcn_plus.folds import Folds, inside_a_fold
from mlgcn.numerics.matrices import Matrix, take_rows
from mlgcn.numerics.sparse_rows import SparseRows

# How many rows each fold gives the gate. A small fold's rows are repeated, each with new noise.
LEAST_CLEAN, MOST_CLEAN, MOST_NOISY = 256, 1024, 256
# The share of a batch that is noisy.
_NOISY_SHARE = 0.5


class AugmentedRows(NamedTuple):
    """The folds' sample of training rows, followed by noisy versions of some of them.

    Attributes:
        x: The rows [q, d].
        origins: The training row that each was made from [q].
        clean: The positions in `x` of each fold's clean rows for the gate [FOLDS, .].
        noisy: The positions of its noisy rows [FOLDS, .]. Sparse rows have none.
        counts: How many of each fold's clean positions are used [FOLDS]. The rest are padding.
    """

    x: Matrix
    origins: Array
    clean: Array
    noisy: Array
    counts: Array

    @property
    def for_gate(self) -> Array:
        """The positions of each fold's clean rows and then its noisy ones [FOLDS, p]."""
        return jnp.hstack([self.clean, self.noisy])


def augment(key: Array, x: Matrix, folds: Folds, blur: float, spare: int) -> AugmentedRows:
    """Adds Gaussian noise to dense rows, with a random strength for each row of up to `blur`.

    There is room for the clean rows of a fold that has `spare` rows more than its even share.
    """
    clean, counts = _clean_positions(folds, spare)
    sample = take_rows(x, folds.sample, distinct=True)
    if isinstance(x, SparseRows):
        return AugmentedRows(sample, folds.sample, clean, clean[:, :0], counts)
    # With the folds on the last axis, a row's noise does not depend on the padding.
    origins = folds.sample[clean[:, :MOST_NOISY]].T
    draws = jax.random.normal(key, (*origins.shape, x.shape[1] + 1))
    strengths = blur * jax.scipy.stats.norm.cdf(draws[..., :1])
    noisy_rows = (x[origins] + strengths * draws[..., 1:]).reshape(origins.size, -1)
    noisy = len(sample) + jnp.arange(origins.size).reshape(origins.shape).T
    rows = jnp.vstack([jnp.asarray(sample), noisy_rows])
    return AugmentedRows(rows, jnp.append(folds.sample, origins), clean, noisy, counts)


def draw_batches(key: Array, rows: AugmentedRows, folds: Folds, shape: tuple[int, ...]) -> Array:
    """Draws positions in the flattened `for_gate`, from each fold by its share of the rows."""
    clean_width, noisy_width = rows.clean.shape[1], rows.noisy.shape[1]
    for_fold, for_noise, for_row = jax.random.uniform(key, (3, *shape))
    fold = folds.of_sample()[(for_fold * folds.sample_size).astype(int)]
    is_noisy = (for_noise < _NOISY_SHARE) & (noisy_width > 0)
    counts = jnp.where(is_noisy, jnp.minimum(rows.counts[fold], noisy_width), rows.counts[fold])
    start = fold * (clean_width + noisy_width) + is_noisy * clean_width
    return start + (for_row * counts).astype(int)


def _clean_positions(folds: Folds, spare: int) -> tuple[Array, Array]:
    """Returns the positions in the sample of each fold's rows, and how many of them to use."""
    of_sample, sizes = folds.of_sample(), folds.sizes()
    starts, lengths = jnp.cumsum(sizes) - sizes, jnp.maximum(sizes, 1)
    width = min(max(inside_a_fold(len(of_sample)) + spare, LEAST_CLEAN), MOST_CLEAN)
    positions = jnp.argsort(of_sample)[starts[:, None] + jnp.arange(width) % lengths[:, None]]
    repeated = sizes * jnp.maximum(LEAST_CLEAN // lengths, 1)
    most = inside_a_fold(folds.sample_size).clip(LEAST_CLEAN, MOST_CLEAN)
    return positions, jnp.minimum(repeated, most)
