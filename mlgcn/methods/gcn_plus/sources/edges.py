"""Ridge regressions of the labels' residuals r on what a given graph says about each node.

    W = B' (B B' + penalty I)^-1 r        estimate = B W

neighbours            B = (S + I) D^-1/4, with its rows scaled to length 1. Its kernel is the cosine
                      between two nodes' sets of neighbours, in which a hub counts for less.
second neighbours     The same for two steps, (D^-1/2 (S + I) D^-1/2)^2.
neighbours' features  The neighbours' mean on the sphere, and the logarithm of the degree.

Nodes that share neighbours get similar estimates, so linked nodes need not have similar labels. B
is never formed: conjugate gradients need only its products. Each fold's regression is blind to all
of that fold's labels, so none can come back to its node over any number of edges. Only `trust`,
which turns off an estimate that is no better than chance, is chosen once from all the folds.
"""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import msgspec
from jax import Array
from jax.scipy.sparse.linalg import cg

from mlgcn.data.edges import Edges
from mlgcn.graph.sparse import neighbour_mean, neighbour_sum, total_weights
from mlgcn.methods.gcn_plus.folds import FOLDS
from mlgcn.methods.gcn_plus.rows import TrainingRows
from mlgcn.methods.gcn_plus.sources.source import FitSize
from mlgcn.methods.state import PerRow
from mlgcn.numerics.matrices import AnyMatrix, transposed_product
from mlgcn.runtime.progress import report_traced

_NAMES = ("neighbours", "second neighbours", "neighbours' features")
_STARTING_WEIGHTS = (0.8, 0.4, 0.4)
_PENALTY, _TOLERANCE, _MOST_STEPS = 5.0, 1e-3, 30
_HUB_EXPONENT = -0.25
# The rows' lengths after two steps are estimated from their products with so many random vectors.
_PROBES = 64
# An estimate is trusted from where its agreement with the labels is this many standard errors, and
# fully from the second. Random edges give about 0, give or take 1.4.
_DOUBTED, _TRUSTED = 2.5, 5.0


class EdgeFits(NamedTuple):
    """Each regression's W, fitted to all the labels.

    Attributes:
        by_neighbour: W [n, c] of the neighbours.
        by_second_neighbour: W [n, c] of the second neighbours.
        by_feature: W [w + 1, c] of the neighbours' features and the degree.
        trust: The factor on each of the three estimates [3], from 0 to 1.
        unit: The mean weight of an edge, by which all weights are divided.
        usual_degree: The nodes' mean logarithm of the degree.
    """

    by_neighbour: PerRow
    by_second_neighbour: PerRow
    by_feature: Array
    trust: Array
    unit: Array
    usual_degree: Array


class EdgeEvidence(NamedTuple):
    """For some m nodes, the three `residuals` [m, 3, c], and `row_features` [m, 2] for the gate."""

    residuals: Array
    row_features: Array


class Design(NamedTuple):
    """A matrix B, given by its products: B W for W [., c], and B' v for v [n, c]."""

    times: Callable[[Array], Array]
    transposed_times: Callable[[Array], Array]


class EdgeRidge(msgspec.Struct, frozen=True):
    """The source that a given graph adds. Unlike the others, it estimates for all nodes at once."""

    name: ClassVar[str] = "edges"

    @property
    def starting_weights(self) -> tuple[tuple[str, float], ...]:
        """Each estimate's name, and its first weight, where the other sources' sum to 1."""
        return tuple((f"{n} by edges", w) for n, w in zip(_NAMES, _STARTING_WEIGHTS, strict=True))

    def fit(self, rows: TrainingRows, edges: Edges) -> tuple[EdgeFits, EdgeEvidence]:
        """Fits each fold's regressions. Also returns every node's out-of-fold evidence."""
        unit = edges.weights.sum() / jnp.maximum(jnp.sum(edges.weights > 0), 1)
        edges = _in_units(edges, unit)
        usual_degree = jnp.mean(jnp.log1p(total_weights(edges)), where=rows.mask)
        weights, estimates = regress(rows, designs_of(edges, rows.placed.sphere, usual_degree))
        trust = _trust(estimates, jnp.nan_to_num(rows.y - rows.frequencies[rows.folds]))
        fits = EdgeFits(weights[0], weights[1], weights[2], trust, unit, usual_degree)
        return fits, _evidence(fits, edges, estimates)

    def estimate(self, fits: EdgeFits, edges: Edges, sphere: AnyMatrix) -> EdgeEvidence:
        """Returns the evidence for the nodes of a graph that starts with the fitted ones."""
        edges, n = _in_units(edges, fits.unit), edges.nodes
        # A new node, like padding, has a weight of 0.
        by_node = (jnp.pad(w[:n], ((0, max(n - len(w), 0)), (0, 0))) for w in fits[:2])
        designs = designs_of(edges, sphere, fits.usual_degree)
        return _evidence(fits, edges, _estimates(designs, [*by_node, fits.by_feature]))

    def working_floats(self, size: FitSize) -> int:
        """Estimates how many floats its fit holds at once."""
        return size.n * (3 * _PROBES + 20 * size.c)


