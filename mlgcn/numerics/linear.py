"""Regularised logistic and softmax regression, many problems at once on the same rows.

Each problem minimises scikit-learn's objective, in which the bias is not penalised:

    sum_i loss(x_i W + b, target_i) + |W|^2 / (2 C)

The solver is preconditioned conjugate gradients with a Newton line search. It compares slopes and
never values of the loss, which in float32 stop improving long before the weights do.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.numerics.diagnostics import FitInfo, all_finite
from mlgcn.numerics.factorisations import eigenvectors, thin_svd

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


def logits(weights: Array, bias: Array, x: Array) -> Array:
    """Returns x W + b with shape [m, ...] for rows `x` [m, d]."""
    return jnp.einsum("md,...d->m...", x, weights, precision="highest") + bias


def principal_axes(x: Array, used: Array) -> Axes:
    """Factorises the rows of `x` [n, d] that are `used` [n]. No value of C changes the result."""
    mean = jnp.mean(x, axis=0, where=used[:, None])
    centred = (x - mean) * used[:, None]
    if x.shape[0] < x.shape[1]:
        left, spread, directions = thin_svd(centred)
        return Axes(mean, directions, left * spread)
    # Several times as fast. Any full basis gives the same fit, so rough small axes do no harm.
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
        sees_extra: Which of them each problem may use [problems, e].
        axes: `principal_axes` of every row that a problem uses, if they are already known.

    Returns:
        Weights [problems, d + e] and biases [problems], and how the solver ended.
    """
    model, info = _fit(jax.nn.sigmoid, x, targets.T[:, None], C, axes, extra, sees_extra)
    return Linear(model.weights[:, 0], model.bias[:, 0]), info


def fit_softmax(
    x: Array, classes: Array, class_count: int, C: float, axes: Axes | None = None
) -> tuple[Linear, FitInfo]:
    """Fits one softmax regression to each column of `classes` [n, problems].

    Returns:
        Weights [problems, class_count, d] and biases [problems, class_count], and how the solver
        ended. A class that never occurs gets a probability of about zero.
    """
    targets = jax.nn.one_hot(classes.T, class_count, axis=1)
    return _fit(lambda z: jax.nn.softmax(z, axis=0), x, targets, C, axes)


def linear_bytes(n: int, d: int, outputs: int) -> int:
    """Estimates the solver's memory for this many outputs over all problems."""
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

    design = jnp.column_stack([axes.coordinates, extra - extra_mean, jnp.ones(n)])
    free = jnp.pad(sees_extra, ((0, 0), (rank, 1)), constant_values=True)
    penalty = jnp.full(design.shape[1], 1 / C).at[-1].set(0)
    with jax.default_matmul_precision("highest"):
        last = jax.vmap(lambda t, f: _solve(link, design, t, penalty, f))(targets, free)
        solved = last.weights
        of_features = solved[..., :rank] @ axes.directions
        weights = jnp.concatenate([of_features, solved[..., rank:-1]], axis=-1)
        bias = solved[..., -1] - weights @ jnp.concatenate([axes.mean, extra_mean])
    model, converged = Linear(weights, bias), jnp.all(last.decrement <= _TOLERANCE)
    return model, FitInfo(None, converged, last.iteration.max(), diverged=~all_finite(model))


class _Iterate(NamedTuple):
    weights: Array
    logits: Array
    gradient: Array
    direction: Array
    # g' H^-1 g with the Hessian's diagonal for H: about twice the loss that is left to gain.
    decrement: Array
    iteration: Array


def _solve(link: Link, design: Array, targets: Array, penalty: Array, free: Array) -> _Iterate:
    """Finds the weights [outputs, p] for `design` [n, p], whose last column is all ones."""
    used = ~jnp.isnan(targets)
    targets = jnp.nan_to_num(targets)
    rows, squares = design.T, design**2

    def iterate_at(weights: Array, logits: Array, last: _Iterate) -> _Iterate:
        p = link(logits)
        gradient = ((used * (p - targets)) @ design + penalty * weights) * free
        curvature = (used * p * (1 - p)) @ squares + jnp.maximum(penalty, 1e-3)
        newton = gradient / curvature
        # Polak and Ribiere's rule, which restarts by itself when progress stalls.
        momentum = jnp.maximum(jnp.vdot(newton, gradient - last.gradient) / last.decrement, 0)
        direction = momentum * last.direction - newton
        direction = jnp.where(jnp.vdot(direction, gradient) < 0, direction, -newton)
        return _Iterate(
            weights, logits, gradient, direction, jnp.vdot(newton, gradient), last.iteration + 1
        )

    def advance(now: _Iterate) -> _Iterate:
        change = now.direction @ rows

        def slope(step: Array) -> Array:
            residual = used * (link(now.logits + step * change) - targets)
            weights = now.weights + step * now.direction
            return jnp.sum(residual * change) + jnp.sum(penalty * weights * now.direction)

        step = _line_minimum(slope, active=unfinished(now))
        return iterate_at(now.weights + step * now.direction, now.logits + step * change, now)

    def unfinished(now: _Iterate) -> Array:
        return (now.decrement > _TOLERANCE) & (now.iteration < _MAX_ITERATIONS)

    # Starting from the class frequencies also solves a problem with one class at once.
    counts = targets.sum(axis=1)
    others = used.sum(axis=1) - counts if len(targets) == 1 else used.sum(axis=1)
    bias = jnp.log(counts + _SMALLEST_SHARE) - jnp.log(others + _SMALLEST_SHARE)
    zeros = jnp.zeros((len(targets), design.shape[1]))
    logits = jnp.broadcast_to(bias[:, None], targets.shape)
    nowhere = _Iterate(zeros, logits, zeros, zeros, jnp.ones(()), jnp.zeros((), int))
    start = iterate_at(zeros.at[:, -1].set(bias), logits, nowhere)
    return jax.lax.while_loop(unfinished, advance, start)


class _Search(NamedTuple):
    step: Array
    slope: Array
    curvature: Array
    low: Array
    high: Array
    tries: Array


def _line_minimum(slope: Callable[[Array], Array], active: Array) -> Array:
    """Finds where an increasing `slope` is near zero: Newton's method, kept inside a bracket.

    A problem that is not `active` takes no steps, so that it cannot hold up its batch.
    """
    zero, one = jnp.zeros(()), jnp.ones(())

    def probe(step: Array, low: Array, high: Array, tries: Array) -> _Search:
        value, curvature = jax.jvp(slope, (step,), (one,))
        return _Search(step, value, curvature, low, high, tries)

    def refine(now: _Search) -> _Search:
        low = jnp.where(now.slope < 0, now.step, now.low)
        high = jnp.where(now.slope < 0, now.high, now.step)
        newton = now.step - now.slope / now.curvature
        fallback = jnp.where(jnp.isinf(high), 2 * low + 1, (low + high) / 2)
        step = jnp.where((low < newton) & (newton < high), newton, fallback)
        return probe(step, low, high, now.tries + 1)

    def far(now: _Search) -> Array:
        steep = abs(now.slope) > _LINE_SEARCH_SLOPE * abs(start.slope)
        return active & steep & (now.tries < _LINE_SEARCH_STEPS)

    start = probe(zero, zero, one * jnp.inf, zero)
    return jax.lax.while_loop(far, refine, start).step
