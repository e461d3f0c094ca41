"""A given graph, as a list of its edges. Its memory follows their number."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from mlgcn.errors import InputError, counted, notify
from mlgcn.runtime.memory import require_memory

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# While an edge is listed in both directions and sorted.
_BYTES_TO_SORT_AN_EDGE = 96
_MOST_EDGES = 2**30 - 1


class Edges(NamedTuple):
    """The sparse matrix S over n nodes, in which S[target, source] is an edge's weight.

    Every edge is listed once in each direction, in order of its target. A loop is listed once. In a
    directed graph, the direction that is absent has a weight of 0. `mlgcn.load_edges` makes one.

    Attributes:
        sources: The node that each edge leaves [e], counted from 0.
        targets: The node that it enters [e].
        weights: Its weight [e], which is at least 0.
        starts: Where each node's incoming edges start, and where the last node's end [n + 1].
        reverse: The position of the same edge in the other direction [e].

    Example:
        >>> import mlgcn
        >>> edges = mlgcn.load_edges([(0, 2)], nodes=3, directed=True)
        >>> edges.sources.tolist(), edges.targets.tolist(), edges.weights.tolist()
        ([2, 0], [0, 2], [0.0, 1.0])
    """

    sources: Any
    targets: Any
    weights: Any
    starts: Any
    reverse: Any

    @classmethod
    def between(
        cls, sources: np.ndarray, targets: np.ndarray, weights: np.ndarray, n: int, directed: bool
    ) -> Self:
        """Lists edges between n nodes. One that is repeated counts once, at its largest weight."""
        if len(weights) > _MOST_EDGES:
            raise InputError(f"a graph can have at most {_MOST_EDGES:,} edges")
        what = f"a graph of {counted(len(weights), 'edge')}"
        require_memory(_BYTES_TO_SORT_AN_EDGE * len(weights), what, "use fewer edges")
        kept = weights > 0
        sources, targets = (np.asarray(ends, np.int64)[kept] for ends in (sources, targets))
        weights = np.asarray(weights, np.float32)[kept]
        cells = np.concatenate([targets * n + sources, sources * n + targets])
        order = np.argsort(cells)
        cells, weights = cells[order], np.concatenate([weights, weights * (not directed)])[order]
        is_first = np.diff(cells, prepend=-1) > 0
        firsts = np.flatnonzero(is_first)
        largest = np.maximum.reduceat(weights, firsts)
        if np.any((weights > 0) & (weights < largest[np.cumsum(is_first) - 1])):
            advice = "" if directed else "; if their directions matter, give directed= (--directed)"
            notify(
                "some edges are listed several times with different weights, and each counts once, "
                f"at its largest{advice}"
            )
        return cls._of_cells(cells[firsts], largest, n)

    @classmethod
    def _of_cells(cls, cells: np.ndarray, weights: np.ndarray, n: int) -> Self:
        """Takes the ascending positions of the entries in the flattened S."""
        from scipy.sparse import csr_array

        targets, sources = (ends.astype(np.int32) for ends in np.divmod(cells, n))
        starts = np.searchsorted(targets, np.arange(n + 1)).astype(np.int32)
        positions = csr_array((np.arange(len(cells), dtype=np.int32), sources, starts), (n, n))
        return cls(sources, targets, weights, starts, reverse=positions.tocsc().data)

    @property
    def nodes(self) -> int:
        """The number of nodes, n."""
        return self.starts.shape[-1] - 1

    @property
    def edge_index(self) -> np.ndarray:
        """The sources and targets [2, .] of the edges that have a weight, for PyTorch Geometric."""
        return np.array([self.sources, self.targets], np.int64)[:, np.asarray(self.weights) > 0]

    @property
    def is_directed(self) -> bool:
        """Whether any edge has another weight in its other direction."""
        return not np.array_equal(self.weights, self.weights[self.reverse])

    @property
    def edge_count(self) -> int:
        """The number of edges. In an undirected graph, the two directions count as one."""
        is_counted = self.weights > 0 if self.is_directed else self.sources <= self.targets
        return int(np.count_nonzero(is_counted))

    def to_scipy(self) -> "csr_array":
        """Returns the adjacency matrix as SciPy has it, with the edge from i to j at [i, j]."""
        from scipy.sparse import csr_array

        entries = (
            np.array(part) for part in (self.transposed().weights, self.sources, self.starts)
        )
        matrix = csr_array(tuple(entries), shape=(self.nodes, self.nodes))
        matrix.eliminate_zeros()
        return matrix

    def transposed(self) -> Self:
        """Returns the graph in which every edge points the other way."""
        return self._replace(weights=self.weights[self.reverse])

    def symmetric(self) -> Self:
        """Returns (S + S^T) / 2."""
        return self._replace(weights=(self.weights + self.transposed().weights) / 2)

    def without_loops(self) -> Self:
        """Returns the graph in which an edge from a node to itself has no weight."""
        return self._replace(weights=self.weights * (self.sources != self.targets))

    def renumbered(self, numbers: np.ndarray, n: int) -> Self:
        """Returns the graph of n nodes in which node i has become `numbers[i]`."""
        if np.array_equal(numbers, np.arange(len(numbers))):
            return self.padded(n)
        numbers = numbers.astype(np.int64)
        cells = numbers[self.targets] * n + numbers[self.sources]
        order = np.argsort(cells)
        return self._of_cells(cells[order], self.weights[order], n)

    def padded(self, n: int) -> Self:
        """Adds nodes without edges, until there are n."""
        return self._replace(starts=np.pad(self.starts, (0, n - self.nodes), "edge"))

    @classmethod
    def union(cls, graphs: Sequence["Edges"]) -> Self:
        """Returns all the edges of graphs over the same nodes."""
        sources, targets, weights = map(np.concatenate, zip(*(g[:3] for g in graphs), strict=True))
        return cls.between(sources, targets, weights, graphs[0].nodes, directed=True)
