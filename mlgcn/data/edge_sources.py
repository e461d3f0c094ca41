"""Loads a graph's edges, from any of the forms in which users have them."""

import dataclasses
import os
from collections.abc import Sequence, Sized
from pathlib import Path
from typing import Any

import numpy as np

from mlgcn.data import limits
from mlgcn.data.edges import Edges
from mlgcn.data.inference.edge_lists import Nodes, read_edge_list
from mlgcn.data.options import Options
from mlgcn.data.source import Source
from mlgcn.data.table import NumberColumn, StringColumn, Table
from mlgcn.data.tidy import read_table
from mlgcn.errors import InputError, quote
from mlgcn.portable.spelling import as_number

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
        nodes: How many nodes there are, if the ends are row numbers from 0. Or else their ids;
            a matrix and a tensor still number the rows.
        weights: The weights [e] of an `edge_index` or of pairs. By default, each is 1.
        directed: Whether an edge informs only its target. By default, it informs both its ends.

    Raises:
        InputError: If an edge ends at no node, or its weight is not a number of at least 0.

    Example:
        >>> edges = load_edges([("a", "b"), ("b", "a"), ("c", "c")], nodes=["a", "b", "c"])
        >>> edges.edge_index.tolist()
        [[1, 0, 2], [0, 1, 2]]
    """
    if isinstance(nodes, Sized):
        ids = list(map(str, nodes.tolist() if hasattr(nodes, "tolist") else nodes))
        return edges_among(Nodes(len(ids), np.arange(len(ids)), ids), source, directed, weights)
    return edges_among(Nodes(int(nodes), np.arange(nodes)), source, directed, weights)


def edges_among(nodes: Nodes, source: Any, directed: bool, weights: Any = None) -> Edges:
    """Loads edges as `load_edges` does, where the given rows may be only some of the nodes."""
    is_table = isinstance(source, str | os.PathLike | Source) or hasattr(source, "iloc")
    if weights is not None and (is_table or isinstance(source, Edges) or hasattr(source, "tocoo")):
        raise InputError("weights= is for an edge_index or for pairs; these edges hold their own")
    if isinstance(source, Edges):
        _check_node_count(source.nodes, len(nodes.rows))
        return Edges(*map(np.asarray, source)).renumbered(nodes.rows, nodes.n)
    if is_table:
        listed = _from_table(source, nodes)
    elif hasattr(source, "tocoo"):
        listed = _from_matrix(source, nodes.rows)
    else:
        listed = _from_array(source, nodes, weights)
    return Edges.between(*listed, nodes.n, directed)


def refuse_unnamed_ids(table: Table, source: Any, edges: Edges, ignored: Sequence[str]) -> None:
    """Refuses edges that were read as row numbers, if a column of the nodes may be their ids."""
    if isinstance(source, Edges) or hasattr(source, "tocoo") or _is_tensor(source):
        return
    ends = np.flatnonzero(np.diff(edges.starts))
    for column in table.columns:
        if isinstance(column, NumberColumn):
            values = column.values
        elif isinstance(column, StringColumn) and all(map(str.isdecimal, column.sample)):
            values = column.words.map(np.array(list(map(as_number, column.words.distinct)), float))
        else:
            continue
        if column.name not in ignored and may_be_ids(values) and np.isin(ends, values).all():
            raise table.error(
                f"the edges may name row numbers or the column {quote(column.name)}; if they name "
                "that, call it id or give --id, and if not, leave it out (--ignore)"
            )


def may_be_ids(values: np.ndarray) -> bool:
    """Tells whether numbers [n] are whole and distinct, but not the row numbers."""
    are_row_numbers = np.array_equal(values, np.arange(len(values)))
    return not (are_row_numbers or np.any(values % 1)) and len(set(values)) == len(values)


def with_encoding(source: Any, encoding: str | None) -> Any:
    """Returns a source of edges that, if it is a path, is read in this encoding."""
    if isinstance(source, str | os.PathLike):
        return Source(Path(source).expanduser(), Options(encoding=encoding))
    return source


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
    file = dataclasses.replace(
        with_encoding(source, None), starts_with_an_edge=nodes.starts_with_an_edge
    )
    with limits.enough_memory(file.name):
        return read_edge_list(read_table(file), nodes)


def _from_matrix(matrix: Any, rows: np.ndarray) -> tuple[Any, Any, Any]:
    if len(set(matrix.shape)) != 1 or matrix.ndim != 2:
        raise InputError(f"an adjacency matrix must be square, and this one is {matrix.shape}")
    _check_node_count(matrix.shape[0], len(rows))
    entries = matrix.tocoo(copy=True)
    entries.sum_duplicates()
    return rows[entries.row], rows[entries.col], _checked_weights(entries.data, entries.nnz)


def _from_array(source: Any, nodes: Nodes, weights: Any) -> tuple[Any, Any, Any]:
    from scipy.sparse import coo_array

    try:
        array = np.asarray(source)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{_FORMS}: {error}") from error
    if not array.size:
        return np.zeros(0, int), np.zeros(0, int), np.zeros(0)
    if array.shape == (len(nodes.rows),) * 2 and len(array) > 3 and weights is None:
        return _from_matrix(coo_array(array), nodes.rows)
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
    return *_nodes_of(np.array(columns), nodes, _is_tensor(source)), weights


def _nodes_of(ends: np.ndarray, nodes: Nodes, are_row_numbers: bool) -> np.ndarray:
    """Returns the nodes [2, e] that these numbers name, as row numbers or else as ids."""
    m = len(nodes.rows)
    is_row = (ends >= 0) & (ends < m) & (ends % 1 == 0)
    by_row = nodes.rows[ends.astype(int)] if is_row.all() else None
    if nodes.ids and not are_row_numbers:
        numbers, places = np.unique(ends, return_inverse=True)
        by_id = nodes.by_id(list(map(str, numbers.tolist())))[places]
        if np.all(by_id >= 0):
            if by_row is None or np.array_equal(by_id, by_row):
                return by_id
            raise InputError(
                "the edges' numbers may be ids or row numbers, which name different nodes; give "
                f"ids as a DataFrame, and row numbers as mlgcn.load_edges(edges, {m})"
            )
    if by_row is None:
        edge = int(is_row.all(axis=0).argmin())
        raise InputError(
            f"edge {edge} (counting from 0) joins {ends[0, edge]} and {ends[1, edge]}, but the "
            f"{m:,} rows are numbered from 0 to {m - 1}; give ids as a DataFrame, and "
            "cross-validate with mlgcn.cross_val_predict, which keeps every node"
        )
    return by_row


def _is_tensor(source: Any) -> bool:
    return hasattr(source, "requires_grad")


def _has_a_row_for_each_edge(source: Any, array: np.ndarray) -> bool:
    """Tells a list of pairs from an `edge_index`, which has a column for each edge."""
    if len(array) != 2 or array.shape[1] not in (2, 3):
        return len(array) != 2
    if isinstance(source, list) and all(isinstance(edge, tuple) for edge in source):
        return True
    is_listed = isinstance(source, list) and isinstance(source[0], list)
    is_square = array.shape[1] == 2
    may_be_rows = array[0, 1] != array[1, 0] if is_square else is_listed or array.dtype.kind == "f"
    if _is_tensor(source) or not may_be_rows:
        return False
    raise InputError(
        f"a 2 x {array.shape[1]} array may have an edge in each row, or be an edge_index; give the "
        "edges as a list of tuples"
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
