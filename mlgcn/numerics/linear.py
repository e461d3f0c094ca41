"""Regularised logistic and softmax regression, many problems at once on the same rows.

Each problem minimises scikit-learn's objective, in which the bias is not penalised:

    sum_i loss(x_i W + b, target_i) + |W|^2 / (2 C)

The solver is preconditioned conjugate gradients with a Newton line search. It compares slopes and
never values of the loss, which in float32 stop improving long before the weights do.
"""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.numerics.blocks import map_in_blocks
from mlgcn.numerics.diagnostics import FitInfo, all_finite
from mlgcn.numerics.factorisations import eigenvectors, thin_svd
from mlgcn.numerics.matrices import Matrix, column_sums, scale_rows, transpose
from mlgcn.numerics.sparse_rows import SparseRows

Link = Callable[[Array], Array]

_TOLERANCE = 1e-8
_MAX_ITERATIONS = 2000
_LINE_SEARCH_STEPS = 30
_LINE_SEARCH_SLOPE = 0.05
_SMALLEST_SHARE = 1e-12


class Linear(NamedTuple):
    """`weights` [..., d] and a `bias` [...] for each output."""

    weights: Array
    bias: Array


class Axes(NamedTuple):
    """Rows as `mean` [d] + `coordinates` [n, r] @ orthonormal `directions` [r, d]."""

    mean: Array
    directions: Array
    coordinates: Array


class _Design(NamedTuple):
    """A design matrix A [n, p] whose last column is all ones, as three linear operations.

    Attributes:
        times: Maps weights W [outputs, p] to W A^T.
        gradient: Maps residuals R [outputs, n] to R A.
        curvature: Maps the loss's second derivatives [outputs, n] to the diagonal of the Hessian
            [outputs, p], or to an approximation of it.
    """

    times: Callable[[Array], Array]
    gradient: Callable[[Array], Array]
    curvature: Callable[[Array], Array]


def logits(weights: Array, bias: Array, x: Matrix) -> Array:
    """Returns x W + b with shape [m, ...] for rows `x` [m, d]."""
    if not isinstance(x, SparseRows):
        return jnp.einsum("md,...d->m...", x, weights, precision="highest") + bias
    if (capacity := len(x.values)) < x.width:  # Then only the weights in use are transposed.
        weights = jnp.asarray(weights)[..., x.columns]
        x = dataclasses.replace(x, columns=jnp.arange(capacity, dtype=jnp.int32), width=capacity)
    return x @ jnp.moveaxis(weights, -1, 0) + bias


def principal_axes(x: Array, used: Array) -> Axes:
    """Finds the principal axes of the `used` rows [n] of `x` [n, d]. They do not depend on C."""
    mean = jnp.mean(x, axis=0, where=used[:, None])
    centred = (x - mean) * used[:, None]
    if x.shape[0] < x.shape[1]:
        left, spread, directions = thin_svd(centred)
        return Axes(mean, directions, left * spread)
    # This is several times as fast as an SVD, and less accurate for the small axes. That does no
    # harm, because every orthonormal basis gives the same fit.
    with jax.default_matmul_precision("highest"):
        directions = eigenvectors(centred.T @ centred)
        return Axes(mean, directions, centred @ directions.T)


def fit_logistic(
    x: Array,
    targets: Array,
    C: float,
    extra: Array | None = None,
    sees_extra: Array | None = None,
    axes: Axes | None = None,
) -> tuple[Linear, FitInfo]:
    """Fits one logistic regression to each column of `targets`.

    Args:
        x: Features [n, d].
        targets: [n, problems] of 0 and 1, with NaN for the rows that a problem leaves out.
        C: The inverse strength of the penalty.
        extra: More features [n, e], which follow `x` in the weights.
        sees_extra: Which extra features each problem may use [problems, e].
        axes: The `principal_axes` of the rows that any problem uses, if they are already known.

    Returns:
        Weights [problems, d + e] and biases [problems], and the solver's diagnostics.
    """
    model, info = _fit(jax.nn.sigmoid, x, targets.T[:, None], C, axes, extra, sees_extra)
    return Linear(model.weights[:, 0], model.bias[:, 0]), info


