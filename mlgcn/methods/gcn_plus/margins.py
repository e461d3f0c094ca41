"""For text, a linear support vector machine for each label, on all the rows outside a fold.
One more, on all rows, scores new ones.

    min over w, b of  sum_i max(0, 1 - s_i (w . x_i + b))^2  +  penalty sum_j w_j^2 / v_j

s is +1 or -1, and x is centred. A first fit has v = 1. A second has v_j proportional to the root of
the first's |w_j|, so that each label leans on its own few words. Then w = v X^T a, and only the
coefficients a are saved, as there are fewer rows than n-grams.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.methods.gcn_plus.folds import FOLDS
from mlgcn.methods.state import PerRow
from mlgcn.numerics.matrices import AnyMatrix, map_values, transpose, transposed_product
from mlgcn.numerics.side_by_side import SideBySide
from mlgcn.runtime.progress import report_traced

MACHINES = FOLDS + 1
_PENALTIES = (0.5, 1.0)
# From a margin to log odds.
_SLOPE = 4.0
_POWER_STEPS, _CURVATURE_ROOM = 5, 1.2
# Nesterov's steps, for each unit of the root of the condition number.
_STEPS_PER_ROOT, _MOST_STEPS = 2, 100


class Planes(NamedTuple):
    """w for the `dense` and the `sparse` columns [., MACHINES c], and b for rows as they are."""

    dense: Array
    sparse: Array
    offsets: Array


class Margins(NamedTuple):
    """Every fold's machines, and then those of all rows.

    Attributes:
        coefficients: Those of the first and the second fit [n, MACHINES, 2, c], in half precision.
        biases: Of the second [MACHINES, c].
        planes: What follows from those and the rows. It is not saved.
    """

    coefficients: PerRow
    biases: Array
    planes: Planes | None = None


def fit_margins(x: SideBySide, y: Array, folds: Array, mask: Array, stage: str | None) -> Margins:
    """Fits them to the rows [n, d] that `mask` [n] does not mark as padding."""
    transposed, signs = transpose(x.sparse), jnp.nan_to_num(2 * y - 1)

    def to_weights(coefficients: Array) -> Array:
        return jnp.vstack([x.dense.T @ coefficients, transposed @ coefficients])

    def centred(values: Array) -> Array:
        return (values - values.mean(axis=0, where=mask[:, None])) * mask[:, None]

    def solve(signs: Array, emphasis: Array, penalty: Array) -> tuple[Array, Array]:
        def kernel(coefficients: Array) -> Array:
            return x @ (emphasis * to_weights(centred(coefficients)))

        def power_step(_: Array, vectors: Array) -> Array:
            return centred(kernel(vectors / _lengths(vectors)))

        start = jnp.cos(jnp.arange(len(y)) ** 2.0)[:, None] * jnp.ones(emphasis.shape[1])
        top = jax.lax.fori_loop(0, _POWER_STEPS, power_step, centred(start))
        curvature = _CURVATURE_ROOM * _lengths(top) + penalty
        root = jnp.sqrt(curvature / penalty)

        def step(number: Array, carry: tuple) -> tuple:
            momentum = jnp.minimum((root - 1) / (root + 1), number / (number + 3))
            ahead, bias = (now + momentum * (now - past) for now, past in zip(*carry, strict=True))
            pulls = signs * jax.nn.relu(1 - signs * (centred(kernel(ahead)) + bias))
            moved = ahead + (pulls - penalty * ahead) / curvature
            return (moved, bias + pulls.sum(axis=0) / mask.sum()), carry[0]

        first = jnp.zeros_like(signs), signs.sum(axis=0) / jnp.maximum(abs(signs).sum(axis=0), 1)
        steps = jnp.minimum(_STEPS_PER_ROOT * root.max(), _MOST_STEPS).astype(int)
        coefficients, bias = jax.lax.fori_loop(0, steps, step, (first, first))[0]
        return centred(coefficients), bias

    def fit_one(number: Array) -> tuple[Array, Array]:
        if stage:
            report_traced(stage, number + 1, MACHINES)
        known = signs * (folds != number)[:, None]

        def next_fit(emphasis: Array, penalty: Array) -> tuple[Array, tuple]:
            coefficients, bias = solve(known, emphasis, penalty)
            return _emphasis(to_weights(coefficients), squares), (coefficients, bias)

        even = jnp.ones((x.shape[1], y.shape[1]))
        fits: tuple = jax.lax.scan(next_fit, even, jnp.array(_PENALTIES))[1]
        coefficients, biases = fits
        return coefficients.swapaxes(0, 1), biases[-1]

    squares = _column_means(map_values(jnp.square, x), mask)
    coefficients, biases = jax.lax.map(fit_one, jnp.arange(MACHINES))
    return Margins(coefficients.swapaxes(0, 1).astype(jnp.float16), biases)


def with_planes(margins: Margins, x: SideBySide, mask: Array) -> Margins:
    """Adds the `planes`, given the training rows [n, d]."""
    # The barriers make a fit and a loaded model compile this alike, and so round it alike.
    coefficients, x, mask = jax.lax.optimization_barrier((margins.coefficients, x, mask))
    squares, centre = _column_means(map_values(jnp.square, x), mask), _column_means(x, mask)
    flat = coefficients.astype(squares.dtype).swapaxes(1, 2).reshape(len(x), -1)
    # Rounding spoils their sum of 0, and the second term mends that.
    both = transposed_product(x, flat) - centre[:, None] * flat.sum(axis=0)
    first, second = jnp.split(both, 2, axis=1)
    weights = _emphasis(first, squares) * second
    offsets = margins.biases.ravel() - centre @ weights
    dense, sparse = jnp.split(weights, [x.dense.shape[1]])
    planes = Planes(dense, sparse, offsets)
    return margins._replace(planes=jax.lax.optimization_barrier(planes))


def estimate(margins: Margins, x: AnyMatrix) -> Array:
    """Returns all machines' log odds [MACHINES, m, c] for rows [m, d] on the sphere."""
    planes = margins.planes
    assert planes is not None
    assert isinstance(x, SideBySide)
    scores = x.dense @ planes.dense + x.sparse @ planes.sparse + planes.offsets
    return (_SLOPE * scores).reshape(len(x), MACHINES, -1).swapaxes(0, 1)


def _emphasis(weights: Array, squares: Array) -> Array:
    """Returns v [d, c], scaled so that it leaves the rows' mean squared length at 1."""
    roots = jnp.sqrt(abs(weights)) + 1e-9
    return roots / (squares @ roots + 1e-20)


def _column_means(x: SideBySide, mask: Array) -> Array:
    return transposed_product(x, (mask / mask.sum())[:, None])[:, 0]


def _lengths(vectors: Array) -> Array:
    return jnp.linalg.norm(vectors, axis=0) + 1e-20
