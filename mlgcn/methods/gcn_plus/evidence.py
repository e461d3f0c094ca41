"""What the training labels say about a query, in one view: along the graph, and through kernels.

Both can be told the training row that each query was made from, and then answer as if that row and
its group did not exist. So the gate trains on what it will see for new rows, and never on a row's
own label.

Rows are centred and scaled to a mean squared distance of 1. `residuals` [n, c] are the labels less
their frequencies, and zero where a label is unknown.
"""

import dataclasses

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.graph.affinity import weights_by_k
from mlgcn.graph.neighbours import Neighbours
from mlgcn.graph.sparse import Graph
from mlgcn.numerics.blocks import map_in_blocks
from mlgcn.numerics.factorisations import positive_definite_inverse, positive_definite_solve

KERNELS = 2
# A sharp kernel that nearly interpolates, and a smooth one that does not.
_PENALTIES = (0.05, 3.0)
_LEAST_KNOWN_WEIGHT = 0.05
# Stands in for the distance of a neighbour that does not exist.
_FAR = 1e30
# Up to this many rows of a matrix are picked out for each query. For more, a product is faster.
_MOST_GATHERED = 4


@dataclasses.dataclass(frozen=True)
class LeftOut:
    """What each of m queries must not see.

    Attributes:
        sources: The training row that it was made from [m].
        groups: Every training row's group [n], or None if each is alone.
        largest_group: The most rows in one, or more.
    """

    sources: Array
    groups: Array | None = None
    largest_group: int = 1


def graph_at(neighbours: Neighbours, k: Array) -> Graph:
    """Returns Eq. 1's graph for a traced k, from a list of more than k neighbours."""
    indices, distances = neighbours
    weights = jax.vmap(weights_by_k, (0, None))(jnp.minimum(distances, _FAR), k)
    return Graph(indices[:, :-1], jnp.where(distances[:, :-1] < _FAR, weights, 0))


def graph_evidence(neighbours: Neighbours, ks: Array, residuals: Array, known: Array) -> Array:
    """Returns S @ residuals over the known labels [m, graphs, c], with S at each k in `ks`."""
    c = residuals.shape[1]
    weights = jax.vmap(lambda k: graph_at(neighbours, k).weights, out_axes=1)(ks)

    def average(indices: Array, weights: Array) -> Array:
        sums = weights @ jnp.hstack([residuals[indices], known[indices]])
        return sums[:, :c] / jnp.maximum(sums[:, c:], _LEAST_KNOWN_WEIGHT)

    indices = neighbours.indices[:, :-1]
    return map_in_blocks(average, indices, weights, row_elements=2 * indices.shape[1] * c)


def fit_kernels(
    rows: Array, residuals: Array, labelled: Array, parts: Array, queries: Array, left_out: LeftOut
) -> tuple[Array, Array]:
    """Fits kernel ridge regressions, one to each part of the rows, so that memory is linear in n.

    With A = (K + penalty I)^-1 and alpha = A r, leaving the rows G out of a fit lowers its
    prediction at q by k(q) A[:, G] A[G, G]^-1 alpha[G], exactly.

    Args:
        rows: [n, D].
        residuals: [n, c].
        labelled: Which rows have a known label [n]. The others are left out.
        parts: The rows of each part [g, s], padded with -1.
        queries: [m, D].
        left_out: What those must not see.

    Returns:
        The coefficients [g, KERNELS, s, c] and the queries' evidence [m, KERNELS, c].
    """
    used = labelled[parts] & (parts >= 0)
    groups = jnp.arange(len(rows)) if left_out.groups is None else left_out.groups
    most = min(left_out.largest_group, parts.shape[1])

    def add_part(evidence: Array, part: tuple[Array, Array]) -> tuple[Array, Array]:
        members, used_members = part
        anchors, identity = rows[members], jnp.eye(len(members))
        distances = jax.vmap(lambda row: _squared_distances(anchors, row))(anchors) * (1 - identity)
        mask = used_members * used_members[:, None]
        inverses = [
            positive_definite_inverse(gram * mask + penalty * identity) * mask
            for gram, penalty in zip(_kernels(distances), _PENALTIES, strict=True)
        ]
        alphas = [inverse @ residuals[members] for inverse in inverses]
        together = (groups[members] == groups[members, None]) & mask
        surprises = [
            _solve_by_group(inverse, alpha, together, most)
            for inverse, alpha in zip(inverses, alphas, strict=True)
        ]

        def leave_out(query: Array, source: Array) -> Array:
            in_group = (groups[members] == groups[source]) & used_members
            kernels = _kernels(_squared_distances(anchors, query))
            answers = [
                kernel @ alpha - _share_of_group(kernel, inverse, surprise, in_group, most)
                for kernel, inverse, alpha, surprise in zip(
                    kernels, inverses, alphas, surprises, strict=True
                )
            ]
            return jnp.stack(answers)

        share = used_members.sum() / used.sum()
        row_elements = (4 + 2 * min(most, _MOST_GATHERED)) * len(members)
        answers = map_in_blocks(leave_out, queries, left_out.sources, row_elements=row_elements)
        return evidence + share * answers, share * jnp.stack(alphas)

    evidence, coefficients = jax.lax.scan(
        add_part, jnp.zeros((len(queries), KERNELS, residuals.shape[1])), (parts, used)
    )
    return coefficients, evidence


def kernel_evidence(rows: Array, parts: Array, coefficients: Array, queries: Array) -> Array:
    """Returns the evidence [m, KERNELS, c] for new rows, from `fit_kernels`'s coefficients."""
    anchors = rows[parts.ravel()]
    alphas = coefficients.swapaxes(0, 1).reshape(KERNELS, len(anchors), -1)

    def answer(query: Array) -> Array:
        kernels = _kernels(_squared_distances(anchors, query))
        return jnp.stack([kernel @ alpha for kernel, alpha in zip(kernels, alphas, strict=True)])

    return map_in_blocks(answer, queries, row_elements=3 * len(anchors))


def _solve_by_group(inverse: Array, alpha: Array, together: Array, most: int) -> Array:
    """Returns A[G, G]^-1 alpha[G] for every group G [s, c]: its rows' left-out residuals."""
    unused = ~jnp.diag(together)
    if most == 1:
        return alpha / (jnp.diag(inverse) + unused)[:, None]
    return positive_definite_solve(inverse * together + jnp.diag(unused), alpha)


def _share_of_group(
    kernel: Array, inverse: Array, surprise: Array, in_group: Array, most: int
) -> Array:
    """Returns k(q) A[:, G] @ surprise[G] for the group G of at `most` so many rows."""
    if most > _MOST_GATHERED:
        return (kernel @ inverse * in_group) @ surprise
    total = jnp.zeros(surprise.shape[1])
    for _ in range(most):
        i = jnp.argmax(in_group)
        total += in_group[i] * jnp.sum(kernel * inverse[i]) * surprise[i]
        in_group &= jnp.arange(len(in_group)) != i
    return total


def _squared_distances(anchors: Array, query: Array) -> Array:
    return jnp.maximum(jnp.sum(anchors**2, axis=1) + jnp.sum(query**2) - 2 * query @ anchors.T, 0)


def _kernels(squared: Array) -> tuple[Array, Array]:
    """A Laplace and a rational quadratic kernel, each plus 1 for an intercept."""
    # The small constant rounds off the root, whose slope at zero would magnify rounding errors.
    return 1 + jnp.exp(-2 * jnp.sqrt(squared + 1e-4)), 1 + (1 + 2 * squared) ** -2
