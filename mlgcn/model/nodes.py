"""The graph that a model was fitted to, which it needs in order to tag a node."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from mlgcn.data import Edges
from mlgcn.validation import Features


class FittedNodes(NamedTuple):
    """The n nodes of a given graph.

    Attributes:
        x: Their transformed features [n, d].
        y: Their labels [n, c], with NaN where one was unknown.
        edges: The graph.
        scores: The model's scores for them [n, c].
        decisions: The method's own decisions [n, c].
        ids: Their identifiers, if they had any.
    """

    x: Features
    y: np.ndarray
    edges: Edges
    scores: np.ndarray
    decisions: np.ndarray
    ids: Sequence[str] | None

    def to_arrays(self) -> dict[str, Any]:
        """Returns what a model saves, apart from the ids."""
        x, edges = self.x, self.edges
        if not isinstance(x, np.ndarray):
            x = {"data": x.data, "indices": x.indices, "indptr": x.indptr}
        listed = {"sources": edges.sources, "targets": edges.targets, "weights": edges.weights}
        return self._asdict() | {"x": x, "edges": listed, "ids": None}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any], ids: Sequence[str] | None, d: int) -> Self:
        """Undoes `to_arrays`, or raises `ValueError` if the arrays do not fit together."""
        x, y, listed, n = arrays["x"], arrays["y"], arrays["edges"], len(arrays["y"])
        if not isinstance(x, np.ndarray):
            x = csr_array((x["data"], x["indices"], x["indptr"]), shape=(n, d))
            x.check_format()
        ends = np.array([listed["sources"], listed["targets"]])
        shapes = [arrays["scores"].shape, arrays["decisions"].shape, x.shape, len(ids or y)]
        if shapes != [y.shape, y.shape, (n, d), n] or np.any((ends < 0) | (ends >= n)):
            raise ValueError("the nodes' arrays do not match")
        edges = Edges.between(**listed, n=n, directed=True)
        return cls(x, y, edges, arrays["scores"], arrays["decisions"], ids)
