"""ARFF, dense or sparse, as Weka, Mulan, MEKA and Clus write it."""

import re
from collections.abc import Iterable, Sequence

import arff
import numpy as np

from mlgcn.data import limits
from mlgcn.data.readers import arff_labels, arff_syntax
from mlgcn.data.source import Source
from mlgcn.data.spelling import tidy
from mlgcn.data.table import CategoryColumn, Column, NumberColumn, Table, TextColumn

# liac-arff gives an attribute's type as a name, or as its list of categories.
Attribute = tuple[str, str | list[str]]


def read(source: Source) -> Table:
    """Reads an ARFF file. Rows are numbered by their line."""
    file = arff_syntax.standardise(source)
    sparse = all(file.lines[i].startswith("{") for i in file.row_lines)
    limits.check_shape(source.name, len(file.row_lines), len(file.names))

    decoder = arff.ArffDecoder()
    unread = iter(file.lines)
    try:
        content = decoder.decode(unread, return_type=arff.LOD_GEN if sparse else arff.DENSE_GEN)
        kinds = [kind for _, kind in content["attributes"]]
        attributes = list(zip(file.names, kinds, strict=True))
        columns = _columns(attributes, content["data"], len(file.row_lines))
    except arff.ArffException as error:
        # The library knows the line only for faults in the header; rows are read lazily.
        line = len(file.lines) - sum(1 for _ in unread)
        raise source.error(f"line {line} {_describe(error)}") from error

    table = Table(source.name, columns, np.array(file.row_lines) + 1)
    if file.hierarchies:
        return arff_labels.with_hierarchies(table, file.hierarchies)
    return arff_labels.with_declared_labels(source, table, file.relation)


def _columns(attributes: Sequence[Attribute], rows: Iterable[list | dict], n: int) -> list[Column]:
    """Collects the rows. What a sparse row leaves out is 0, or the first category."""
    # Words are stored as their position in the declared list, or in order of appearance.
    positions: list[dict[str, int] | None] = [
        {word: j for j, word in enumerate(dict.fromkeys(["0"] if kind == "STRING" else kind))}
        if kind != "NUMERIC"
        else None
        for _, kind in attributes
    ]
    matrix = np.zeros((n, len(attributes)), order="F")
    for numbers, row in zip(matrix, rows, strict=True):
        for j, value in row.items() if isinstance(row, dict) else enumerate(row):
            if value is None:
                numbers[j] = np.nan
            elif (position := positions[j]) is None:
                numbers[j] = value
            else:
                numbers[j] = position.setdefault(value, len(position))
    return [
        _column(attribute, values, position)
        for attribute, values, position in zip(attributes, matrix.T, positions, strict=True)
    ]


def _column(attribute: Attribute, values: np.ndarray, words: Iterable[str] | None) -> Column:
    name, kind = attribute
    if words is None:
        return NumberColumn(name, _compact(values))
    categories = tuple((word or "").strip() for word in words)
    codes = np.nan_to_num(values, nan=-1).astype(np.min_scalar_type(-len(categories) - 1))
    if kind != "STRING":
        return CategoryColumn(name, categories, codes)
    import pyarrow as pa  # Slow to import, and most ARFF files hold no strings.

    cells = pa.array(categories).take(pa.array(codes, mask=codes < 0))
    return TextColumn(name, cells.fill_null(""))


def _compact(values: np.ndarray) -> np.ndarray:
    """Returns a copy, in single bytes if they hold every value, as they do counts of words."""
    fits = values.max(initial=0) < 256 and not np.signbit(values).any()
    if fits and np.array_equal(small := values.astype(np.uint8), values):
        return small
    return values.copy()


def _describe(error: arff.ArffException) -> str:
    if isinstance(error, arff.BadDataFormat):
        return "does not have one value for each attribute"
    detail = re.sub(r",? (at|in) line %d\.?", "", str(error.message), count=1)
    return f"is not valid ARFF ({tidy(detail)[:200]})"
