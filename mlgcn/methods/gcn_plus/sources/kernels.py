"""Kernel ridge regressions of the labels' residuals r: alpha = (K + penalty I)^-1 r.

linear    The cosine on the sphere, with each column weighted by its relevance to the labels.
learned   A Laplace kernel of that cosine.
plain     The cosine without those weights, with a stronger penalty.
sharp     A Laplace kernel with a weak penalty, which nearly interpolates.
smooth    A rational quadratic kernel. Only the models of 0.1.0 have it.

The last two use the Euclidean distance where the space has one, and otherwise the plain cosine.
Each fold's kernels are fitted on its support rows: at most 3,840 of the rows outside the fold.
"""

from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.methods.gcn_plus.codes import squared_lengths, unit_rows
from mlgcn.methods.gcn_plus.folds import FOLDS, MOST_SUPPORT_ROWS, Folds, outside_a_fold
from mlgcn.methods.gcn_plus.pilot import laplace
from mlgcn.methods.gcn_plus.relevance import relevance, z_scores
from mlgcn.methods.gcn_plus.rows import Queries, TrainingRows
from mlgcn.methods.gcn_plus.sources.source import FitSize, GateRows, Source
from mlgcn.methods.state import PerRow
from mlgcn.numerics.factorisations import positive_definite_solve
from mlgcn.numerics.matrices import (
    AnyMatrix,
    map_values,
    scale_columns,
    take_rows,
    transposed_product,
)
from mlgcn.numerics.pairwise import inner_products
from mlgcn.runtime.progress import report_traced

_PENALTIES = {"linear": 0.5, "learned": 0.2, "plain": 2.5, "sharp": 0.15, "smooth": 3.0}
_STARTING_WEIGHT = 1.0
# The number of a support row that is only padding.
NO_ROW = 2**30
# For so few sparse queries, one pass over all rows costs less than copying the support rows out.
_FEW_QUERIES = 16


class Ridge(NamedTuple):
    """Each kernel's `coefficients` [a, c] on a support rows, and any `feature_weights` [d]."""

    coefficients: dict[str, Array]
    feature_weights: Array | None = None


class KernelFits(NamedTuple):
    """The fitted kernels.

    Attributes:
        support: Each fold's support rows [FOLDS, a], padded with `NO_ROW`.
        ridges: Each fold's regressions, with a first axis of FOLDS, in half precision.
        weighted_lengths: The lengths of sparse rows under each fold's feature weights [n, FOLDS].
    """

    support: Array
    ridges: Ridge
    weighted_lengths: PerRow | None = None


class _Points(NamedTuple):
    sphere: AnyMatrix
    euclidean: Array | None


class _Similarity(NamedTuple):
    """Between m queries and a support rows, each [m, a].

    Attributes:
        cosine: The cosine on the sphere.
        weighted_cosine: The same under the feature weights.
        squared_distance: The Euclidean one, if the space has it.
    """

    cosine: Array
    weighted_cosine: Array
    squared_distance: Array | None


