"""Loads new rows a part at a time, so that memory does not grow with the file.

The rows are those that `load_rows` gives. A first pass checks that every part can be understood
alone, and in the same way. If one cannot, as with a row of totals or an error, the file is read
whole.
"""

import contextlib
import re
import warnings
from collections.abc import Hashable, Iterator
from pathlib import Path

from mlgcn.data import limits, readers
from mlgcn.data.conversion import to_rows
from mlgcn.data.dataset import Rows
from mlgcn.data.encoding import encode
from mlgcn.data.inference.new_rows import match_columns
from mlgcn.data.loading import locate_new_rows, with_embeddings
from mlgcn.data.options import Options
from mlgcn.data.schema import Schema
from mlgcn.data.source import Source
from mlgcn.data.table import ColumnError, SchemaColumns, Table
from mlgcn.data.tidy import read_table, tidied
from mlgcn.errors import InputError, notify
from mlgcn.runtime.progress import report, silenced

# What differs between two parts' notices of the same kind: numbers, and names in quotes.
_DETAILS = re.compile(r"""(?:(?:'[^']*'|"[^"]*"|\([^)]*\)|[\d,]+(?: \w+)?)(?: and)? ?)+""")


def load_rows_in_parts(
    path: Path,
    schema: Schema,
    *,
    id: str | None = None,
    encoding: str | None = None,
    header: bool = True,
) -> Iterator[Rows]:
    """Yields the rows in order, a part at a time, and reports how many have been taken.

    The arguments are those of `load_rows`. Any error in the file comes before the first part.
    """
    options = Options(id=id, sparse="auto", encoding=encoding, header=header)
    file, done = locate_new_rows(path, schema, options), 0
    with limits.enough_memory(file.name):
        total, parts = _streamed_or_whole(file, schema, id)
        for rows in parts:
            with silenced():
                embedded = with_embeddings(rows, schema)
            yield embedded
            report("scoring rows", done := done + len(rows.row_numbers), total)


def _streamed_or_whole(file: Source, schema: Schema, id: str | None) -> tuple[int, Iterator[Rows]]:
    """Returns how many rows the file has, and its parts."""
    doubt = None
    try:
        return _count_rows(file, schema, id), (rows for rows, _ in _parts(file, schema, id))
    except ColumnError as error:
        doubt = error
    except Exception:  # The whole file's reading explains the cause, or does not meet it.
        pass
    try:
        table = read_table(file)
    except InputError as error:
        raise doubt or error from None  # The file may be too large to read whole.
    whole, size = to_rows(table, schema, id, "auto"), readers.PART_ROWS
    spans = (slice(start, start + size) for start in range(0, len(whole.row_numbers), size))
    return len(whole.row_numbers), (
        Rows(whole.x[s], whole.ids and whole.ids[s], whole.id_column, whole.row_numbers[s])
        for s in spans
    )


def _count_rows(file: Source, schema: Schema, id: str | None) -> int:
    """Reads every part, and then gives one notice of each kind."""
    count, first_of_kind, varied = 0, dict[str, str](), set()
    for rows, notices in _parts(file, schema, id):
        count += len(rows.row_numbers)
        for notice in notices:
            if first_of_kind.setdefault(kind := _DETAILS.sub("", notice), notice) != notice:
                varied.add(kind)
    for kind, notice in first_of_kind.items():
        notify(f"{notice}; later rows have more of the same" if kind in varied else notice)
    return count


def _parts(file: Source, schema: Schema, id: str | None) -> Iterator[tuple[Rows, list[str]]]:
    """Yields each part with its notices, or raises an error if two are not read alike."""
    contents, layouts = readers.read_parts(file), set()
    while True:
        with _recording_notices() as notices:
            if (content := next(contents, None)) is None:
                return
            columns = match_columns(table := tidied(file, content), schema, id)
            layouts.add(_layout(table, schema, columns))
            if len(layouts) > 1:
                raise readers.NeedsWholeFile
            rows = encode(table, schema, columns, "auto")
        id = id or rows.id_column
        yield rows, notices


def _layout(table: Table, schema: Schema, columns: SchemaColumns) -> Hashable:
    """Returns all that was decided from this part's own cells."""
    names = (feature.name for feature in schema.features)
    is_present = tuple(table.find(name) is not None for name in names)
    positions = None if table.named and schema.named else tuple(table.names)
    return is_present, positions, columns.id is None, columns.mark_evidence


@contextlib.contextmanager
def _recording_notices() -> Iterator[list[str]]:
    notices: list[str] = []
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield notices
    notices += (str(each.message) for each in caught)