def fit_sparse_logistic(
    x: SparseRows, targets: Array, C: float, transposed: SparseRows | None = None
) -> tuple[Linear, FitInfo]:
    """Like `fit_logistic`, for sparse rows. Pass their `transposed` copy if there is one.

    It solves a few problems at a time, without rotating to principal axes. Centring the columns
    decouples the bias from the weights. It is done inside the products, so the rows stay sparse.
    """
    (n, d), used = x.shape, jnp.any(~jnp.isnan(targets), axis=1)
    columns = transpose(x) if transposed is None else transposed
    squares = columns.with_values(columns.values**2)
    mean = column_sums(scale_rows(x, used)) / used.sum()

    def times(weights: Array) -> Array:
        of_features = weights[:, :-1]
        return (x @ of_features.T + (weights[:, -1] - of_features @ mean)).T

    def gradient(residuals: Array) -> Array:
        total = residuals.sum(axis=1, keepdims=True)
        return jnp.hstack([(columns @ residuals.T).T - total * mean, total])

    variances = jnp.maximum(squares @ used.astype(mean.dtype) / used.sum() - mean**2, 0)

    def curvature(of_rows: Array) -> Array:
        return of_rows.sum(axis=1, keepdims=True) * jnp.append(variances, 1)

    def solve(target: Array) -> tuple[Linear, Array, Array]:
        design, free = _Design(times, gradient, curvature), jnp.ones((), bool)
        last = _solve(jax.nn.sigmoid, design, target[None], _penalty(d + 1, C), free)
        weights, bias = last.weights[0, :-1], last.weights[0, -1]
        return Linear(weights, bias - weights @ mean), last.decrement, last.iteration

    with jax.default_matmul_precision("highest"):
        model, decrements, steps = map_in_blocks(solve, targets.T, row_elements=5 * (n + d))
    return model, _info(model, decrements, steps)


def fit_softmax(
    x: Array, classes: Array, class_count: int, C: float, axes: Axes | None = None
) -> tuple[Linear, FitInfo]:
    """Fits one softmax regression to each column of `classes` [n, problems].

    Returns:
        Weights [problems, class_count, d] and biases [problems, class_count], and the solver's
        diagnostics. A class that never occurs gets a probability of about zero.
    """
    targets = jax.nn.one_hot(classes.T, class_count, axis=1)
    return _fit(lambda z: jax.nn.softmax(z, axis=0), x, targets, C, axes)


def linear_bytes(n: int, d: int, outputs: int) -> int:
    """Estimates the solver's memory in bytes, given the total outputs of all its problems."""
    return 4 * (6 * n * d + 8 * outputs * (n + d))


def _fit(
    link: Link,
    x: Array,
    targets: Array,
    C: float,
    axes: Axes | None,
    extra: Array | None = None,
    sees_extra: Array | None = None,
) -> tuple[Linear, FitInfo]:
    """Solves for `targets` [problems, outputs, n] in the principal axes of `x`.

    The penalty is the same in any orthonormal basis, and in this one the Hessian is nearly
    diagonal, which is what the preconditioner needs.
    """
    n, problems = len(x), len(targets)
    if extra is None or sees_extra is None:
        extra, sees_extra = jnp.zeros((n, 0)), jnp.zeros((problems, 0), bool)
    used = jnp.any(~jnp.isnan(targets), axis=(0, 1))
    axes = axes or principal_axes(x, used)
    extra_mean, rank = jnp.mean(extra, axis=0, where=used[:, None]), len(axes.directions)

    rows = jnp.column_stack([axes.coordinates, extra - extra_mean, jnp.ones(n)])
    columns, squares = rows.T, rows**2
    design = _Design(lambda w: w @ columns, lambda r: r @ rows, lambda h: h @ squares)
    free = jnp.pad(sees_extra, ((0, 0), (rank, 1)), constant_values=True)
    penalty = _penalty(rows.shape[1], C)
    with jax.default_matmul_precision("highest"):
        last = jax.vmap(lambda t, f: _solve(link, design, t, penalty, f))(targets, free)
        solved = last.weights
        of_features = solved[..., :rank] @ axes.directions
        weights = jnp.concatenate([of_features, solved[..., rank:-1]], axis=-1)
        bias = solved[..., -1] - weights @ jnp.concatenate([axes.mean, extra_mean])
    model = Linear(weights, bias)
    return model, _info(model, last.decrement, last.iteration)


def _penalty(p: int, C: float) -> Array:
    return jnp.full(p, 1 / C).at[-1].set(0)


