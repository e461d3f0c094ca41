"""Rank-SVM (Elisseeff and Weston 2002).

    min  sum_j |w_j|^2 / 2  +  C sum_i mean_{p in P_i, q in N_i} max(0, 1 - f_p(x_i) + f_q(x_i))

with f_j(x) = <w_j, phi(x)> + b_j. The dual has one variable 0 <= alpha_ipq <= C / (|P_i| |N_i|) per
row and pair. With beta_ij = sum_q alpha_ijq - sum_p alpha_ipj, the scores are f = K beta + b, and
the unpenalised biases require sum_i beta_ij = 0.
"""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from mlgcn.errors import InputError
from mlgcn.methods.contract import FitInfo, Grid, Method, Prediction, TrainingSet, Traits
from mlgcn.methods.slow import notify_if_slow
from mlgcn.numerics.blocks import map_in_blocks
from mlgcn.numerics.diagnostics import all_finite
from mlgcn.numerics.row_threshold import above_threshold, fit_threshold
from mlgcn.settings import setting

_STEPS_PER_ROUND = 25
_MAX_ROUNDS = 400
_POWER_ITERATIONS = 20
# With more momentum, the steps and the updates of the biases can drive each other into oscillation.
_MOST_MOMENTUM = 0.95
# The stiffness stays at its safe initial value for about this much work, within these step limits.
_PLAIN_WORK, _PLAIN_STEPS = 7.5e10, (500, 5000)
# A label's reach is how far its scores may move in one round, given the last shift of its bias.
_LEAST_REACH, _REACH_PER_SHIFT = 0.002, 6
# The solver is stable while a label's stiffness times its moving pairs' total step is below this.
_MOST_RESPONSE = 0.3
# CPU seconds per entry of the kernel and label, as measured on enron.
_SECONDS_PER_UNIT = 6e-8


class RankSVMState(NamedTuple):
    """The kernel expansion f = K beta + b.

    Attributes:
        mean: The training rows' mean [d].
        rows: The training rows minus `mean` [n, d].
        gamma: The kernel's scale.
        beta: Each row's coefficient for each label [n, c].
        bias: The labels' biases [c].
        threshold: The learned threshold's coefficients [c + 1].
    """

    mean: Array
    rows: Array
    gamma: Array
    beta: Array
    bias: Array
    threshold: Array


class Sizes(NamedTuple):
    """The largest number of relevant labels in any row."""

    most_relevant: int


