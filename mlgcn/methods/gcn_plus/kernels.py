"""One member's ridge regressions of the labels on its anchors: alpha = (K + penalty I)^-1 r.

linear   The cosine on the sphere, with each feature weighted by a first fit's coefficients.
learned  A Laplace kernel of that cosine.
sharp    A Laplace kernel that nearly interpolates, in the observed space or else on the sphere.
smooth   A rational quadratic kernel with a strong penalty, in the same space.
"""

from collections.abc import Collection
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from mlgcn.methods.gcn_plus.spaces import squared_lengths, unit_rows
from mlgcn.numerics.factorisations import positive_definite_solve
from mlgcn.numerics.matrices import Matrix, scale_columns, transposed_product
from mlgcn.numerics.pairwise import inner_products

PENALTIES = {"linear": 0.5, "learned": 0.2, "sharp": 0.15, "smooth": 3.0}
# A feature's weight is this power of the sum of its squared coefficients.
_WEIGHT_POWER = 1 / 3


class Points(NamedTuple):
    """The same rows in each space that they have."""

    sphere: Matrix
    observed: Array | None = None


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
    identity, real = jnp.eye(len(used)), used & used[:, None]

    def solve(gram: Array, name: str) -> Array:
        system = jnp.where(real, gram, 0) + PENALTIES[name] * identity
        return positive_definite_solve(system, residuals * used[:, None])

    weights = None
    if weighted:
        alpha = solve(inner_products(anchors.sphere, anchors.sphere), "linear")
        strength = jnp.sum(transposed_product(anchors.sphere, alpha) ** 2, axis=1) + 1e-12
        weights = (strength / strength.mean()) ** _WEIGHT_POWER
    grams = _kernels(weights, anchors, anchors)
    return Member({name: solve(grams[name], name) for name in names}, weights)


def consult(member: Member, anchors: Points, queries: Points) -> dict[str, Array]:
    """Returns what each kernel adds to the label frequencies for m queries [m, c]."""
    kernels = _kernels(member.weights, anchors, queries)
    return {name: kernels[name] @ alpha for name, alpha in member.coefficients.items()}


def _kernels(weights: Array | None, anchors: Points, queries: Points) -> dict[str, Array]:
    """Returns all of them [m, a]. XLA drops those that are not used."""
    cosines = inner_products(queries.sphere, anchors.sphere)
    if queries.observed is None or anchors.observed is None:
        plain = jnp.maximum(1 - cosines, 0)
    else:
        plain = _squared_distances(queries.observed, anchors.observed)
    if weights is not None:
        weighted = (unit_rows(scale_columns(each.sphere, weights)) for each in (queries, anchors))
        cosines = inner_products(*weighted)
    return {
        "linear": cosines,
        "learned": _laplace(jnp.maximum(1 - cosines, 0)),
        "sharp": _laplace(plain),
        "smooth": (1 + 2 * plain) ** -2,
    }


def _squared_distances(queries: Array, rows: Array) -> Array:
    lengths = squared_lengths(queries)[:, None] + squared_lengths(rows)
    return jnp.maximum(lengths - 2 * inner_products(queries, rows), 0)


def _laplace(squared: Array) -> Array:
    # The small constant rounds off the root, whose slope at zero would magnify rounding errors.
    return jnp.exp(-2 * jnp.sqrt(squared + 1e-4))
