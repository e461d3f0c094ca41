"""The settings that the methods with a graph have in common."""

import dataclasses
from typing import Any, Self

from mlgcn.graph.affinity import DEFAULT_K
from mlgcn.graph.search import SEARCHES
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
