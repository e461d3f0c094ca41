"""Loads a graph's edges, from any of the forms in which users have them."""

import dataclasses
import os
from collections.abc import Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from mlgcn.data import limits
from mlgcn.data.edges import Edges
from mlgcn.data.inference.edge_lists import Nodes, read_edge_list
from mlgcn.data.options import Options
from mlgcn.data.source import Source
from mlgcn.data.tidy import read_table
from mlgcn.errors import InputError

_FORMS = (
    "edges must be a file, a DataFrame, a SciPy matrix [n, n], an edge_index [2, e], or a list of "
    "pairs"
)


def load_edges(
    source: Any,
    nodes: int | Sequence[Any],
    *,
    weights: Any = None,
    directed: bool = False,
) -> Edges:
    """Returns a graph as `Edges`, which `fit` and `mlgcn.functional` take.

    A repeated edge counts once, at its largest weight. A weight of 0 is no edge.

    Args:
        source: A file or a DataFrame with the columns source, target and perhaps weight; a SciPy
            matrix, whose entry [i, j] is the edge from i to j; an `edge_index` [2, e]; or a list
            of pairs, or of triples that end in a weight.
        nodes: How many nodes there are, if the ends are row numbers from 0. Or else their ids.
        weights: The weights [e] of an `edge_index` or of pairs. By default, each is 1.
        directed: Whether an edge informs only its target. By default, it informs both its ends.

    Raises:
        InputError: If an edge ends at no node, or its weight is not a number of at least 0.

    Example:
        >>> edges = load_edges([("a", "b"), ("b", "a"), ("c", "c")], nodes=["a", "b", "c"])
        >>> edges.edge_index.tolist()
        [[1, 0, 2], [0, 1, 2]]
    """
    known = Nodes(int(nodes)) if isinstance(nodes, Integral) else _with_ids(nodes)  # type: ignore[arg-type]
    is_table = isinstance(source, str | os.PathLike | Source) or hasattr(source, "iloc")
    if weights is not None and (is_table or isinstance(source, Edges) or hasattr(source, "tocoo")):
        raise InputError("weights= is for an edge_index or for pairs; these edges hold their own")
    if isinstance(source, Edges):
        _check_node_count(source.nodes, known.n)
        return Edges(*map(np.asarray, source))
    if is_table:
        listed = _from_table(source, known)
    elif hasattr(source, "tocoo"):
        listed = _from_matrix(source, known.n)
    else:
        listed = _from_array(source, known, weights)
    return Edges.between(*listed, known.n, directed)


def with_encoding(source: Any, encoding: str | None) -> Any:
    """Returns a source of edges that, if it is a path, is read in this encoding."""
    if isinstance(source, str | os.PathLike):
        return Source(Path(source).expanduser(), Options(encoding=encoding))
    return source


def _with_ids(ids: Sequence[Any]) -> Nodes:
    names = list(map(str, ids.tolist() if hasattr(ids, "tolist") else ids))
    return Nodes(len(names), names)


def _check_node_count(found: int, n: int) -> None:
    if found != n:
        raise InputError(
            f"the edges are over {found:,} nodes, and there are {n:,} rows; give a row for every "
            "node, with labels of NaN for those that are to be predicted"
        )


def _from_table(source: Any, nodes: Nodes) -> tuple[Any, Any, Any]:
    if hasattr(source, "iloc"):
        if not len(source):
            return _from_array([], nodes, None)
        return read_edge_list(read_table(Source(Path("edges"), frame=source)), nodes)
    file = dataclasses.replace(with_encoding(source, None), is_edge=nodes.is_edge)
    with limits.enough_memory(file.name):
        return read_edge_list(read_table(file), nodes)


def _from_matrix(matrix: Any, n: int) -> tuple[Any, Any, Any]:
    if len(set(matrix.shape)) != 1 or matrix.ndim != 2:
        raise InputError(f"an adjacency matrix must be square, and this one is {matrix.shape}")
    _check_node_count(matrix.shape[0], n)
    entries = matrix.tocoo(copy=True)
    entries.sum_duplicates()
    return entries.row, entries.col, _checked_weights(entries.data, entries.nnz)


def _from_array(source: Any, nodes: Nodes, weights: Any) -> tuple[Any, Any, Any]:
    from scipy.sparse import coo_array

    try:
        array = np.asarray(source)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{_FORMS}: {error}") from error
    if not array.size:
        return np.zeros(0, int), np.zeros(0, int), np.zeros(0)
    if array.shape == (nodes.n, nodes.n) and nodes.n > 3 and weights is None:
        return _from_matrix(coo_array(array), nodes.n)
    if array.ndim != 2 or not (len(array) == 2 or array.shape[1] in (2, 3)):
        raise InputError(f"{_FORMS}, and not an array of shape {array.shape}")
    columns = list(array.T if _has_a_row_for_each_edge(source, array) else array)
    if len(columns) == 3:
        weights = columns.pop()
    weights = _checked_weights(weights, len(columns[0]))
    if array.dtype.kind not in "iuf":
        import pandas as pd

        table = pd.DataFrame({"source": columns[0], "target": columns[1], "weight": weights})
        return _from_table(table, nodes)
    ends = np.array(columns)
    if np.any(is_faulty := ~((ends >= 0) & (ends < nodes.n) & (ends % 1 == 0))):
        edge = int(is_faulty.any(axis=0).argmax())
        raise InputError(
            f"edge {edge} (counting from 0) joins {ends[0, edge]} and {ends[1, edge]}, but the "
            f"{nodes.n:,} rows are numbered from 0 to {nodes.n - 1}; for ids, give a DataFrame"
        )
    return *ends, weights


def _has_a_row_for_each_edge(source: Any, array: np.ndarray) -> bool:
    """Tells a list of pairs from an `edge_index`, which has a column for each edge."""
    if len(array) != 2 or array.shape[1] not in (2, 3):
        return len(array) != 2
    if isinstance(source, list) and all(isinstance(edge, tuple) for edge in source):
        return True
    is_tensor = hasattr(source, "requires_grad")
    if array.shape[1] == 3 or is_tensor or array[0, 1] == array[1, 0]:
        return False
    raise InputError(
        "a 2 x 2 array may be two pairs or an edge_index; give the two edges as a list of tuples"
    )


def _checked_weights(weights: Any, count: int) -> np.ndarray:
    try:
        values = np.ones(count) if weights is None else np.asarray(weights, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"the edges' weights must be numbers: {error}") from error
    if values.shape != (count,):
        raise InputError(f"give a weight for each of the {count:,} edges, not {values.shape}")
    if np.any(is_faulty := ~((values >= 0) & (values <= np.finfo(np.float32).max))):
        edge = int(is_faulty.argmax())
        raise InputError(
            f"edge {edge} (counting from 0) has the weight {values[edge]:g}, and a weight must be "
            "a number of at least 0"
        )
    return values
