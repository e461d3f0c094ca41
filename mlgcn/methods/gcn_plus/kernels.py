"""One member's ridge regressions of the labels on its anchors: alpha = (K + penalty I)^-1 r.

linear   The cosine on the sphere, with each feature weighted by a first fit's coefficients.
learned  A Laplace kernel of that cosine.
sharp    A Laplace kernel that nearly interpolates, in the observed space or else on the sphere.
smooth   A rational quadratic kernel with a strong penalty, in the same space.
"""

from collections.abc import Collection
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.methods.gcn_plus.spaces import squared_lengths, unit_rows
from mlgcn.numerics.factorisations import positive_definite_solve
from mlgcn.numerics.matrices import AnyMatrix, scale_columns, transposed_product
from mlgcn.numerics.pairwise import inner_products

PENALTIES = {"linear": 0.5, "learned": 0.2, "sharp": 0.15, "smooth": 3.0}
# A feature's weight is this power of the sum of its squared coefficients.
_WEIGHT_POWER = 1 / 3


class Points(NamedTuple):
    """The same rows in each space that they have."""

    sphere: AnyMatrix
    observed: Array | None = None


class Likeness(NamedTuple):
    """Of m queries to a anchors [m, a].

    Attributes:
        plain: The cosine on the sphere.
        weighted: The same under a member's feature weights.
        observed: The squared distance in the observed space, if there is one.
    """

    plain: Array
    weighted: Array
    observed: Array | None


class Member(NamedTuple):
    """The `coefficients` [a, c] of each kernel, and the features' `weights`, if they have any."""

    coefficients: dict[str, Array]
    weights: Array | None = None


def fit_member(
    names: Collection[str], weighted: bool, anchors: Points, residuals: Array, used: Array
) -> Member:
    """Fits the kernels with these `names`.

    Args:
        names: Some of `PENALTIES`.
        weighted: Whether to learn the features' weights.
        anchors: The a rows to fit.
        residuals: Their labels less the frequencies [a, c], and 0 where one is unknown.
        used: False for the anchors that are padding [a].
    """
    identity, real, targets = jnp.eye(len(used)), used & used[:, None], residuals * used[:, None]

    def solve(gram: Array, name: str) -> Array:
        system = jnp.where(real, gram, 0) + PENALTIES[name] * identity
        return positive_definite_solve(system, targets)

    def solve_linear(rows: AnyMatrix, gram: Array) -> Array:
        if isinstance(rows, Array) and rows.shape[1] < len(rows):
            return _by_features(rows * used[:, None], targets)
        return solve(gram, "linear")

    weights, rows = None, anchors.sphere
    cosines = plain = _gram(rows)
    if weighted:
        strength = jnp.sum(transposed_product(rows, solve_linear(rows, plain)) ** 2, axis=1) + 1e-12
        weights = (strength / strength.mean()) ** _WEIGHT_POWER
        rows = _reweighted(rows, weights)
        cosines = _gram(rows)
    observed = _squared_distances(anchors.observed, anchors.observed)
    grams = _kernels(Likeness(plain, cosines, observed))
    coefficients = {
        name: solve_linear(rows, cosines) if name == "linear" else solve(grams[name], name)
        for name in names
    }
    return Member(coefficients, weights)


def consult(member: Member, likeness: Likeness) -> dict[str, Array]:
    """Returns what each kernel adds to the label frequencies for m queries [m, c]."""
    kernels = _kernels(likeness)
    return {name: kernels[name] @ alpha for name, alpha in member.coefficients.items()}


def compare(weights: Array | None, anchors: Points, queries: Points) -> Likeness:
    """Compares queries with anchors. XLA drops what no kernel uses."""
    plain = weighted = inner_products(queries.sphere, anchors.sphere)
    if weights is not None:
        first, second = (_reweighted(each.sphere, weights) for each in (queries, anchors))
        weighted = inner_products(first, second)
    return Likeness(plain, weighted, _squared_distances(queries.observed, anchors.observed))


def compare_in_place(
    weights: Array, rows: Points, lengths: Array, queries: Points, anchors: Array
) -> Likeness:
    """Like `compare` for all members at once [FOLDS, m, a], by one pass over all n rows.

    For a few sparse queries, that costs less than copying the anchors out.

    Args:
        weights: Each member's [FOLDS, d].
        rows: All the training rows.
        lengths: Theirs under those weights [n, FOLDS].
        queries: Those to compare.
        anchors: The numbers of each member's [FOLDS, a].
    """

    def products(weights: Array) -> Array:
        twice_scaled = scale_columns(_reweighted(queries.sphere, weights), weights)
        return inner_products(twice_scaled, rows.sphere)

    def with_anchors(weighted: Array, lengths: Array, anchors: Array) -> Likeness:
        with_all = Likeness(found[0], weighted / jnp.maximum(lengths, 1e-12), observed)
        return jax.tree.map(lambda part: jnp.take(part, anchors, axis=1, mode="clip"), with_all)

    found = jax.vmap(products)(jnp.pad(weights, ((1, 0), (0, 0)), constant_values=1))
    observed = _squared_distances(queries.observed, rows.observed)
    return jax.vmap(with_anchors)(found[1:], lengths.T, anchors)


def _by_features(x: Array, targets: Array) -> Array:
    """Returns the linear alpha = (r - X w) / penalty, where w = (X^T X + penalty I)^-1 X^T r."""
    # The barrier makes a real transpose, along whose rows the product runs faster.
    penalty, columns = PENALTIES["linear"], jax.lax.optimization_barrier(x.T)
    system = inner_products(columns, columns) + penalty * jnp.eye(len(columns))
    return (targets - x @ positive_definite_solve(system, columns @ targets)) / penalty


def _gram(rows: AnyMatrix) -> Array:
    """Returns the rows' products [a, a]. Only the upper triangle, which a solve reads, is right."""
    products = inner_products(rows, rows, lower=True)
    return products if isinstance(rows, Array) else products.T  # Dense ones are whole.


def _reweighted(rows: AnyMatrix, weights: Array) -> AnyMatrix:
    return unit_rows(scale_columns(rows, weights))


def _kernels(likeness: Likeness) -> dict[str, Array]:
    """Returns all of them [m, a]."""
    plain = jnp.maximum(1 - likeness.plain, 0) if likeness.observed is None else likeness.observed
    return {
        "linear": likeness.weighted,
        "learned": _laplace(jnp.maximum(1 - likeness.weighted, 0)),
        "sharp": _laplace(plain),
        "smooth": (1 + 2 * plain) ** -2,
    }


def _squared_distances(queries: Array | None, rows: Array | None) -> Array | None:
    if queries is None or rows is None:
        return None
    lengths = squared_lengths(queries)[:, None] + squared_lengths(rows)
    return jnp.maximum(lengths - 2 * inner_products(queries, rows), 0)


def _laplace(squared: Array) -> Array:
    # The small constant rounds off the root, whose slope at zero would magnify rounding errors.
    return jnp.exp(-2 * jnp.sqrt(squared + 1e-4))
