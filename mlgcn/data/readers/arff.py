"""ARFF, dense or sparse, as Weka, Mulan, MEKA and Clus write it."""

import array
import functools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import arff
import numpy as np
from scipy.sparse import csc_array, csr_array

from mlgcn.data import limits
from mlgcn.data.matrix import to_sparse
from mlgcn.data.readers import arff_labels, arff_syntax
from mlgcn.data.source import Source
from mlgcn.data.table import (
    CategoryColumn,
    Column,
    NumberColumn,
    SparseColumn,
    StringColumn,
    Table,
    category_column,
)
from mlgcn.portable.spelling import normalise

# liac-arff gives an attribute's type as a name, or as its list of categories.
Attribute = tuple[str, str | list[str]]
# Words are stored as their position in the declared list, or in order of appearance.
Positions = dict[str, int]


def read(source: Source) -> Table:
    """Reads an ARFF file. Rows are numbered by their line."""
    file = arff_syntax.standardise(source)
    sparse = all(file.lines[i].startswith("{") for i in file.row_lines)
    n, width = len(file.row_lines), len(file.names)
    if sparse:
        source.check_sparse(n, width, sum(file.lines[i].count(",") + 1 for i in file.row_lines))
    else:
        limits.check_shape(source.name, n, width)

    decoder = arff.ArffDecoder()
    unread = iter(file.lines)
    try:
        content = decoder.decode(unread, return_type=arff.LOD_GEN if sparse else arff.DENSE_GEN)
        kinds = [kind for _, kind in content["attributes"]]
        attributes = list(zip(file.names, kinds, strict=True))
        limits.check_shape(source.name, n, kinds.count("STRING"))  # Text is never held sparse.
        collect = _sparse_columns if sparse else _dense_columns
        columns = collect(attributes, content["data"], n)
    except arff.ArffException as error:
        # The library knows the line only for faults in the header; rows are read lazily.
        line = len(file.lines) - sum(1 for _ in unread)
        raise source.error(f"line {line} {_describe(error)}") from error

    table = Table(source.name, columns, np.array(file.row_lines) + 1)
    if file.hierarchies:
        return arff_labels.with_hierarchies(table, file.hierarchies)
    return arff_labels.with_declared_labels(source, table, file.relation)


def _dense_columns(attributes: Sequence[Attribute], rows: Iterable[list], n: int) -> list[Column]:
    positions = _positions(attributes)
    matrix = np.zeros((n, len(attributes)), order="F")
    for numbers, row in zip(matrix, rows, strict=True):
        numbers[:] = list(_numbers(enumerate(row), positions))
    columns: list[Column] = []
    for (name, kind), values, words in zip(attributes, matrix.T, positions, strict=True):
        if words is None:
            columns.append(NumberColumn(name, _compact(values)))
        else:
            column = category_column(name, _categories(tuple(words)), values)
            columns.append(_as_text(column) if kind == "STRING" else column)
    return columns


def _sparse_columns(attributes: Sequence[Attribute], rows: Iterable[dict], n: int) -> list[Column]:
    """Collects sparse rows, which omit every 0 and every cell that holds the first category."""
    positions = _positions(attributes)
    values, indices, ends = array.array("d"), array.array("i"), [0]
    for row in rows:
        values.extend(_numbers(row.items(), positions))
        indices.extend(row)
        ends.append(len(indices))
    matrix = csc_array(to_sparse(csr_array((values, indices, ends), shape=(n, len(attributes)))))
    categories = functools.cache(_categories)
    columns: list[Column] = []
    for j, ((name, kind), words) in enumerate(zip(attributes, positions, strict=True)):
        column = SparseColumn(name, matrix, j, None if words is None else categories(tuple(words)))
        columns.append(_as_text(column.expanded()) if kind == "STRING" else column)
    return columns


def _positions(attributes: Sequence[Attribute]) -> list[Positions | None]:
    @functools.cache  # Attributes that declare the same list share it.
    def declared(words: tuple[str, ...]) -> Positions:
        return {word: j for j, word in enumerate(dict.fromkeys(words))}

    return [
        None if kind == "NUMERIC" else {"0": 0} if kind == "STRING" else declared(tuple(kind))
        for _, kind in attributes
    ]


def _numbers(
    cells: Iterable[tuple[int, Any]], positions: Sequence[Positions | None]
) -> Iterator[float]:
    for j, value in cells:
        if value is None:
            yield np.nan
        elif (position := positions[j]) is None:
            yield value
        else:
            yield position.setdefault(value, len(position))


def _categories(words: tuple[str | None, ...]) -> tuple[str, ...]:
    return tuple((word or "").strip() for word in words)


def _as_text(column: Column) -> StringColumn:
    import pyarrow as pa  # Slow to import, and most ARFF files hold no strings.

    assert isinstance(column, CategoryColumn)
    cells = pa.array(column.categories).take(pa.array(column.codes, mask=column.codes < 0))
    return StringColumn(column.name, cells.fill_null(""))


def _compact(values: np.ndarray) -> np.ndarray:
    """Returns a copy, as uint8 if that holds every value, as it does for word counts."""
    fits = values.max(initial=0) < 256 and not np.signbit(values).any()
    if fits and np.array_equal(small := values.astype(np.uint8), values):
        return small
    return values.copy()


def _describe(error: arff.ArffException) -> str:
    if isinstance(error, arff.BadDataFormat):
        return "does not have one value for each attribute"
    detail = re.sub(r",? (at|in) line %d\.?", "", str(error.message), count=1)
    return f"is not valid ARFF ({normalise(detail)[:200]})"
