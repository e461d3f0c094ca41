"""Loads new rows a part at a time, so that memory does not grow with the file.

The rows are those that `load_rows` gives. Where one part cannot be understood alone, such as one
with a row of totals or an error, the file is read whole, and that reading decides the rest.
"""

import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mlgcn.data import limits, readers
from mlgcn.data.dataset import Rows
from mlgcn.data.encoding import encode
from mlgcn.data.inference.new_rows import match_columns
from mlgcn.data.loading import locate_new_rows, with_embeddings
from mlgcn.data.options import Options
from mlgcn.data.schema import Schema
from mlgcn.data.source import Source
from mlgcn.data.table import ColumnError
from mlgcn.data.tidy import read_table, tidied
from mlgcn.errors import InputError, notify

# What differs between two parts' notices of the same kind: numbers, and names in quotes.
_DETAILS = re.compile(r"""(?:(?:'[^']*'|"[^"]*"|\([^)]*\)|[\d,]+(?: \w+)?)(?: and)? ?)+""")


class Part(NamedTuple):
    """Some `rows` of a file, and the share of the file that is done by their end."""

    rows: Rows
    share_done: float


def load_rows_in_parts(
    path: Path,
    schema: Schema,
    *,
    id: str | None = None,
    encoding: str | None = None,
    header: bool = True,
) -> Iterator[Part]:
    """Yields the rows in order, a part at a time.

    The arguments are those of `load_rows`. CSV, JSON Lines and Parquet are never in memory whole.
    """
    options = Options(id=id, sparse="auto", encoding=encoding, header=header)
    file = locate_new_rows(path, schema, options)
    with limits.enough_memory(file.name):
        for rows, share in _Reading(file, schema, id).parts():
            yield Part(with_embeddings(rows, schema), share)


class _Reading:
    """What the parts so far have settled: the column of ids, the decimal mark, and the last row."""

    def __init__(self, file: Source, schema: Schema, id: str | None) -> None:
        self._file, self._schema, self._id = file, schema, id
        self._mark: str | None = None
        self._last_row = 0

    def parts(self) -> Iterator[tuple[Rows, float]]:
        """Yields every row. Notices wait for the end, so that each kind is given once."""
        notices: dict[str, list[str]] = {}
        parts = self._alone()
        while True:
            with warnings.catch_warnings(record=True, action="always") as caught:
                try:
                    part = next(parts, None)
                except Exception as error:  # The whole file's reading explains it, or mends it.
                    doubt = error if isinstance(error, ColumnError) else None
                    break
            for message in dict.fromkeys(str(each.message) for each in caught):
                alike = notices.setdefault(_DETAILS.sub("", message), [])
                alike += [] if message in alike[:1] or len(alike) > 1 else [message]
            if part is None:
                for first, *others in notices.values():
                    notify(f"{first}; later rows have more of the same" if others else first)
                return
            yield part
        yield from self._from_the_whole(doubt)

    def _alone(self) -> Iterator[tuple[Rows, float]]:
        for content, share in readers.read_parts(self._file):
            table = tidied(self._file, content)
            columns = match_columns(table, self._schema, self._id)
            if self._contradicts(columns.decimal_mark):
                raise readers.NeedsWholeFile
            rows = encode(table, self._schema, columns, "auto")
            self._id, self._mark = rows.id_column, self._mark or columns.decimal_mark
            self._last_row = table.row_numbers[-1]
            yield rows, share

    def _from_the_whole(self, doubt: ColumnError | None) -> Iterator[tuple[Rows, float]]:
        try:
            table = read_table(self._file)
        except InputError as error:
            raise doubt or error from None  # A file may be too large to read whole.
        columns = match_columns(table, self._schema, self._id)
        if self._contradicts(columns.decimal_mark):
            raise table.error("has both decimal points and decimal commas; use only one of them")
        rows = encode(table, self._schema, columns, "auto")
        n, first = len(rows.row_numbers), int(np.sum(rows.row_numbers <= self._last_row))
        for start in range(first, n, readers.PART_ROWS):
            end = min(start + readers.PART_ROWS, n)
            ids = rows.ids and rows.ids[start:end]
            yield Rows(rows.x[start:end], ids, rows.id_column, rows.row_numbers[start:end]), end / n

    def _contradicts(self, mark: str | None) -> bool:
        return bool(mark and self._mark and mark != self._mark)
