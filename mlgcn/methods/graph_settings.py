"""The settings that the methods with a graph have in common."""

import dataclasses
from typing import Any, Self

from mlgcn.graph.affinity import DEFAULT_K, candidate_count, check_graph_size
from mlgcn.graph.search import SEARCHES, Search, check_search
from mlgcn.methods.contract import Method
from mlgcn.settings import setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class EitherGraph(Method):
    """A method that uses the data's own graph if there is one, and otherwise learns Eq. 1's."""

    use_edges: bool | None = setting(
        None, "Use the graph that comes with the data; by default, if there is one.", bool
    )

    def with_edges(self) -> Self:
        return self.with_values({"use_edges": True}) if self.use_edges is None else self


def search_setting() -> Any:
    """Declares `search`."""
    doc = "How training rows find their neighbours; approximate needs faiss-cpu."
    return setting("exact", doc, choices=SEARCHES)


def k_setting() -> Any:
    """Declares the `k` of Eq. 1's graph."""
    doc = "Neighbours per row, at most the number of rows less 2."
    return setting(DEFAULT_K, doc, at_least=1, counts_neighbours=True)


@dataclasses.dataclass(frozen=True, kw_only=True)
class EdgesOrNeighbours(EitherGraph):
    """A method that uses the data's own graph, or else Eq. 1's with `k` neighbours in every row."""

    search: str = search_setting()
    k: int = k_setting()

    def check(self, n: int, d: int, c: int) -> None:
        if not self.use_edges:
            check_graph_size(n, self.k, None)
            check_search(self.search, n, d)

    def neighbour_search(self, sizes: object) -> Search | None:
        return None if self.use_edges else Search(candidate_count(self.k, None), self.search)
