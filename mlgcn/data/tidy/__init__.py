"""Finds the table in a file that holds more, such as titles, totals, notes or other arrays."""

import dataclasses

from mlgcn.data import readers
from mlgcn.data.source import Source
from mlgcn.data.table import Table
from mlgcn.data.tidy import arrays
from mlgcn.errors import InputError


def read_table(source: Source) -> Table:
    """Reads a file or a DataFrame, and tidies it if its format does not define one table."""
    try:
        return tidied(source, readers.read(source))
    except Exception as error:
        if isinstance(error, InputError) or source.frame is not None:
            raise
        # Parsers raise nearly every kind of exception on damaged input, and document none.
        raise source.unreadable(error) from error


def tidied(source: Source, content: Table | readers.Sheet | readers.Arrays) -> Table:
    """Returns the table in what a reader gave."""
    if isinstance(content, readers.Sheet):
        from mlgcn.data.tidy import sheets  # Imports pyarrow.

        content = sheets.to_table(source, content)
    elif isinstance(content, readers.Arrays):
        content = arrays.to_table(source, content)
    return dataclasses.replace(content, folder=source.path.parent)
