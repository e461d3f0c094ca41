"""The rows that train the gate: some of each fold, as they are and with noise."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.methods.gcn_plus.folds import Deal, Picks, pick
from mlgcn.numerics.matrices import Matrix, take_rows
from mlgcn.numerics.sparse_rows import SparseRows

# In each fold.
LEAST_CLEAN, MOST_CLEAN, MOST_NOISY = 256, 1024, 512
_NOISY_SHARE = 0.5


class Copies(NamedTuple):
    """Copies of training rows.

    Attributes:
        x: The whole sample, which also trains the networks, and then the noisy rows [q, d].
        sources: The training row that each was made from [q].
        places: Those of each fold that train the gate [FOLDS, p], the clean ones first.
        clean: The clean ones.
    """

    x: Matrix
    sources: Array
    places: Array
    clean: Picks


def make_copies(key: Array, x: Matrix, dealt: Deal, blur: float) -> Copies:
    """Gives each noisy copy its own strength, up to `blur`. Sparse rows get no noise."""
    clean = pick(dealt, LEAST_CLEAN, MOST_CLEAN)
    rows = take_rows(x, dealt.sample, distinct=True)
    if isinstance(x, SparseRows):
        return Copies(rows, dealt.sample, clean.places, clean)
    # With the folds on the last axis, a copy's noise does not depend on the padding.
    sources = dealt.sample[clean.places[:, :MOST_NOISY]].T
    draws = jax.random.normal(key, (*sources.shape, x.shape[1] + 1))
    strengths = blur * jax.scipy.stats.norm.cdf(draws[..., :1])
    noisy = (x[sources] + strengths * draws[..., 1:]).reshape(sources.size, -1)
    places = len(rows) + jnp.arange(sources.size).reshape(sources.shape).T
    return Copies(
        jnp.vstack([jnp.asarray(rows), noisy]),
        jnp.append(dealt.sample, sources),
        jnp.hstack([clean.places, places]),
        clean,
    )


def draw_batches(key: Array, copies: Copies, dealt: Deal, shape: tuple[int, ...]) -> Array:
    """Draws positions in the flattened `places`, from each fold by its share of the rows."""
    room, clean_room = copies.places.shape[1], copies.clean.places.shape[1]
    for_fold, for_noise, for_place = jax.random.uniform(key, (3, *shape))
    fold = dealt.sample_folds()[(for_fold * dealt.size).astype(int)]
    is_noisy = (for_noise < _NOISY_SHARE) & (room > clean_room)
    counts = copies.clean.counts[fold]
    counts = jnp.where(is_noisy, jnp.minimum(counts, room - clean_room), counts)
    return fold * room + is_noisy * clean_room + (for_place * counts).astype(int)
