"""A threshold that depends on the row, for scores that only rank (Elisseeff and Weston 2002)."""

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.numerics.factorisations import least_squares
from mlgcn.validation import labelled_rows

_OUTER_MARGIN = 0.1


def best_cut(scores: Array, y: Array) -> Array:
    """Returns the threshold that makes the fewest errors on one row's `scores` [c].

    The candidates are the midpoints of the sorted scores, and one value beyond each end. Among
    equally good candidates, the lowest wins.
    """
    scores, y = jax.lax.sort((scores, y), num_keys=1)
    midpoints = (scores[1:] + scores[:-1]) / 2
    cuts = jnp.concatenate([scores[:1] - _OUTER_MARGIN, midpoints, scores[-1:] + _OUTER_MARGIN])
    # Raising the cut past a relevant label adds an error, and past an irrelevant one removes one.
    errors = jnp.pad(jnp.cumsum((y == 1).astype(int) - (y == 0)), (1, 0))
    splits_a_tie = jnp.pad(scores[1:] == scores[:-1], 1)
    return cuts[jnp.argmin(jnp.where(splits_a_tie, len(scores) + 1, errors))]


def fit_threshold(scores: Array, y: Array) -> Array:
    """Fits t = w . scores + b to the training rows' best thresholds by least squares.

    Args:
        scores: The training rows' scores [n, c].
        y: Their labels [n, c]. Rows with no known label are left out.

    Returns:
        The coefficients (w, b) [c + 1].
    """
    labelled = labelled_rows(y)
    design = jnp.column_stack([scores, jnp.ones(len(scores))]) * labelled[:, None]
    # Ranking scores often sum to a constant, so the design may lack full rank.
    return least_squares(design, jax.vmap(best_cut)(scores, y) * labelled)


def above_threshold(coefficients: Array, scores: Array) -> Array:
    """Marks the `scores` [m, c] above their row's threshold, given `fit_threshold`'s result."""
    return scores > (scores @ coefficients[:-1] + coefficients[-1])[:, None]
