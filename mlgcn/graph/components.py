"""Eq. 1's graph, learned together with its Laplacian embedding (Nie, Wang and Huang 2014).

    min over S and F of  sum_ij d_ij S_ij + sum_i beta_i |s_i|^2 + 2 lambda tr(F' L F)

L is the Laplacian of (S + S') / 2, and F [n, m] has orthonormal columns. The least trace is the sum
of L's m smallest eigenvalues, which is 0 exactly if the graph has at least m connected components.
Two steps alternate: F becomes those eigenvectors, and then row i of S becomes the projection of
-(d_ij + lambda |f_i - f_j|^2) / (2 beta_i) onto the simplex over the row's k nearest rows. lambda
doubles while there are too few components, and falls when there are too many.

beta_i is the one that leaves row i its k neighbours, so with lambda = 0 this is Eq. 1's graph.

One step is added to the paper's. A few rows between two clusters can end up joined only to each
other, and would count as a cluster. Such a small component, of at most k rows and a twentieth of
the mean cluster, is projected again onto its other neighbours.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, eigsh, splu

from mlgcn.errors import counted
from mlgcn.graph.affinity import project_simplex
from mlgcn.graph.neighbours import Neighbours
from mlgcn.graph.sparse import Graph
from mlgcn.runtime.compilation import call

_MOST_STEPS = 60
_RAISE, _LOWER = 2, 0.75
# The first lambda lowers no entry by more than this, where a row's weights sum to 1.
_FIRST_EFFECT = 0.05
# A row whose neighbours all tie has a beta of 0, and gets this share of the mean instead.
_LEAST_BETA = 1e-3
_SMALL_SHARE = 0.05
_TOLERANCE, _LANCZOS_VECTORS, _LANCZOS_RESTARTS = 1e-6, 40, 40
_SHIFT = 1e-10


class Components(NamedTuple):
    """A learned `graph`, each row's component in `labels` [n], and the `steps` that it took."""

    graph: Graph
    labels: np.ndarray
    steps: int

    @property
    def count(self) -> int:  # type: ignore[override]
        """The number of components."""
        return int(self.labels.max()) + 1

    def shortfall(self, wanted: int) -> str | None:
        """Says why the graph does not have the `wanted` number of components, if it does not."""
        k = self.graph.indices.shape[1]
        if self.count == wanted:
            return None
        found = f"the graph has {counted(self.count, 'component')} and not {wanted}, because"
        if self.count > wanted:
            return f"{found} no row's {k} nearest rows join them; raise k, or ask for {self.count}"
        return (
            f"{found} no cut into exactly that many was found in {self.steps} steps; every "
            "component needs two rows, and equal rows stay together; lower k, or ask for fewer"
        )


def learn_components(neighbours: Neighbours, wanted: int) -> Components:
    """Learns a graph with the `wanted` number of components, or else the nearest that is found.

    It runs on the host. `neighbours` [n, k + 1] has one more than the graph's k, as in Eq. 1.
    """
    indices, distances = np.asarray(neighbours.indices), np.asarray(neighbours.distances, float)
    gaps, indices = distances[:, -1:] - distances[:, :-1], indices[:, :-1]
    twice_beta = gaps.sum(axis=1, keepdims=True)
    twice_beta = np.maximum(twice_beta, _LEAST_BETA * twice_beta.mean() or 1)
    small_size = min(indices.shape[1], int(_SMALL_SHARE * len(indices) / wanted))

    def solve(penalties: np.ndarray | float, steps: int) -> Components:
        targets = (gaps - penalties) / twice_beta
        found = _project(indices, targets, steps)
        is_small = np.bincount(found.labels)[found.labels] <= small_size
        if not (steps and is_small.any()):
            return found
        is_inside = is_small[:, None] & (found.labels[indices] == found.labels[:, None])
        return _project(indices, np.where(is_inside, -np.inf, targets), steps)

    best = latest = solve(0, 0)
    strength, apart = 0.0, np.zeros_like(gaps)
    while best.count < wanted and latest.steps < _MOST_STEPS:
        if latest.count < wanted:
            apart = _squared_differences(_embedding(latest, wanted), indices)
            strength = _RAISE * strength or _FIRST_EFFECT / ((apart / twice_beta).max() or 1)
        else:
            strength *= _LOWER
        latest = solve(strength * apart, latest.steps + 1)
        if best.count <= latest.count <= wanted:
            best = latest
    return best._replace(steps=latest.steps)


def _project(indices: np.ndarray, targets: np.ndarray, steps: int) -> Components:
    weights = np.asarray(call(project_simplex, targets.astype(np.float32)))
    graph = Graph(indices, weights)  # type: ignore[arg-type]
    return Components(graph, connected_components(graph.to_scipy(), directed=False)[1], steps)


def _squared_differences(embedding: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Returns |f_i - f_j|^2 for each row's neighbours [n, k]."""
    return np.column_stack([np.sum((embedding - embedding[j]) ** 2, axis=1) for j in indices.T])


def _embedding(current: Components, dimensions: int) -> np.ndarray:
    """Returns the Laplacian's first eigenvectors F [n, dimensions].

    Those of the eigenvalue 0 are the components' indicators. Lanczos' method would miss some of
    them, because they share an eigenvalue, so it looks only for the others.
    """
    from scipy.sparse.linalg import ArpackNoConvergence

    affinity = current.graph.to_scipy().astype(float)
    symmetric, n = (affinity + affinity.T) / 2, len(current.labels)
    laplacian = diags_array(symmetric.sum(axis=1)) - symmetric
    lengths = np.sqrt(np.bincount(current.labels))[current.labels]
    indicators = csr_array((1 / lengths, (np.arange(n), current.labels)))

    def deflated(vector: np.ndarray) -> np.ndarray:
        return vector - indicators @ (indicators.T @ vector)

    def leading(product: object) -> np.ndarray:
        count = dimensions - current.count
        operator = LinearOperator((n, n), product, dtype=float)
        start = deflated(np.random.RandomState(0).standard_normal(n))
        width = min(max(_LANCZOS_VECTORS, 2 * count + 1), n)
        limits = {"ncv": width, "tol": _TOLERANCE, "maxiter": _LANCZOS_RESTARTS}
        return eigsh(operator, count, which="LA", v0=start, **limits)[1]

    try:
        above_all = 2 * laplacian.diagonal().max()
        others = leading(lambda vector: deflated(above_all * vector - laplacian @ vector))
    except ArpackNoConvergence:
        # The eigenvalues crowd near 0 if the rows lie on a thin shape; then L has sparse factors.
        shifted = (laplacian + diags_array(np.full(n, _SHIFT))).tocsc()
        factors = splu(shifted, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
        others = leading(lambda vector: deflated(factors.solve(deflated(vector))))
    return np.hstack([indicators.toarray(), others])
