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

_MACHINES = FOLDS + 1
_FIRST_PENALTY, _PENALTY = 0.5, 1.0
# From a margin to log odds.
_SLOPE = 4.0
_POWER_STEPS, _CURVATURE_ROOM = 5, 1.2
# Nesterov's steps, for each unit of the root of the condition number.
_STEPS_PER_ROOT, _MOST_STEPS = 2, 100


class Planes(NamedTuple):
    """w for the `dense` and the `sparse` columns [., c], and b for rows as they are."""

    dense: Array
    sparse: Array
    offsets: Array


class Margins(NamedTuple):
    """The machines of all rows, and what those of each fold say about it.

    Attributes:
        coefficients: Those of the first and the second fit [n, 2, c], in half precision.
        biases: Of the second [c].
        left_out: Each row's log odds from the machines that never saw its fold [n, c].
        planes: What follows from the coefficients and the rows. It is not saved.
    """

    coefficients: PerRow
    biases: Array
    left_out: PerRow | None = None
    planes: Planes | None = None

    def of_training_rows(self, numbers: Array) -> Array:
        """Returns the `left_out` log odds [m, c] of the rows with these numbers."""
        assert self.left_out is not None
        return self.left_out[numbers]


def fit_margins(x: SideBySide, y: Array, folds: Array, mask: Array, stage: str | None) -> Margins:
    """Fits them to the rows [n, d] that `mask` [n] does not mark as padding."""
    transposed, signs = transpose(x.sparse), jnp.nan_to_num(2 * y - 1)

    def centred(values: Array) -> Array:
        return (values - values.mean(axis=0, where=mask[:, None])) * mask[:, None]

    def to_weights(coefficients: Array) -> Array:
        return jnp.vstack([x.dense.T @ coefficients, transposed @ coefficients])

    def kernel(coefficients: Array, emphasis: Array) -> Array:
        return centred(x @ (emphasis * to_weights(centred(coefficients))))

    def top_eigenvalues(emphasis: Array) -> Array:
        start = jnp.cos(jnp.arange(len(y)) ** 2.0)[:, None] * jnp.ones(emphasis.shape[1])

        def power_step(_: Array, vectors: Array) -> Array:
            return kernel(vectors / _lengths(vectors), emphasis)

        return _lengths(jax.lax.fori_loop(0, _POWER_STEPS, power_step, centred(start)))

    def solve(signs: Array, emphasis: Array, top: Array, penalty: float) -> tuple[Array, Array]:
        curvature = _CURVATURE_ROOM * top + penalty
        root = jnp.sqrt(curvature / penalty)

        def descend(coefficients: Array, bias: Array, products: Array | float) -> tuple:
            pulls = signs * jax.nn.relu(1 - signs * (products + bias))
            moved = coefficients + (pulls - penalty * coefficients) / curvature
            return moved, bias + pulls.sum(axis=0) / mask.sum()

        def step(number: Array, carry: tuple) -> tuple:
            momentum = jnp.minimum((root - 1) / (root + 1), number / (number + 3))
            ahead, bias = (now + momentum * (now - past) for now, past in zip(*carry, strict=True))
            return descend(ahead, bias, kernel(ahead, emphasis)), carry[0]

        start = jnp.zeros_like(signs), signs.sum(axis=0) / jnp.maximum(abs(signs).sum(axis=0), 1)
        steps = jnp.minimum(_STEPS_PER_ROOT * root.max(), _MOST_STEPS).astype(int)
        coefficients, bias = jax.lax.fori_loop(1, steps, step, (descend(*start, 0), start))[0]
        return centred(coefficients), bias

    def fit_one(margins: Margins, number: Array) -> tuple[Margins, None]:
        if stage:
            report_traced(stage, number + 1, _MACHINES)
        is_unseen = (folds == number)[:, None]
        first, _ = solve(signs * ~is_unseen, even, even_top, _FIRST_PENALTY)
        emphasis = _emphasis(to_weights(first), squares)
        second, bias = solve(signs * ~is_unseen, emphasis, top_eigenvalues(emphasis), _PENALTY)
        odds = _SLOPE * (kernel(second, emphasis) + bias)
        left_out = jnp.where(is_unseen, odds, jnp.asarray(margins.left_out))
        return Margins(jnp.stack([first, second], axis=1).astype(jnp.float16), bias, left_out), None

    squares, even = _column_means(map_values(jnp.square, x), mask), jnp.ones((x.shape[1], 1))
    even_top = top_eigenvalues(even)
    n, c = y.shape
    empty = Margins(jnp.zeros((n, 2, c), jnp.float16), jnp.zeros(c), jnp.zeros((n, c)))
    # The last number is no fold's, so its machines see all rows.
    return jax.lax.scan(fit_one, empty, jnp.arange(_MACHINES))[0]


def with_planes(margins: Margins, x: SideBySide, mask: Array) -> Margins:
    """Adds the `planes`, given the training rows [n, d]."""
    # The barriers make a fit and a loaded model compile this alike, and so round it alike.
    coefficients, x, mask = jax.lax.optimization_barrier((margins.coefficients, x, mask))
    squares, centre = _column_means(map_values(jnp.square, x), mask), _column_means(x, mask)
    flat = coefficients.astype(squares.dtype).reshape(len(x), -1)
    # Rounding spoils their sum of 0, and the second term mends that.
    both = transposed_product(x, flat) - centre[:, None] * flat.sum(axis=0)
    first, second = jnp.split(both, 2, axis=1)
    weights = _emphasis(first, squares) * second
    dense, sparse = jnp.split(weights, [x.dense.shape[1]])
    planes = Planes(dense, sparse, margins.biases - centre @ weights)
    return margins._replace(planes=jax.lax.optimization_barrier(planes))


def estimate(margins: Margins, x: AnyMatrix) -> Array:
    """Returns the log odds [m, c] of new rows [m, d] on the sphere."""
    planes = margins.planes
    assert planes is not None
    assert isinstance(x, SideBySide)
    return _SLOPE * (x.dense @ planes.dense + x.sparse @ planes.sparse + planes.offsets)


def from_revision_3(saved: Margins, x: SideBySide, mask: Array, folds: Array) -> Margins:
    """Converts what was saved with an axis for the machines of every fold, and no `left_out`."""
    machines = Margins(saved.coefficients.swapaxes(0, 1), saved.biases)
    odds = jax.lax.map(lambda each: estimate(with_planes(each, x, mask), x), machines)
    return Margins(machines.coefficients[-1], saved.biases[-1], odds[folds, jnp.arange(len(x))])


def _emphasis(weights: Array, squares: Array) -> Array:
    """Returns v [d, c], scaled so that it leaves the rows' mean squared length at 1."""
    roots = jnp.sqrt(abs(weights)) + 1e-9
    return roots / (squares @ roots + 1e-20)


def _column_means(x: SideBySide, mask: Array) -> Array:
    return transposed_product(x, (mask / mask.sum())[:, None])[:, 0]


def _lengths(vectors: Array) -> Array:
    return jnp.linalg.norm(vectors, axis=0) + 1e-20
