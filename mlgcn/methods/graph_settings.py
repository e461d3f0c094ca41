"""The settings that the methods with a neighbour search have in common."""

from typing import Any

from mlgcn.graph.affinity import DEFAULT_K
from mlgcn.graph.search import SEARCHES
from mlgcn.settings import setting


def search_setting() -> Any:
    """Declares `search`."""
    doc = "How training rows find their neighbours; approximate needs faiss-cpu."
    return setting("exact", doc, choices=SEARCHES)


def k_setting() -> Any:
    """Declares the `k` of Eq. 1's graph."""
    doc = "Neighbours per row, at most the number of rows less 2."
    return setting(DEFAULT_K, doc, at_least=1, counts_neighbours=True)