class KernelRidge(Source, frozen=True):
    """The `kernels` by name, and whether they learn `feature_weights`."""

    kernels: tuple[str, ...]
    feature_weights: bool

    name: ClassVar[str] = "kernels"

    @property
    def starting_weights(self) -> tuple[tuple[str, float], ...]:
        return tuple((f"{name} kernel", _STARTING_WEIGHT) for name in self.kernels)

    def fit(
        self, key: Array, rows: TrainingRows, folds: Folds, gate_rows: GateRows
    ) -> tuple[KernelFits, Array]:
        support, queries = support_rows(folds), gate_rows.queries

        def fit_fold(fold: Array) -> tuple[Ridge, Array]:
            if stage := rows.stage("fitting kernels"):
                report_traced(stage, fold + 1, FOLDS)
            numbers, positions = support[fold], gate_rows.positions[fold]
            points = _training_points(rows, numbers)
            residuals = jnp.nan_to_num(rows.y[numbers] - rows.frequencies[fold])
            ridge = self._fit_ridge(points, residuals, numbers != NO_ROW)
            euclidean = rows.placed.coder.standardised(take_rows(queries.x, positions))
            held = _Points(take_rows(queries.sphere, positions), euclidean)
            return ridge, self._predict(ridge, _compare(ridge.feature_weights, points, held))

        ridges, estimates = jax.lax.map(fit_fold, jnp.arange(FOLDS))
        # They are much of a saved model. Rounded here, they predict the same once it is loaded.
        ridges = jax.tree.map(lambda part: part.astype(jnp.float16), ridges)
        lengths, sphere = None, rows.placed.sphere
        if self.feature_weights and not isinstance(sphere, Array):
            squares = ridges.feature_weights.T.astype(rows.y.dtype) ** 2
            lengths = jnp.sqrt(map_values(jnp.square, sphere) @ squares)
        return KernelFits(support, ridges, lengths), estimates.reshape(-1, *estimates.shape[2:])

    def estimate(self, state: KernelFits, rows: TrainingRows, queries: Queries) -> Array:
        points = _Points(queries.sphere, rows.placed.coder.standardised(queries.x))

        def predict_fold(fold: Array) -> Array:
            ridge = jax.tree.map(lambda part: part[fold], state.ridges)
            support = _training_points(rows, state.support[fold])
            return self._predict(ridge, _compare(ridge.feature_weights, support, points))

        if state.weighted_lengths is not None and len(queries.x) <= _FEW_QUERIES:
            by_fold = jax.vmap(self._predict)(state.ridges, _compare_in_place(state, rows, points))
        else:
            by_fold = jax.lax.map(predict_fold, jnp.arange(FOLDS))
        return jax.vmap(queries.average, in_axes=2, out_axes=1)(by_fold)

    def working_floats(self, size: FitSize) -> int:
        support = min(size.n, MOST_SUPPORT_ROWS)
        coefficients = len(self.kernels) * FOLDS * support * size.c
        # Gram matrices, the support rows under two weightings, and the linear fit's weights.
        return 8 * support**2 + 3 * support * size.width + size.d * size.c + coefficients

    def _fit_ridge(self, support: _Points, residuals: Array, used: Array) -> Ridge:
        """Fits `residuals` [a, c] on the support rows that `used` [a] does not mark as padding."""
        identity, real = jnp.eye(len(used)), used & used[:, None]
        targets = residuals * used[:, None]

        weights, x = None, support.sphere
        if self.feature_weights:
            weights = _feature_weights(x, targets, used)
            x = _reweighted(x, weights)
        distances = _squared_distances(support.euclidean, support.euclidean)
        grams = _kernel_matrices(_Similarity(_gram(support.sphere), _gram(x), distances))

        def solve(name: str) -> Array:
            linear = {"linear": x, "plain": support.sphere}.get(name)
            if isinstance(linear, Array) and linear.shape[1] < len(linear):
                return _solve_primal(linear * used[:, None], targets, _PENALTIES[name])
            system = jnp.where(real, grams[name], 0) + _PENALTIES[name] * identity
            return positive_definite_solve(system, targets)

        return Ridge({name: solve(name) for name in self.kernels}, weights)

    def _predict(self, ridge: Ridge, similarity: _Similarity) -> Array:
        """Returns each kernel's residuals [m, e, c]."""
        matrices = _kernel_matrices(similarity)
        return jnp.stack([matrices[name] @ ridge.coefficients[name] for name in self.kernels], 1)


