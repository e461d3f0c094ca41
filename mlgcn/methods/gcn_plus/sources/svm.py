"""For text: a linear support vector machine for each label, fitted twice.

    min over w, b of  sum_i max(0, 1 - s_i (w . x_i + b))^2  +  penalty sum_j w_j^2 / v_j

s is +1 or -1, and x is centred. The first fit has v = 1. The second has v_j proportional to the
root of the first's |w_j|, so that each label relies on its own few words. Then w = v X^T a, and
only the dual coefficients a are saved, as there are fewer rows than terms.

Each fold's machines give the training rows' estimates. New rows are scored by machines of all rows.
"""

from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.methods.gcn_plus.folds import FOLDS, Folds
from mlgcn.methods.gcn_plus.rows import Queries, TrainingRows
from mlgcn.methods.gcn_plus.sources.source import FitSize, GateRows, Source
from mlgcn.methods.state import PerRow
from mlgcn.numerics.matrices import map_values, transpose, transposed_product
from mlgcn.numerics.side_by_side import SideBySide
from mlgcn.runtime.progress import report_traced

_FIRST_PENALTY, _PENALTY = 0.5, 1.0
# From a margin to log odds.
_SLOPE = 4.0
# The step size comes from the kernel's top eigenvalue, by a few power steps and this safety factor.
_POWER_STEPS, _SAFETY = 5, 1.2
# Nesterov's method takes this many steps for each unit of the root of the condition number.
_STEPS_PER_ROOT, _MOST_STEPS = 2, 100


class Hyperplanes(NamedTuple):
    """w for the `dense` and the `sparse` columns [., c], and b [c] for uncentred rows."""

    dense: Array
    sparse: Array
    offsets: Array


class Machines(NamedTuple):
    """The machines of all rows, and the training rows' out-of-fold estimates.

    Attributes:
        dual: The coefficients a of the first and the second fit [n, 2, c], in half precision.
        biases: The second fit's b [c].
        out_of_fold: Each row's log odds from the machines that never saw its fold [n, c].
        hyperplanes: What follows from the coefficients and the rows. It is not saved.
    """

    dual: PerRow
    biases: Array
    out_of_fold: PerRow
    hyperplanes: Hyperplanes | None = None


class LinearSVM(Source, frozen=True):
    """It has no settings."""

    name: ClassVar[str] = "svm"
    gives_log_odds: ClassVar[bool] = True

    def fit(
        self, key: Array, rows: TrainingRows, folds: Folds, gate_rows: GateRows
    ) -> tuple[Machines, Array]:
        sphere, origins = rows.placed.sphere, gate_rows.queries.origins
        assert isinstance(sphere, SideBySide)
        assert origins is not None
        stage = rows.stage("fitting the linear SVMs")
        machines = fit_machines(sphere, rows.y, rows.folds, rows.mask, stage)
        estimates = machines.out_of_fold[origins[gate_rows.positions.ravel()]]
        return self.restore(machines, rows), estimates[:, None]

    def estimate(self, state: Machines, rows: TrainingRows, queries: Queries) -> Array:
        if queries.origins is not None:
            return state.out_of_fold[queries.origins][:, None]
        x, planes = queries.sphere, state.hyperplanes
        assert isinstance(x, SideBySide)
        assert planes is not None
        margins = x.dense @ planes.dense + x.sparse @ planes.sparse + planes.offsets
        return _SLOPE * margins[:, None]

    def working_floats(self, size: FitSize) -> int:
        return 8 * (size.n + size.d) * size.c  # Both fits' coefficients, and their weights.

    def to_save(self, state: Machines) -> Machines:
        return state._replace(hyperplanes=None)

    def restore(self, state: Machines, rows: TrainingRows) -> Machines:
        assert isinstance(rows.placed.sphere, SideBySide)
        return state._replace(hyperplanes=hyperplanes(state, rows.placed.sphere, rows.mask))