@dataclasses.dataclass(frozen=True, kw_only=True)
class RankSVM(Method):
    """Large-margin ranking of each row's labels, with a learned threshold. Scores are margins."""

    kernel: str = setting("rbf", "The kernel.", choices=("linear", "polynomial", "rbf"))
    C: float = setting(1.0, "Weight of the ranking errors.", above=0)
    gamma: float | None = setting(
        None, "Kernel scale; by default 1 / total variance.", float, above=0
    )
    degree: int = setting(3, "The polynomial kernel is (gamma <x, z> + 1)^degree.", at_least=1)
    tolerance: float = setting(1e-3, "Relative duality gap at which the solver stops.", above=0)
    gamma_factor: float = setting(1.0, "Multiplies gamma, whether given or by default.", above=0)

    state_type = RankSVMState
    traits = Traits(
        partial_labels=True,
        probabilistic=False,
        memory_advice="it holds an n x n kernel matrix, so use fewer rows",
        solver_advice="lower C or raise tolerance",
    )

    def tuning_grid(self) -> Grid:
        widths = (
            {"gamma_factor": (1.0, 2.0)} if self.gamma is None and self.kernel != "linear" else {}
        )
        return {"C": (1.0, 0.25, 4.0), **widths}

    def check(self, n: int, d: int, c: int) -> None:
        if c < 2:
            raise InputError("Rank-SVM ranks the labels of a row, so it needs two labels or more")
        advice = "each step multiplies by an n x n kernel matrix, so use fewer rows or labels"
        notify_if_slow("mlsvm", _SECONDS_PER_UNIT * n * n * c, advice)

    def find_sizes(self, data: TrainingSet) -> Sizes:
        return Sizes(max(int(np.sum(data.y == 1, axis=1).max()), 1))

    def working_bytes(self, n: int, d: int, c: int, sizes: Sizes | None) -> int:
        # In float32: the kernel as it is, centred and augmented; and six arrays like alpha.
        alphas = n * c * (sizes.most_relevant if sizes else 1)
        return super().working_bytes(n, d, c, sizes) + 4 * (3 * n * n + 6 * alphas)

    def precompute(self, data: TrainingSet) -> Array:
        """Returns the centred rows' inner products [n, n], from which every kernel follows."""
        rows = data.x - data.x.mean(axis=0)
        return jnp.dot(rows, rows.T, precision="highest")

    def fit(self, key: Array, data: TrainingSet) -> tuple[RankSVMState, FitInfo]:
        mean = data.x.mean(axis=0)
        rows = data.x - mean
        total_variance = jnp.maximum(rows.var(axis=0).sum(), 1e-6)
        gamma = 1 / total_variance if self.gamma is None else jnp.asarray(self.gamma, rows.dtype)
        gamma *= self.gamma_factor
        products = self.precompute(data) if data.precomputed is None else data.precomputed
        norms = jnp.sum(rows**2, axis=1)
        gram = self._kernel(gamma, products, norms[:, None] + norms)
        with jax.default_matmul_precision("highest"):
            beta, bias, info = solve_dual(
                gram, data.y, data.sizes.most_relevant, self.C, self.tolerance
            )
            threshold = fit_threshold(gram @ beta + bias, data.y)
        return RankSVMState(mean, rows, gamma, beta, bias, threshold), info

    def predict(self, state: RankSVMState, x: Array) -> Prediction:
        norms = jnp.sum(state.rows**2, axis=1)

        def margins(row: Array) -> Array:
            similarity = self._kernel(state.gamma, row @ state.rows.T, row @ row + norms)
            return similarity @ state.beta + state.bias

        with jax.default_matmul_precision("highest"):
            scores = map_in_blocks(margins, x - state.mean, row_elements=len(state.rows))
            return scores, above_threshold(state.threshold, scores)

    def _kernel(self, gamma: Array, products: Array, norms: Array) -> Array:
        """The kernel of pairs of centred rows, from <x, z> and |x|^2 + |z|^2."""
        if self.kernel == "linear":
            return products
        if self.kernel == "polynomial":
            return (gamma * products + 1) ** self.degree
        return jnp.exp(-gamma * jnp.maximum(norms - 2 * products, 0))


class _Dual(NamedTuple):
    """The solver's state, with the n rows on the last axis.

    Attributes:
        alpha: The dual variables, by relevant label, other label and row [most_relevant, c, n].
        previous: The value of `alpha` one step earlier.
        steps: The number of steps taken.
        bias: The labels' biases [c, 1].
        stiffness: The weight of each label's penalty on (sum_i beta_ij)^2 / 2 [c, 1].
    """

    alpha: Array
    previous: Array
    steps: Array
    bias: Array
    stiffness: Array


