"""Encodes a table's features as its schema says. Nothing here is a guess."""

import collections
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from mlgcn.data import limits
from mlgcn.data.assembly import Piece, assemble_dense, assemble_sparse, wants_sparse
from mlgcn.data.dataset import Rows
from mlgcn.data.inference.lists import split_cells
from mlgcn.data.matrix import DenseOrSparse
from mlgcn.data.options import SparseChoice
from mlgcn.data.raw_columns import read_blocks
from mlgcn.data.schema import Feature, Schema
from mlgcn.data.table import (
    Column,
    NumberColumn,
    SchemaColumns,
    SparseColumn,
    Table,
    expanded,
)
from mlgcn.errors import listing, notify
from mlgcn.features.blocks import Blocks, RawRows
from mlgcn.portable.columns import Categories, word_value

if TYPE_CHECKING:
    from scipy.sparse import csc_array, csr_array

# For fewer stored values than this, checking the machine's memory is not worth the time.
_FEW_VALUES = 10**6


def encode(table: Table, schema: Schema, columns: SchemaColumns, sparse: SparseChoice) -> Rows:
    """Encodes any rows, for training or for prediction.

    Args:
        table: The rows.
        schema: What each feature holds.
        columns: The table's columns for the schema's features and identifiers.
        sparse: Whether the numbers are a sparse matrix.
    """
    features = dict(zip(columns.features, schema.features, strict=True))
    encoded = {column: feature for column, feature in features.items() if not feature.is_raw}
    x: RawRows
    x, missing = _encode_numbers(table, encoded, sparse)
    if schema.raw_features:
        x = Blocks({"numbers": x, **read_blocks(features, table.folder)}, schema)
    # Without a column of ids, a row is known by its picture.
    key = columns.id or next((c for c in features if features[c].kind == "images"), None)
    if key is None:
        return Rows(x, None, None, table.row_numbers, missing)
    return Rows(x, key.words.tolist(), key.name, table.row_numbers, missing)


def _encode_numbers(
    table: Table, features: Mapping[Column, Feature], sparse: SparseChoice
) -> tuple[DenseOrSparse, int]:
    """Returns the matrix [n, d], and how many of the columns' cells are missing."""
    if not features:
        return np.zeros((len(table.row_numbers), 0)), 0
    widths = [feature.width for feature in features.values()]
    starts = dict(zip(features, np.cumsum([0, *widths[:-1]]).tolist(), strict=True))
    shape = len(table.row_numbers), sum(widths)
    missing: list[int] = []
    unseen: list[str] = []

    def pieces() -> Iterator[Piece]:
        pending = dict(features)
        for matrix, columns in _stored_as_encoded(features):
            cells = matrix[:, [ready.position for ready in columns]].tocoo()
            missing.append(np.isnan(cells.data).sum())
            yield Piece(np.array([starts[ready] for ready in columns]), cells)
            for ready in columns:
                del pending[ready]
        for column, feature in pending.items():
            places = starts[column] + np.arange(feature.width)
            if feature.categories:
                cells, blanks, new_words = _indicators(table, expanded(column), feature)
                if len(feature.categories) < limits.MAX_CATEGORIES:  # Else rare ones were dropped.
                    unseen.extend(f"{column.name}={word}" for word in new_words)
                missing.append(blanks)
                yield Piece(places, cells.tocoo())
                continue
            values = _values(table, column, feature)
            if (infinite := np.isinf(values)).any():
                as_written = table[column.name]
                table.check_cells(
                    as_written, infinite, "is not finite; correct it or leave it blank"
                )
            missing.append(np.isnan(values).sum())
            yield Piece(places, values)

    assemble = assemble_sparse if wants_sparse(sparse, shape, list(features)) else assemble_dense
    x = assemble(table.path, shape, pieces())
    if unseen:
        notify(f"{table.path}: found categories not seen in training: {listing(unseen)}")
    return x, int(sum(missing))


def _stored_as_encoded(
    features: Mapping[Column, Feature],
) -> Iterator[tuple["csc_array", list[SparseColumn]]]:
    """Yields each sparse matrix with its columns that need no encoding, to be copied together."""
    by_matrix = collections.defaultdict(list)
    for column, feature in features.items():
        if isinstance(column, SparseColumn) and _needs_no_encoding(column, feature):
            by_matrix[id(column.matrix)].append(column)
    for columns in by_matrix.values():
        matrix = columns[0].matrix
        # A column with an infinity takes the slow path, which names the cell in its error.
        infinite = np.flatnonzero(np.isinf(matrix.data))
        faulty = set((np.searchsorted(matrix.indptr, infinite, side="right") - 1).tolist())
        if sound := [column for column in columns if column.position not in faulty]:
            yield matrix, sound


def _needs_no_encoding(column: SparseColumn, feature: Feature) -> bool:
    if column.categories is None:
        return feature.kind == "number"
    if feature.categories:
        is_pair = feature.kind == "category" and len(feature.categories) == 2
        return is_pair and column.categories == feature.categories
    return list(map(word_value, column.categories)) in ([0], [0, 1])


def _values(table: Table, column: Column, feature: Feature) -> np.ndarray:
    """Returns the values [n] of a column of numbers, or of yes and no."""
    column = expanded(column)
    if feature.kind == "number" and isinstance(column, NumberColumn):
        return column.values
    values = list(map(word_value, column.words.distinct))
    if feature.kind == "yes_no":
        values = [v if v is not None and (v in (0, 1) or np.isnan(v)) else None for v in values]
    wrong = column.words.map([value is None for value in values])
    expected = "a number" if feature.kind == "number" else "yes or no"
    table.check_cells(column, wrong, f"is not {expected}, as this column must be")
    return column.words.map(np.array(values, dtype=float))


def _indicators(
    table: Table, column: Column, feature: Feature
) -> tuple["csr_array", int, list[str]]:
    """Returns the 0/1 columns [n, width], how many cells are missing, and the unseen categories."""
    from scipy.sparse import csr_array

    cells = column.words.distinct
    is_list, categories = feature.kind == "list", Categories(feature)
    item_lists = split_cells(column, feature.delimiter) if is_list else ([cell] for cell in cells)
    found = [categories.read(cell, items) for cell, items in zip(cells, item_lists, strict=True)]
    unseen = [item for each in found for item in each.unseen]
    is_nan = np.array([each.ones is None for each in found])
    is_missing = is_nan & [not each.unseen for each in found]
    places = [range(feature.width) if each.ones is None else each.ones for each in found]
    lengths, counts = np.array(list(map(len, places))), column.words.counts()
    if (stored := int(lengths @ counts)) > _FEW_VALUES:
        limits.check_sparse(table.path, len(table.row_numbers), feature.width, stored)
    values = np.where(is_nan, np.nan, 1.0).repeat(lengths)
    indices = np.array([j for row in places for j in row], np.int32)
    row_of_word = csr_array(
        (values, indices, np.cumsum([0, *lengths])), shape=(len(cells), feature.width)
    )
    rows = row_of_word[column.words.map(np.arange(len(cells)))]
    return rows, int(is_missing @ counts), list(dict.fromkeys(unseen))
