"""Reads a table with a row for each edge: which columns are its ends, and which nodes they name."""

import collections
import contextlib
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mlgcn.data.inference.features import read_numbers
from mlgcn.data.schema import Feature
from mlgcn.data.table import Column, ColumnError, NumberColumn, Table, expanded
from mlgcn.errors import listing, notify, quote
from mlgcn.portable.spelling import BLANKS, as_number, category_key, fold

_END_NAMES = (
    ("source", "target"),
    ("src", "dst"),
    ("src", "dest"),
    ("source", "destination"),
    ("from", "to"),
    ("node1", "node2"),
    ("u", "v"),
)
_WEIGHT_NAMES = ("weight", "weights", "edgeweight", "w")
_PANDAS_HEADER = ["0", "1", "2"]
_NO_NODE = -1


class Nodes(NamedTuple):
    """The nodes that edges may join.

    Attributes:
        n: How many there are.
        rows: The node [m] that each row number stands for.
        ids: Their n ids, if they have any.
    """

    n: int
    rows: np.ndarray
    ids: Sequence[str] | None = None

    def by_id(self, words: Sequence[str], exactly: bool = False) -> np.ndarray:
        """Returns the node that has each id, or -1. An id that several nodes share names none."""
        found = _positions(self.ids or (), words)
        if not exactly and (missing := np.flatnonzero(found == _NO_NODE)).size:
            # A spreadsheet may have changed an id's case, or written 7 as 7.0.
            keys = [category_key(words[j]) for j in missing.tolist()]
            found[missing] = _positions(list(map(category_key, self.ids or ())), keys)
        return found

    def by_number(self, words: Sequence[str]) -> np.ndarray:
        """Returns the node of the row that each word numbers from 0, or -1."""
        digits = (word if word.isdigit() else category_key(word) for word in words)
        numbers = [int(d) if d.isdecimal() and len(d) < 19 else _NO_NODE for d in digits]
        return np.append(self.rows, _NO_NODE)[np.minimum(numbers, len(self.rows))]

    def starts_with_an_edge(self, file: str, rows: Sequence[Sequence[str]]) -> bool:
        """Tells whether a file's first row is an edge and not a header, and says if in doubt."""
        first, second = rows[0], rows[min(1, len(rows) - 1)]
        if len(first) < 2 or not first[0] or _named_ends(first):
            return False
        has_ids = np.any(self.by_id([*first[:2], *second[:2]]) != _NO_NODE)
        is_edge = bool(np.any((self.by_id if has_ids else self.by_number)(first[:2]) != _NO_NODE))
        is_numbered = list(first) == _PANDAS_HEADER[: len(first)]
        if not is_numbered and not is_edge and not all(map(str.isdecimal, first[:2])):
            notify(f"{file}: {listing(first[:2])} are no nodes, so they are read as its header")
            return False
        if is_numbered and is_edge:
            notify(
                f"{file}: its first row is read as an edge from 0 to 1; if that is the header "
                "which pandas writes, change it to source,target"
            )
        return is_edge or not is_numbered


def read_edge_list(table: Table, nodes: Nodes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the sources, the targets and the weights [e], or refuses the first faulty row."""
    ends, weight = _choose_columns(table)
    by_id = [nodes.by_id(end.words.distinct) for end in ends] if nodes.ids else []
    if any(np.any(found != _NO_NODE) for found in by_id):
        found = by_id
    else:
        found = [nodes.by_number(end.words.distinct) for end in ends]
        if by_id and any(np.any(each == _NO_NODE) for each in found):
            found = by_id
        elif by_id:
            notify(f"{table.path}: no end of an edge is an id, so they are read as row numbers")
    sources, targets = (end.words.map(each) for end, each in zip(ends, found, strict=True))
    if np.any(is_faulty := (sources == _NO_NODE) | (targets == _NO_NODE)):
        row = int(is_faulty.argmax())
        end = ends[0] if sources[row] == _NO_NODE else ends[1]
        table.check_cells(end, is_faulty, _why_no_node(end.words.at(row), nodes, found is by_id))
    return sources, targets, _weights(table, weight)


def _choose_columns(table: Table) -> tuple[list[Column], Column | None]:
    """Returns the columns of the two ends, and that of the weights."""
    columns = [c for c in table.columns if c.name not in table.declared_ids]
    if len(columns) < 2:
        columns = list(table.columns)
    weight = next((c for c in columns if _key(c.name) in _WEIGHT_NAMES), None)
    is_numbered = [column.name for column in columns] == _PANDAS_HEADER
    if len(columns) == 3 and (is_numbered or not table.named):
        weight = columns[2]
    ends = [table[name] for name in _named_ends(table.names)]
    ends = ends or sorted((column for column in columns if column is not weight), key=_end_order)
    if len(ends) != 2:
        raise table.error(
            "needs the columns source and target, and perhaps weight, with a row for each edge; "
            f"its columns are {listing(table.names)}"
        )
    used = [*ends, weight] if weight else ends
    table.check_columns([column.name for column in table.columns if column not in used])
    if unused := [column.name for column in columns if column not in used]:
        advice = "" if weight else "; a column of weights must be called weight"
        notify(f"{table.path}: did not use {listing(unused)}{advice}")
    return list(map(expanded, ends)), weight


def _named_ends(headings: Sequence[str]) -> list[str]:
    by_key = {_key(heading).removesuffix("id"): heading for heading in headings}
    pairs = (pair for pair in _END_NAMES if set(pair) <= by_key.keys())
    return [by_key[name] for name in next(pairs, ())]


def _end_order(column: Column) -> int:
    """Puts a column that is named like a source first, and one named like a target last."""
    sources, targets = zip(*_END_NAMES, strict=True)
    return (_key(column.name) in targets) - (_key(column.name) in sources)


def _key(name: str) -> str:
    return re.sub(r"[ _.#-]", "", fold(name))


def _positions(names: Sequence[str], words: Sequence[str]) -> np.ndarray:
    counts = collections.Counter(names)
    place = {name: j for j, name in enumerate(names) if counts[name] == 1 and name not in BLANKS}
    return np.array([place.get(word, _NO_NODE) for word in words])


def _why_no_node(word: str, nodes: Nodes, is_id: bool) -> str:
    if word in BLANKS:
        return "is blank; an edge needs both its ends"
    if not is_id:
        hint = "; to join nodes by their ids, name that column with id= (--id)"
        return f"is not a row number from 0 to {len(nodes.rows) - 1}" + hint * (
            not word.isdecimal()
        )
    assert nodes.ids is not None
    if word in nodes.ids:
        return "is the id of several nodes; give each its own"
    return f"is not the id of any node; the first node's is {quote(nodes.ids[0])}"


def _weights(table: Table, column: Column | None) -> np.ndarray:
    # NetworkX ends each edge that has no weight with {}.
    if column is None or (not table.named and list(expanded(column).words.distinct) == ["{}"]):
        return np.ones(len(table.row_numbers), np.float32)
    values = _parsed(table, column)
    is_weight = (values >= 0) & (values <= np.finfo(np.float32).max)
    table.check_cells(column, ~is_weight, "is not a weight, which is a number of at least 0")
    return values


def _parsed(table: Table, column: Column) -> np.ndarray:
    """Returns the numbers [e], with NaN for a cell that is none."""
    with contextlib.suppress(ColumnError):  # Its advice is for features.
        column = expanded(
            read_numbers(table, {column: Feature(column.name)})[0].get(column, column)
        )
    if isinstance(column, NumberColumn):
        return column.values
    return column.words.map(np.array(list(map(as_number, column.words.distinct)), float))
