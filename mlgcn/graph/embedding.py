"""The Laplacian embedding of a learned graph, which needs no labels."""

import warnings

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from sklearn.manifold import spectral_embedding

from mlgcn.errors import notify
from mlgcn.settings import Rule

# With more rows, the factors of the Laplacian that ARPACK needs become nearly dense.
_MOST_ROWS_TO_FACTORISE = 2000


def laplacian_embedding(affinity: csr_array, dimensions: int, seed: int) -> np.ndarray:
    """Returns the F [n, dimensions] that minimises tr(F' L F) subject to F' D F = I.

    L = D - W is the Laplacian of W = (S + S') / 2. The constant solution is left out.
    """
    n = affinity.shape[0]
    dimensions = Rule(int, at_least=1, below=n - 1).check("dimensions", dimensions)
    symmetric = (affinity + affinity.T).astype(float) / 2
    if (pieces := connected_components(symmetric, return_labels=False)) > 1:
        notify(
            f"the graph falls into {pieces} disconnected pieces, and the embedding may shrink each "
            "to a point; a larger k joins them"
        )
    solver = "arpack" if n <= _MOST_ROWS_TO_FACTORISE else "lobpcg"
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Graph is not fully connected")
        return spectral_embedding(
            symmetric, n_components=dimensions, eigen_solver=solver, random_state=seed
        )
