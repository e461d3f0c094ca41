"""A pandas DataFrame, read by the same rules as Parquet."""

import dataclasses
from typing import Any

import pyarrow as pa

from mlgcn.data import limits
from mlgcn.data.readers import arrow
from mlgcn.data.source import Source
from mlgcn.data.spelling import normalise
from mlgcn.data.table import Column, Table, category_column, check_unique_names


def read(source: Source) -> Table:
    """Reads the columns, and any index that has a name. Rows are numbered from 1."""
    frame = source.frame
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    names = [normalise(str(name)) for name in frame.columns]
    check_unique_names(source.name, names)
    limits.check_shape(source.name, *frame.shape)

    series = dict(zip(names, (cells for _, cells in frame.items()), strict=True))
    arrays = {name: arrow.to_array(source, name, _plain(cells)) for name, cells in series.items()}
    table = arrow.to_table(source, pa.table(arrays))
    columns = [_declared(column, series.get(column.name)) for column in table.columns]
    return dataclasses.replace(table, columns=columns, declared_ids=tuple(names[: len(levels)]))


def _plain(cells: Any) -> Any:
    if cells.dtype.name == "category":
        return cells.astype(object)
    return cells.sparse.to_dense() if hasattr(cells, "sparse") else cells


def _declared(column: Column, cells: Any) -> Column:
    """Keeps a pandas `category` column of numbers categorical."""
    if (
        cells is None
        or cells.dtype.name != "category"
        or cells.cat.categories.dtype.kind not in "iuf"
    ):
        return column
    categories = tuple(str(value).removesuffix(".0") for value in cells.cat.categories)
    return category_column(column.name, categories, cells.cat.codes.to_numpy(float))