def solve_dual(
    gram: Array, y: Array, most_relevant: int, C: float, tolerance: float
) -> tuple[Array, Array, FitInfo]:
    """Returns beta [n, c], the biases [c] and the diagnostics, for the kernel matrix `gram` [n, n].

    This is an augmented Lagrangian method. Accelerated projected gradient steps keep alpha within
    its bounds. The biases are the multipliers of the constraint sum_i beta_ij = 0, and are updated
    between rounds of steps, at a rate set by the weight of that constraint's penalty (its
    stiffness). The stiffness starts low enough to be stable when every pair's alpha is changing.
    Later few still change, and it is raised for each label as far as those allow.
    """
    n, c = y.shape
    # A pair's first label is indexed among the row's relevant labels, which are usually few.
    relevant = jnp.argsort(y.T != 1, axis=0)[:most_relevant]
    pairs = jnp.take_along_axis(y.T == 1, relevant, axis=0)[:, None] & (y.T == 0)[None]
    bound = C * pairs / jnp.maximum(pairs.sum(axis=(0, 1)), 1)

    # Where the constraint holds, centring the kernel only shifts the biases. It also removes the
    # largest eigenvalue, which would force small steps.
    row_means = gram.mean(axis=0)
    centred = gram - row_means - row_means[:, None] + row_means.mean()
    # Each row has its own step size, as a polynomial kernel's diagonal spans orders of magnitude.
    scale = jax.lax.rsqrt(jnp.diag(centred) + 0.1 * jnp.diag(centred).mean() + 1e-6)
    spread = jnp.maximum(_largest_eigenvalue(centred, scale), 1)
    stiffness = spread / 2 / jnp.sum(scale**2)
    # c bounds the eigenvalues of the map from a row's alpha to its beta and back.
    step_size = scale**2 / (1.1 * c * _largest_eigenvalue(centred + stiffness, scale))
    step_work = n * c * (n + 16 * c)  # The kernel's product, and the pairs.
    plain_steps = np.clip(_PLAIN_WORK / step_work, *_PLAIN_STEPS)

    def by_label(values: Array, second_sign: int) -> Array:
        """Adds each pair's value to its first label, and with this sign to its second [c, n]."""
        # On a CPU, XLA sums over a long leading axis many times more slowly than it multiplies.
        as_second = jnp.tensordot(jnp.full(len(values), second_sign, float), values, axes=1)
        return as_second.at[relevant, jnp.arange(n)].add(values.sum(axis=1))

    def beta_of(alpha: Array) -> Array:
        return by_label(alpha, second_sign=-1)

    def slack(scores: Array) -> Array:
        return 1 - jnp.take_along_axis(scores, relevant, axis=0)[:, None] + scores[None]

    def updated_bias(beta: Array, dual: _Dual) -> Array:
        return dual.bias + dual.stiffness * beta.sum(axis=1, keepdims=True)

    def step(_: Array, dual: _Dual) -> _Dual:
        momentum = jnp.minimum(dual.steps / (dual.steps + 3), _MOST_MOMENTUM)
        ahead = dual.alpha + momentum * (dual.alpha - dual.previous)
        beta = beta_of(ahead)
        alpha = jnp.clip(
            ahead + step_size * slack(beta @ centred + updated_bias(beta, dual)), 0, bound
        )
        return dual._replace(alpha=alpha, previous=dual.alpha, steps=dual.steps + 1)

    def run_round(dual: _Dual) -> _Dual:
        dual = jax.lax.fori_loop(0, _STEPS_PER_ROUND, step, dual)
        beta = beta_of(dual.alpha)
        bias = updated_bias(beta, dual)
        # If the biases swing, more pairs are within their reach, and the stiffness falls again.
        reach = _LEAST_REACH + _REACH_PER_SHIFT * abs(bias - dual.bias)
        is_near = abs(slack(beta @ centred + bias)) < reach[relevant, 0][:, None] + reach
        moving = (pairs & is_near) | ((dual.alpha > 0) & (dual.alpha < bound))
        response = by_label(moving * step_size, second_sign=1).sum(axis=1, keepdims=True)
        stable = _MOST_RESPONSE / (response + step_size.max())
        most = jnp.where(dual.steps < plain_steps, stiffness, 2 * dual.stiffness)
        return dual._replace(bias=bias, stiffness=jnp.clip(stable, stiffness, most))

    def gap_is_open(dual: _Dual) -> Array:
        beta = beta_of(dual.alpha)
        unbiased = beta @ centred
        half_norm = jnp.sum(beta * unbiased) / 2
        primal = half_norm + jnp.sum(bound * jax.nn.relu(slack(unbiased + dual.bias)))
        infeasibility = jnp.sum(abs(beta.sum(axis=1, keepdims=True)) * (1 + abs(dual.bias)))
        gap = abs(primal - (dual.alpha.sum() - half_norm)) + infeasibility
        return gap > tolerance * primal

    def unfinished(dual: _Dual) -> Array:
        return gap_is_open(dual) & (dual.steps < _MAX_ROUNDS * _STEPS_PER_ROUND)

    zeros, per_label = jnp.zeros(pairs.shape), jnp.zeros((c, 1))
    start = _Dual(zeros, zeros, jnp.zeros(()), per_label, per_label + stiffness)
    dual = jax.lax.while_loop(unfinished, run_round, start)
    beta = beta_of(dual.alpha).T
    beta -= beta.mean(axis=0)
    bias = dual.bias[:, 0] - row_means @ beta
    info = FitInfo(None, ~gap_is_open(dual), dual.steps.astype(int), ~all_finite((beta, bias)))
    return beta, bias, info


def _largest_eigenvalue(matrix: Array, scale: Array) -> Array:
    """Estimates the largest eigenvalue of diag(scale) @ matrix @ diag(scale) by power iteration."""

    def iterate(_: Array, vector: Array) -> Array:
        return scale * (matrix @ (scale * vector / (jnp.linalg.norm(vector) + 1e-30)))

    start = jax.random.normal(jax.random.key(0), scale.shape)
    return jnp.linalg.norm(jax.lax.fori_loop(0, _POWER_ITERATIONS, iterate, start))