def fit_machines(x: SideBySide, y: Array, folds: Array, mask: Array, stage: str | None) -> Machines:
    """Fits them to the rows [n, d] that `mask` [n] does not mark as padding."""
    transposed, signs = transpose(x.sparse), jnp.nan_to_num(2 * y - 1)

    def centred(values: Array) -> Array:
        return (values - values.mean(axis=0, where=mask[:, None])) * mask[:, None]

    def to_weights(dual: Array) -> Array:
        return jnp.vstack([x.dense.T @ dual, transposed @ dual])

    def kernel(dual: Array, v: Array) -> Array:
        return centred(x @ (v * to_weights(centred(dual))))

    def top_eigenvalues(v: Array) -> Array:
        start = jnp.cos(jnp.arange(len(y)) ** 2.0)[:, None] * jnp.ones(v.shape[1])

        def power_step(_: Array, vectors: Array) -> Array:
            return kernel(vectors / _lengths(vectors), v)

        return _lengths(jax.lax.fori_loop(0, _POWER_STEPS, power_step, centred(start)))

    def solve(signs: Array, v: Array, top: Array, penalty: float) -> tuple[Array, Array]:
        curvature = _SAFETY * top + penalty
        root = jnp.sqrt(curvature / penalty)

        def descend(dual: Array, bias: Array, products: Array | float) -> tuple:
            slack = signs * jax.nn.relu(1 - signs * (products + bias))
            moved = dual + (slack - penalty * dual) / curvature
            return moved, bias + slack.sum(axis=0) / mask.sum()

        def step(number: Array, carry: tuple) -> tuple:
            momentum = jnp.minimum((root - 1) / (root + 1), number / (number + 3))
            ahead, bias = (now + momentum * (now - past) for now, past in zip(*carry, strict=True))
            return descend(ahead, bias, kernel(ahead, v)), carry[0]

        start = jnp.zeros_like(signs), signs.sum(axis=0) / jnp.maximum(abs(signs).sum(axis=0), 1)
        steps = jnp.minimum(_STEPS_PER_ROOT * root.max(), _MOST_STEPS).astype(int)
        dual, bias = jax.lax.fori_loop(1, steps, step, (descend(*start, 0), start))[0]
        return centred(dual), bias

    def fit_without(machines: Machines, fold: Array) -> tuple[Machines, None]:
        if stage:
            report_traced(stage, fold + 1, FOLDS + 1)
        is_held = (folds == fold)[:, None]
        first, _ = solve(signs * ~is_held, ones, plain_top, _FIRST_PENALTY)
        v = _feature_scales(to_weights(first), squares)
        second, bias = solve(signs * ~is_held, v, top_eigenvalues(v), _PENALTY)
        odds = jnp.where(is_held, _SLOPE * (kernel(second, v) + bias), machines.out_of_fold)
        return Machines(jnp.stack([first, second], axis=1).astype(jnp.float16), bias, odds), None

    squares, ones = _column_means(map_values(jnp.square, x), mask), jnp.ones((x.shape[1], 1))
    plain_top = top_eigenvalues(ones)
    n, c = y.shape
    empty = Machines(jnp.zeros((n, 2, c), jnp.float16), jnp.zeros(c), jnp.zeros((n, c)))
    # No row is in fold number `FOLDS`, so the last fit uses all rows.
    return jax.lax.scan(fit_without, empty, jnp.arange(FOLDS + 1))[0]


def hyperplanes(machines: Machines, x: SideBySide, mask: Array) -> Hyperplanes:
    """Returns w and b, given the training rows [n, d]."""
    # The barriers make a fit and a loaded model compile this alike, and so round it alike.
    dual, x, mask = jax.lax.optimization_barrier((machines.dual, x, mask))
    squares, centre = _column_means(map_values(jnp.square, x), mask), _column_means(x, mask)
    flat = dual.astype(squares.dtype).reshape(len(x), -1)
    # The coefficients sum to 0 until they are rounded, and the second term corrects for that.
    both = transposed_product(x, flat) - centre[:, None] * flat.sum(axis=0)
    first, second = jnp.split(both, 2, axis=1)
    weights = _feature_scales(first, squares) * second
    dense, sparse = jnp.split(weights, [x.dense.shape[1]])
    planes = Hyperplanes(dense, sparse, machines.biases - centre @ weights)
    return jax.lax.optimization_barrier(planes)


def _feature_scales(weights: Array, squares: Array) -> Array:
    """Returns v [d, c], scaled so that it leaves the rows' mean squared length at 1."""
    roots = jnp.sqrt(abs(weights)) + 1e-9
    return roots / (squares @ roots + 1e-20)


def _column_means(x: SideBySide, mask: Array) -> Array:
    return transposed_product(x, (mask / mask.sum())[:, None])[:, 0]


def _lengths(vectors: Array) -> Array:
    return jnp.linalg.norm(vectors, axis=0) + 1e-20
