"""What the training labels say about a query, in one view: along the graph, and through kernels.

Both know the source, the training row that each query was made from, and then answer as if that row
did not exist. So the gate trains on what it will see for new rows, never on a row's own label.

Rows are centred and scaled to a mean squared distance of 1. `residuals` [n, c] are the labels less
their frequencies, and zero where a label is unknown.
"""

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.graph.affinity import weights_by_k
from mlgcn.graph.neighbours import Neighbours
from mlgcn.graph.sparse import Graph
from mlgcn.numerics.blocks import map_in_blocks
from mlgcn.numerics.factorisations import positive_definite_inverse

KERNELS = 2
# A sharp kernel that nearly interpolates, and a smooth one that does not.
_PENALTIES = (0.05, 3.0)
_LEAST_KNOWN_WEIGHT = 0.05


def graph_at(neighbours: Neighbours, k: Array) -> Graph:
    """Returns Eq. 1's graph for a traced k, from a list of more than k neighbours."""
    weights = jax.vmap(weights_by_k, (0, None))(neighbours.distances, k)
    return Graph(neighbours.indices[:, :-1], weights)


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
    rows: Array, residuals: Array, labelled: Array, groups: Array, queries: Array, sources: Array
) -> tuple[Array, Array]:
    """Fits kernel ridge regressions, one to each group of rows, so that memory stays linear in n.

    With A = (K + penalty I)^-1 and alpha = A r, leaving row i out of a fit lowers its prediction
    at q by (k(q) . A_i) alpha_i / A_ii, exactly.

    Args:
        rows: [n, D].
        residuals: [n, c].
        labelled: Which rows have a known label [n]. The others are left out.
        groups: The rows of each group [g, s], padded with -1.
        queries: [m, D].
        sources: The row that each query was made from [m].

    Returns:
        The coefficients [g, KERNELS, s, c] and the queries' evidence [m, KERNELS, c].
    """
    used = labelled[groups] & (groups >= 0)

    def add_group(evidence: Array, group: tuple[Array, Array]) -> tuple[Array, Array]:
        members, used_members = group
        anchors, identity = rows[members], jnp.eye(len(members))
        distances = jax.vmap(lambda row: _squared_distances(anchors, row))(anchors) * (1 - identity)
        mask = used_members * used_members[:, None]
        inverses = [
            positive_definite_inverse(gram * mask + penalty * identity) * mask
            for gram, penalty in zip(_kernels(distances), _PENALTIES, strict=True)
        ]
        alphas = [inverse @ residuals[members] for inverse in inverses]

        def leave_one_out(query: Array, source: Array) -> Array:
            i, present = jnp.argmax(members == source), jnp.any((members == source) & used_members)
            answers = []
            for kernel, inverse, alpha in zip(
                _kernels(_squared_distances(anchors, query)), inverses, alphas, strict=True
            ):
                own_share = jnp.where(present, jnp.sum(kernel * inverse[i]) / inverse[i, i], 0)
                answers.append(kernel @ alpha - own_share * alpha[i])
            return jnp.stack(answers)

        share = used_members.sum() / used.sum()
        answers = map_in_blocks(leave_one_out, queries, sources, row_elements=6 * len(members))
        return evidence + share * answers, share * jnp.stack(alphas)

    evidence, coefficients = jax.lax.scan(
        add_group, jnp.zeros((len(queries), KERNELS, residuals.shape[1])), (groups, used)
    )
    return coefficients, evidence


def kernel_evidence(rows: Array, groups: Array, coefficients: Array, queries: Array) -> Array:
    """Returns the evidence [m, KERNELS, c] for new rows, from `fit_kernels`'s coefficients."""
    anchors = rows[groups.ravel()]
    alphas = coefficients.swapaxes(0, 1).reshape(KERNELS, len(anchors), -1)

    def answer(query: Array) -> Array:
        kernels = _kernels(_squared_distances(anchors, query))
        return jnp.stack([kernel @ alpha for kernel, alpha in zip(kernels, alphas, strict=True)])

    return map_in_blocks(answer, queries, row_elements=3 * len(anchors))


def _squared_distances(anchors: Array, query: Array) -> Array:
    return jnp.maximum(jnp.sum(anchors**2, axis=1) + jnp.sum(query**2) - 2 * query @ anchors.T, 0)


def _kernels(squared: Array) -> tuple[Array, Array]:
    """A Laplace and a rational quadratic kernel, each plus 1 for an intercept."""
    # The small constant rounds off the root, whose slope at zero would magnify rounding errors.
    return 1 + jnp.exp(-2 * jnp.sqrt(squared + 1e-4)), 1 + (1 + 2 * squared) ** -2
