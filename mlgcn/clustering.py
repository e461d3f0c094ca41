"""Clustering without labels, by a graph that is learned together with its embedding."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import validate_data

from mlgcn.errors import InputError, notify
from mlgcn.graph.affinity import DEFAULT_K
from mlgcn.graph.components import learn_components
from mlgcn.graph.learn import nearest_rows
from mlgcn.settings import Rule


class GraphClustering(ClusterMixin, BaseEstimator):
    """Learns a sparse graph with exactly `n_clusters` connected components, which are the clusters.

    It adds the trace of the Laplacian embedding to Eq. 1, as Nie, Wang and Huang (2014) do. Nothing
    is random. If no such graph is found, a `Notice` says why.

    Args:
        n_clusters: The number of components.
        k: How many nearest rows each row may be joined to: by default 10, or as many as there are.
        search: "exact", or "approximate", which is faster on many rows and needs faiss-cpu.

    Attributes:
        labels_: Each row's component [n], numbered from 0.
        graph_: The learned `Graph`. Its `to_scipy()` is the matrix S.
        n_clusters_: The number of components that it has.
        converged_: Whether that is `n_clusters`.
        n_iter_: How often the embedding and the graph were solved in turn.

    Example:
        >>> x = [[0], [1], [2], [3], [7], [8], [9], [10]]
        >>> GraphClustering(n_clusters=2, k=5).fit_predict(x).tolist()
        [0, 0, 0, 0, 1, 1, 1, 1]
    """

    def __init__(self, n_clusters: int = 2, *, k: int | None = None, search: str = "exact") -> None:
        self.n_clusters = n_clusters
        self.k = k
        self.search = search

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Clusters the rows [n, d] by their Euclidean distances, as given. `y` is ignored."""
        wanted = Rule(int, at_least=1).check("n_clusters", self.n_clusters)
        x = validate_data(self, X, dtype=np.float64, ensure_min_samples=3)
        if 2 * wanted > len(x):
            raise InputError(
                f"every cluster has at least two rows, so {len(x)} rows are too few for {wanted}"
            )
        k = min(DEFAULT_K, len(x) - 2) if self.k is None else self.k
        found = learn_components(nearest_rows(x, k, None, self.search)[0], wanted)
        if reason := found.shortfall(wanted):
            notify(reason)
        self.graph_, self.labels_, self.n_iter_ = found
        self.n_clusters_, self.converged_ = found.count, found.count == wanted
        return self