def support_rows(folds: Folds) -> Array:
    """Returns the rows that each fold's kernels are fitted on [FOLDS, a], padded with `NO_ROW`.

    If there are too many rows to take them all, each fold takes a different part of them.
    """
    of_sample, size = folds.of_sample(), folds.sample_size
    folds_ahead = (of_sample - jnp.arange(FOLDS)[:, None]) % FOLDS
    turn = (jnp.arange(len(of_sample)) + folds_ahead * size // (FOLDS - 1)) % size
    width = min(outside_a_fold(len(of_sample)), MOST_SUPPORT_ROWS)
    positions = jnp.argsort(jnp.where(folds.outside(), turn, NO_ROW))[:, :width]
    is_used = jnp.arange(width) < folds.support_counts()[:, None]
    return jnp.where(is_used, folds.sample[positions], NO_ROW)


def _feature_weights(x: AnyMatrix, residuals: Array, used: Array) -> Array:
    """Returns the root of each column's relevance [d], from the rows [a, d] that are `used`."""
    count, ones = jnp.maximum(used.sum(), 1), used[:, None].astype(residuals.dtype)
    centred = residuals - ones * residuals.sum(axis=0) / count
    products = transposed_product(x, jnp.hstack([ones, centred]))
    squares = transposed_product(map_values(jnp.square, x), ones)[:, 0]
    spreads, variances = squares - products[:, 0] ** 2 / count, jnp.sum(centred**2, axis=0) / count
    weights = jnp.sqrt(relevance(z_scores(products[:, 1:], spreads, variances)))
    # The last column of a dense code is its constant, which keeps its size beside the others.
    return weights.at[-1].set(1) if isinstance(x, Array) else weights


def _training_points(rows: TrainingRows, numbers: Array) -> _Points:
    euclidean = rows.placed.coder.standardised(take_rows(rows.x, numbers, distinct=True))
    return _Points(take_rows(rows.placed.sphere, numbers, distinct=True), euclidean)


def _compare(weights: Array | None, support: _Points, queries: _Points) -> _Similarity:
    """Computes every similarity. XLA drops those that no kernel uses."""
    plain = weighted = inner_products(queries.sphere, support.sphere)
    if weights is not None:
        first, second = (_reweighted(each.sphere, weights) for each in (queries, support))
        weighted = inner_products(first, second)
    return _Similarity(plain, weighted, _squared_distances(queries.euclidean, support.euclidean))


def _compare_in_place(state: KernelFits, rows: TrainingRows, queries: _Points) -> _Similarity:
    """Like `_compare` for all folds at once [FOLDS, m, a], by one pass over all n sparse rows."""
    assert state.ridges.feature_weights is not None
    assert state.weighted_lengths is not None

    def products(weights: Array) -> Array:
        twice_scaled = scale_columns(_reweighted(queries.sphere, weights), weights)
        return inner_products(twice_scaled, rows.placed.sphere)

    def of_support(weighted: Array, lengths: Array, support: Array) -> _Similarity:
        of_all = _Similarity(found[0], weighted / jnp.maximum(lengths, 1e-12), distances)
        return jax.tree.map(lambda part: jnp.take(part, support, axis=1, mode="clip"), of_all)

    # A first row of ones gives the plain cosines.
    weights = jnp.pad(state.ridges.feature_weights, ((1, 0), (0, 0)), constant_values=1)
    found = jax.vmap(products)(weights)
    distances = _squared_distances(queries.euclidean, rows.placed.euclidean)
    return jax.vmap(of_support)(found[1:], state.weighted_lengths.T, state.support)


def _solve_primal(x: Array, targets: Array, penalty: float) -> Array:
    """Returns the linear alpha = (r - X w) / penalty, where w = (X^T X + penalty I)^-1 X^T r."""
    # The barrier makes a real transpose, along whose rows the product runs faster.
    columns = jax.lax.optimization_barrier(x.T)
    system = inner_products(columns, columns) + penalty * jnp.eye(len(columns))
    return (targets - x @ positive_definite_solve(system, columns @ targets)) / penalty


def _gram(x: AnyMatrix) -> Array:
    """Returns the rows' products [a, a]. Of sparse rows, only the triangle that a solve reads."""
    products = inner_products(x, x, lower=True)
    return products if isinstance(x, Array) else products.T


def _reweighted(x: AnyMatrix, weights: Array) -> AnyMatrix:
    return unit_rows(scale_columns(x, weights))


def _kernel_matrices(similarity: _Similarity) -> dict[str, Array]:
    if (distance := similarity.squared_distance) is None:
        distance = jnp.maximum(1 - similarity.cosine, 0)
    return {
        "linear": similarity.weighted_cosine,
        "plain": similarity.cosine,
        "learned": laplace(jnp.maximum(1 - similarity.weighted_cosine, 0)),
        "sharp": laplace(distance),
        "smooth": (1 + 2 * distance) ** -2,
    }


def _squared_distances(queries: Array | None, rows: Array | None) -> Array | None:
    if queries is None or rows is None:
        return None
    lengths = squared_lengths(queries)[:, None] + squared_lengths(rows)
    return jnp.maximum(lengths - 2 * inner_products(queries, rows), 0)
