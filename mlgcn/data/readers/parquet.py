"""Parquet."""

import dataclasses
import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet

from mlgcn.data import limits
from mlgcn.data.readers import PART_BYTES, PART_ROWS, NeedsWholeFile, arrow
from mlgcn.data.source import Source
from mlgcn.data.table import Table

_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")
_BUFFER_BYTES = 2**16


def read(source: Source) -> Table:
    """Reads a Parquet file. Rows are numbered from 1."""
    content = pa.py_buffer(source.read_bytes())
    metadata = pyarrow.parquet.read_metadata(pa.BufferReader(content))
    # Dictionary encoding lets us measure long repeated strings before they are expanded.
    strings = [leaf.path for leaf in metadata.schema if leaf.physical_type == "BYTE_ARRAY"]
    file = pyarrow.parquet.ParquetFile(pa.BufferReader(content), read_dictionary=strings)
    _check_size(source, file)
    # pyarrow cannot always read lists of dictionaries across row groups.
    groups = list(map(file.read_row_group, range(file.num_row_groups)))
    stored = pa.concat_tables(groups or [file.read()])
    return _to_table(source, stored, 0, stored.num_rows)


def read_parts(source: Source) -> Iterator[Table]:
    """Like `read`, in parts."""
    with source.open() as stream:
        file = pyarrow.parquet.ParquetFile(stream, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        done = 0
        if not (total := file.metadata.num_rows):
            raise NeedsWholeFile
        for number in range(file.num_row_groups):
            group = file.metadata.row_group(number)
            size = min(PART_BYTES * group.num_rows // max(group.total_byte_size, 1) + 1, PART_ROWS)
            for batch in file.iter_batches(size, [number], use_threads=False):
                yield _to_table(source, pa.table(batch), done, total)
                done += len(batch)


def _to_table(source: Source, stored: pa.Table, rows_before: int, total: int) -> Table:
    """Converts some of the file's `total` rows."""
    stored.validate(full=True)  # Reading does not check that text is UTF-8.
    columns = list(zip(stored.column_names, stored.columns, strict=True))
    from_pandas = stored.schema.pandas_metadata or {}
    index = [name for name in stored.column_names if _UNNAMED_INDEX.fullmatch(name)]
    for level in from_pandas.get("index_columns", []):
        if isinstance(level, str):
            index.append(level)
        elif level["name"] not in (None, *stored.column_names):  # A range is stored as its ends.
            numbers = range(level["start"], level["stop"], level["step"])
            if len(numbers) == total:
                own = numbers[rows_before : rows_before + stored.num_rows]
                columns.append((str(level["name"]), pa.array(own)))
                index.append(str(level["name"]))
    described = from_pandas.get("columns", [])
    categorical = [c.get("field_name") for c in described if c["pandas_type"] == "categorical"]
    table = arrow.to_table(source, columns, stored.num_rows, index, categorical)
    return dataclasses.replace(table, row_numbers=table.row_numbers + rows_before)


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
