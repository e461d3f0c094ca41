"""The linear support vector machine, with LIBSVM's objective, and Platt's probabilities.

    min  |w|^2 / 2  +  C sum_i max(0, 1 - s_i (x_i w + b))      with s_i = 1 or -1

The solver is Mehrotra's interior-point method. It takes tens of steps of O(n d^2) each, however
correlated the features are, so it suits many rows of few features.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.numerics.diagnostics import FitInfo, all_finite
from mlgcn.numerics.factorisations import positive_definite_solve, thin_svd
from mlgcn.numerics.linear import Linear, fit_logistic

_TOLERANCE = 1e-5
_MAX_STEPS = 200
# A step covers at most this share of the distance to the nearest bound.
_STEP_SHARE = 0.99
# This share of the Newton system's diagonal is added to it, so that it stays positive definite
# despite rounding. If a step still fails, it is tried again with more damping.
_FIRST_DAMPING, _DAMPING_GROWTH = 1e-6, 4
# A label that cannot be learned has nearly equal margins. Without a penalty on Platt's slope, their
# tiny differences would become confident probabilities.
_PLATT_C = 10.0


def fit_svm(x: Array, targets: Array, C: float | Array) -> tuple[Linear, FitInfo]:
    """Fits rows `x` [n, d] to `targets` [n] of 0, 1 or NaN (left out).

    Returns:
        Weights [d] and a bias, and whether the duality gap closed.
    """
    used, signs = ~jnp.isnan(targets), jnp.nan_to_num(2 * targets - 1)
    with jax.default_matmul_precision("highest"):
        mean = used @ x / jnp.maximum(used.sum(), 1)
        centred = (x - mean) * used[:, None]
        # Rotating to the principal axes keeps the penalty, and lets float32 factorise the systems.
        axes = thin_svd(centred.T @ centred)[2]
        design = signs[:, None] * jnp.column_stack([centred @ axes.T, jnp.ones(len(x))])
        solved, info = _solve(design, used, C)
        weights = solved[:-1] @ axes
        return Linear(weights, solved[-1] - weights @ mean), info


def fit_platt(margins: Array, targets: Array) -> Linear:
    """Fits the scalars of P(target) = sigmoid(weights * margin + bias) to `margins` [n].

    As in Platt's paper, the `targets` are smoothed, so that separable classes give a finite slope.
    """
    positives, negatives = jnp.sum(targets == 1), jnp.sum(targets == 0)
    smoothed = targets * (positives + 1) / (positives + 2) + (1 - targets) / (negatives + 2)
    # With no row at all, the solver would have no mean to centre on.
    smoothed = jnp.where(positives + negatives > 0, smoothed, 0.5)
    model, _ = fit_logistic(margins[:, None], smoothed[:, None], _PLATT_C)
    return Linear(model.weights[0, 0], model.bias[0])


class _Point(NamedTuple):
    """An iterate of the interior-point method, or a step between two iterates.

    Attributes:
        weights: The weights, with the bias last [d + 1].
        slacks: How far each row lies beyond its margin, and how far short of it [2, n].
        duals: The slacks' Lagrange multipliers, alpha and C - alpha [2, n].
    """

    weights: Array
    slacks: Array
    duals: Array


class _Progress(NamedTuple):
    point: _Point
    damping: Array
    steps: Array


def _solve(design: Array, used: Array, C: float | Array) -> tuple[Array, FitInfo]:
    """Finds the weights [p] for `design` [n, p], whose rows are s_i (x_i, 1)."""
    n, p = design.shape
    penalty = jnp.ones(p).at[-1].set(0)

    def gap(point: _Point) -> Array:
        return jnp.sum(used * point.slacks * point.duals)

    def improve(now: _Point, damping: Array) -> _Point:
        weights, slacks, duals = now
        stationarity = penalty * weights - duals[0] @ design
        feasibility = design @ weights - 1 - slacks[0] + slacks[1]
        row_weights = used / jnp.sum(slacks / duals, axis=0)
        system = (design.T * row_weights) @ design + jnp.diag(penalty)
        system += damping * jnp.diag(jnp.diag(system))

        def newton(products: Array) -> _Point:
            """The step that meets the constraints, and adds `products` to slacks * duals."""
            residual = products[0] / duals[0] - products[1] / duals[1] - feasibility
            change = positive_definite_solve(
                system, (row_weights * residual) @ design - stationarity
            )
            alpha_change = row_weights * (residual - design @ change)
            dual_change = jnp.stack([alpha_change, -alpha_change])
            return _Point(change, used * (products - slacks * dual_change) / duals, dual_change)

        def towards(step: _Point) -> _Point:
            shrinking = jnp.maximum(-step.slacks / slacks, -step.duals / duals).max()
            length = _STEP_SHARE / jnp.maximum(shrinking, _STEP_SHARE)
            return jax.tree.map(lambda value, change: value + length * change, now, step)

        # Mehrotra's rule: the more of the gap the predictor closes, the lower the corrector aims.
        predictor = newton(-slacks * duals)
        target = (gap(towards(predictor)) / gap(now)) ** 3 * gap(now) / (2 * used.sum())
        return towards(newton(target - slacks * duals - predictor.slacks * predictor.duals))

    def advance(now: _Progress) -> _Progress:
        moved = now._replace(point=improve(now.point, now.damping))
        again = now._replace(damping=_DAMPING_GROWTH * now.damping)
        chosen = jax.tree.map(functools.partial(jnp.where, all_finite(moved)), moved, again)
        return chosen._replace(steps=now.steps + 1)

    def gap_is_open(point: _Point) -> Array:
        objective = penalty @ point.weights**2 / 2 + C * jnp.sum(used * point.slacks[1])
        return gap(point) > _TOLERANCE * jnp.maximum(objective, jnp.minimum(C, 1))

    def unfinished(now: _Progress) -> Array:
        return gap_is_open(now.point) & (now.steps < _MAX_STEPS)

    ones = jnp.ones((2, n))
    start = _Progress(
        _Point(jnp.zeros(p), ones.at[1].set(2), C / 2 * ones),
        jnp.array(_FIRST_DAMPING),
        jnp.array(0),
    )
    last, _, steps = jax.lax.while_loop(unfinished, advance, start)
    return last.weights, FitInfo(None, ~gap_is_open(last), steps, ~all_finite(last))
