"""Parquet."""

import re

import pyarrow as pa
import pyarrow.parquet

from mlgcn.data import limits
from mlgcn.data.readers import arrow
from mlgcn.data.source import Source
from mlgcn.data.table import Table

_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")


def read(source: Source) -> Table:
    """Reads a Parquet file. Rows are numbered from 1."""
    stored = _read_stored(source)
    columns = list(zip(stored.column_names, stored.columns, strict=True))
    from_pandas = stored.schema.pandas_metadata or {}
    index = [name for name in stored.column_names if _UNNAMED_INDEX.fullmatch(name)]
    for level in from_pandas.get("index_columns", []):
        if isinstance(level, str):
            index.append(level)
        elif level["name"] not in (None, *stored.column_names):  # A range is stored as its ends.
            numbers = range(level["start"], level["stop"], level["step"])
            if len(numbers) == stored.num_rows:
                columns.append((str(level["name"]), pa.array(numbers)))
                index.append(str(level["name"]))
    described = from_pandas.get("columns", [])
    categorical = [c.get("field_name") for c in described if c["pandas_type"] == "categorical"]
    return arrow.to_table(source, columns, stored.num_rows, index, categorical)


def _read_stored(source: Source) -> pa.Table:
    content = pa.py_buffer(source.read_bytes())
    metadata = pyarrow.parquet.read_metadata(pa.BufferReader(content))
    # Dictionary encoding lets us measure long repeated strings before they are expanded.
    strings = [leaf.path for leaf in metadata.schema if leaf.physical_type == "BYTE_ARRAY"]
    file = pyarrow.parquet.ParquetFile(pa.BufferReader(content), read_dictionary=strings)
    _check_size(source, file)
    # pyarrow cannot always read lists of dictionaries across row groups.
    parts = list(map(file.read_row_group, range(file.num_row_groups)))
    stored = pa.concat_tables(parts or [file.read()])
    stored.validate(full=True)  # Reading does not check that text is UTF-8.
    return stored


def _check_size(source: Source, file: pyarrow.parquet.ParquetFile) -> None:
    metadata = file.metadata
    groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
    limits.check_shape(source.name, metadata.num_rows, metadata.num_columns)
    limits.check_bytes(source.name, sum(group.total_byte_size for group in groups))
    if lists := [j for j, leaf in enumerate(metadata.schema) if leaf.max_repetition_level]:
        # On damaged metadata `column` aborts the process, so read first, which only raises.
        for i in range(len(groups)):
            next(file.iter_batches(batch_size=1, row_groups=[i]), None)
        items = sum(group.column(j).num_values for group in groups for j in lists)
        limits.check_shape(source.name, metadata.num_rows, items // max(metadata.num_rows, 1))