def _info(model: Linear, decrements: Array, steps: Array) -> FitInfo:
    converged = jnp.all(decrements <= _TOLERANCE)
    return FitInfo(None, converged, steps.max(), diverged=~all_finite(model))


class _Iterate(NamedTuple):
    weights: Array
    logits: Array
    gradient: Array
    direction: Array
    # g' H^-1 g, with H the Hessian's diagonal. It is about twice the loss above the minimum.
    decrement: Array
    iteration: Array


def _solve(link: Link, design: _Design, targets: Array, penalty: Array, free: Array) -> _Iterate:
    """Finds the weights [outputs, p] for `targets` [outputs, n]. Those not `free` stay 0."""
    used = ~jnp.isnan(targets)
    targets = jnp.nan_to_num(targets)

    def iterate_at(weights: Array, logits: Array, last: _Iterate) -> _Iterate:
        p = link(logits)
        gradient = (design.gradient(used * (p - targets)) + penalty * weights) * free
        curvature = design.curvature(used * p * (1 - p)) + jnp.maximum(penalty, 1e-3)
        newton = gradient / curvature
        # Polak and Ribiere's rule, which restarts by itself when progress stalls.
        momentum = jnp.maximum(jnp.vdot(newton, gradient - last.gradient) / last.decrement, 0)
        direction = momentum * last.direction - newton
        direction = jnp.where(jnp.vdot(direction, gradient) < 0, direction, -newton)
        return _Iterate(
            weights, logits, gradient, direction, jnp.vdot(newton, gradient), last.iteration + 1
        )

    def advance(now: _Iterate) -> _Iterate:
        change = design.times(now.direction)

        def slope(step: Array) -> Array:
            residual = used * (link(now.logits + step * change) - targets)
            weights = now.weights + step * now.direction
            return jnp.sum(residual * change) + jnp.sum(penalty * weights * now.direction)

        step = _line_minimum(slope, active=unfinished(now))
        return iterate_at(now.weights + step * now.direction, now.logits + step * change, now)

    def unfinished(now: _Iterate) -> Array:
        return (now.decrement > _TOLERANCE) & (now.iteration < _MAX_ITERATIONS)

    # The biases start from the class frequencies, which already solves a problem with one class.
    counts = targets.sum(axis=1)
    others = used.sum(axis=1) - counts if len(targets) == 1 else used.sum(axis=1)
    bias = jnp.log(counts + _SMALLEST_SHARE) - jnp.log(others + _SMALLEST_SHARE)
    zeros = jnp.zeros((len(targets), len(penalty)))
    logits = jnp.broadcast_to(bias[:, None], targets.shape)
    before_start = _Iterate(zeros, logits, zeros, zeros, jnp.ones(()), jnp.zeros((), int))
    start = iterate_at(zeros.at[:, -1].set(bias), logits, before_start)
    return jax.lax.while_loop(unfinished, advance, start)


class _LineSearch(NamedTuple):
    step: Array
    slope: Array
    curvature: Array
    low: Array
    high: Array
    tries: Array


def _line_minimum(slope: Callable[[Array], Array], active: Array) -> Array:
    """Finds an approximate root of an increasing `slope`, by Newton's method inside a bracket.

    A problem that is not `active` takes no steps, so that it cannot delay the others under `vmap`.
    """
    zero, one = jnp.zeros(()), jnp.ones(())

    def probe(step: Array, low: Array, high: Array, tries: Array) -> _LineSearch:
        value, curvature = jax.jvp(slope, (step,), (one,))
        return _LineSearch(step, value, curvature, low, high, tries)

    def refine(now: _LineSearch) -> _LineSearch:
        low = jnp.where(now.slope < 0, now.step, now.low)
        high = jnp.where(now.slope < 0, now.high, now.step)
        newton = now.step - now.slope / now.curvature
        fallback = jnp.where(jnp.isinf(high), 2 * low + 1, (low + high) / 2)
        step = jnp.where((low < newton) & (newton < high), newton, fallback)
        return probe(step, low, high, now.tries + 1)

    def far(now: _LineSearch) -> Array:
        steep = abs(now.slope) > _LINE_SEARCH_SLOPE * abs(start.slope)
        return active & steep & (now.tries < _LINE_SEARCH_STEPS)

    start = probe(zero, zero, one * jnp.inf, zero)
    return jax.lax.while_loop(far, refine, start).step