def regress(rows: TrainingRows, designs: list[Design]) -> tuple[list[Array], Array]:
    """Returns each design's W for all the labels, and the out-of-fold estimates [n, 3, c]."""
    frequencies = jnp.vstack([rows.frequencies, rows.fold_weights @ rows.frequencies])

    def without_fold(fold: Array, so_far: tuple[list[Array], Array]) -> tuple[list[Array], Array]:
        if stage := rows.stage("following the edges"):
            report_traced(stage, fold + 1, FOLDS + 1)
        is_held = (rows.folds == fold)[:, None]
        known = ~jnp.isnan(rows.y) & ~is_held
        targets = jnp.where(known, rows.y - frequencies[fold], 0)
        weights = [_ridge(design, targets, known) for design in designs]
        return weights, jnp.where(is_held[:, None], _estimates(designs, weights), so_far[1])

    zeros = [jnp.zeros_like(design.transposed_times(rows.y)) for design in designs]
    # The last turn holds no row out.
    return jax.lax.fori_loop(0, FOLDS + 1, without_fold, (zeros, _estimates(designs, zeros)))


def _in_units(edges: Edges, unit: Array) -> Edges:
    edges = edges.without_loops()
    return edges._replace(weights=edges.weights / jnp.where(unit > 0, unit, 1))


def designs_of(edges: Edges, sphere: AnyMatrix, usual_degree: Array) -> list[Design]:
    degrees, backwards = total_weights(edges)[:, None], edges.transposed()
    damping, root = (1 + degrees) ** _HUB_EXPONENT, (1 + degrees) ** -0.5

    def step(along: Edges, values: Array) -> Array:
        return values + neighbour_sum(along, values)

    def two_steps(along: Edges, values: Array) -> Array:
        return root * step(along, root**2 * step(along, root * values))

    first_scale = step(edges._replace(weights=edges.weights**2), damping**2) ** -0.5
    probes = jax.random.rademacher(jax.random.key(0), (edges.nodes, _PROBES), degrees.dtype)
    second_scale = jnp.mean(two_steps(edges, probes) ** 2, axis=1, keepdims=True) ** -0.5
    log_degrees = (jnp.log1p(degrees) - usual_degree) / 2

    def from_features(weights: Array) -> Array:
        return neighbour_mean(edges, sphere @ weights[:-1]) + log_degrees * weights[-1]

    def to_features(values: Array) -> Array:
        sent_back = neighbour_sum(backwards, values / jnp.where(degrees > 0, degrees, 1))
        return jnp.vstack([transposed_product(sphere, sent_back), log_degrees.T @ values])

    return [
        Design(
            lambda weights: first_scale * step(edges, damping * weights),
            lambda values: damping * step(backwards, first_scale * values),
        ),
        Design(
            lambda weights: second_scale * two_steps(edges, weights),
            lambda values: two_steps(backwards, second_scale * values),
        ),
        Design(from_features, to_features),
    ]


def _ridge(design: Design, targets: Array, known: Array) -> Array:
    """Returns W, for the `targets` [n, c] that `known` marks."""

    def system(duals: Array) -> Array:
        return known * design.times(design.transposed_times(duals)) + _PENALTY * duals

    return design.transposed_times(cg(system, targets, tol=_TOLERANCE, maxiter=_MOST_STEPS)[0])


def _estimates(designs: list[Design], weights: list[Array]) -> Array:
    return jnp.stack([design.times(w) for design, w in zip(designs, weights, strict=True)], axis=1)


def _trust(estimates: Array, residuals: Array) -> Array:
    """Returns 0 for an estimate [n, 3, c] that matches the `residuals` [n, c] only by chance."""
    agreements = jnp.sum(estimates * residuals[:, None], axis=2)
    z = agreements.sum(axis=0) / jnp.sqrt(jnp.sum(agreements**2, axis=0) + 1e-20)
    return jnp.clip((z - _DOUBTED) / (_TRUSTED - _DOUBTED), 0, 1)


def _evidence(fits: EdgeFits, edges: Edges, estimates: Array) -> EdgeEvidence:
    degrees = total_weights(edges)
    row_features = jnp.column_stack([jnp.log1p(degrees) - fits.usual_degree, degrees == 0])
    return EdgeEvidence(fits.trust[:, None] * estimates, fits.trust.max() * row_features)
