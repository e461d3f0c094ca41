"""A pandas DataFrame, read by the same rules as Parquet."""

import os
from typing import Any

from mlgcn.data import limits
from mlgcn.data.readers import arrow
from mlgcn.data.source import Source
from mlgcn.data.table import Table


def read(source: Source) -> Table:
    """Reads the columns, and any index that has a name. Rows are numbered from 1."""
    frame = source.frame
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    limits.check_shape(source.name, *frame.shape)
    columns = [(str(name), _plain(cells)) for name, cells in frame.items()]
    categorical = [str(name) for name, cells in frame.items() if cells.dtype.name == "category"]
    return arrow.to_table(source, columns, len(frame), list(map(str, levels)), categorical)


def _plain(cells: Any) -> Any:
    if cells.dtype.name == "category":
        return cells.astype(object)
    if cells.dtype == object and any(isinstance(cell, os.PathLike) for cell in cells):
        return cells.map(lambda cell: os.fspath(cell) if isinstance(cell, os.PathLike) else cell)
    return cells.sparse.to_dense() if hasattr(cells, "sparse") else cells
