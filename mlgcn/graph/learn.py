"""`learn_graph`, which checks a user's rows and learns Eq. 1's graph over them."""

import jax
import numpy as np
from numpy.typing import ArrayLike

from mlgcn.errors import InputError
from mlgcn.graph.affinity import (
    DEFAULT_K,
    affinity_from,
    candidate_count,
    check_graph_size,
    support_width,
)
from mlgcn.graph.neighbours import Neighbours
from mlgcn.graph.search import SEARCHES, Search, check_search, find_neighbours, require_exact
from mlgcn.graph.sparse import BYTES_PER_EDGE, Graph
from mlgcn.runtime.compilation import call
from mlgcn.runtime.memory import densify, require_memory
from mlgcn.settings import Rule
from mlgcn.validation import check_features

# Each value is held three times: as given and centred in float64, and centred in float32.
_BYTES_PER_FEATURE = 20


def learn_graph(
    x: ArrayLike, k: int | None = None, beta: float | None = None, search: str = "exact"
) -> Graph:
    """Learns the sparse graph S of Eq. 1 over the rows of `x`.

    Args:
        x: Features [n, d], used as given.
        k: Neighbours per row, at most n - 2. The default is 10.
        beta: One beta for all rows, instead of `k`. A larger beta gives more neighbours.
        search: "exact" or "approximate". The approximate search is faster on many rows. It needs
            faiss-cpu, and cannot be used with `beta`.

    Returns:
        Each row's neighbours and their weights. Under `jit`, use `mlgcn.functional.affinity`.

    Example:
        >>> learn_graph([[0], [1], [3], [7]], beta=8).to_scipy().toarray()[0].tolist()
        [0.0, 0.75, 0.25, 0.0]
    """
    if k is not None and beta is not None:
        raise InputError("give k or beta, not both")
    return call(affinity_from, *nearest_rows(x, DEFAULT_K if k is None else k, beta, search))


def nearest_rows(
    x: ArrayLike, k: int, beta: float | None, search: str
) -> tuple[Neighbours, float | None]:
    """Checks a user's rows. Returns Eq. 1's candidates, and `beta` in their distances' unit."""
    k = Rule(int, at_least=1).check("k", k)
    beta = Rule(float, above=0, optional=True).check("beta", beta)
    search = Rule(str, choices=SEARCHES).check("search", search)
    require_exact(search, beta)
    x = check_features(densify(x, "x"))
    check_graph_size(len(x), k, beta)
    check_search(search, *x.shape)
    require_memory(
        x.size * _BYTES_PER_FEATURE + len(x) * k * BYTES_PER_EDGE,
        f"a graph with k={k}",
        "lower k, or use fewer rows",
    )

    centred = x - x.mean(axis=0)
    # Dividing by a power of two is exact, and keeps the squares within float32's range.
    unit = 2.0 ** np.frexp(max(centred.max(), -centred.min()))[1]
    rows = jax.device_put(np.divide(centred, unit, out=centred).astype(np.float32))
    del centred
    if beta is not None:
        beta = float(beta / unit**2)
        k = support_width(rows, rows, beta, np.arange(len(x)))
    return find_neighbours(rows, Search(candidate_count(k, beta), search)), beta
