"""CSV and TSV, separated by commas, semicolons, tabs or bars."""

import collections
import contextlib
import csv
import dataclasses
import io
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mlgcn.data import limits
from mlgcn.data.inference import sheet
from mlgcn.data.source import Source
from mlgcn.data.spelling import fold
from mlgcn.data.table import Table
from mlgcn.errors import counted, notify, quote

# Ties go to the earlier one: a comma is the likeliest to be inside cells, as a decimal mark.
_SEPARATORS = "\t;|,"
# No cell holds this.
_NO_SEPARATOR = "\x1f"
# Reads as a blank cell, and keeps its row from counting as empty.
_BLANK = "?"
# pyarrow needs every row to fit in one block.
_BLOCK_BYTES = 16 << 20


class _Row(NamedTuple):
    number: int
    cells: list[str]


@contextlib.contextmanager
def _long_cells() -> Iterator[None]:
    """Lifts the `csv` module's limit, which one long document would pass."""
    usual = csv.field_size_limit(_BLOCK_BYTES)
    try:
        yield
    finally:
        csv.field_size_limit(usual)


@_long_cells()
def read(source: Source) -> Table:
    """Reads delimited text. Rows are numbered as a spreadsheet shows them."""
    content = source.read_text().encode()
    separator, sample = _choose_separator(source, content)
    header, start = sheet.find_header(source, [row.cells for row in sample])
    if start == len(sample):
        raise source.error("holds no rows of data")
    width = _width(header, sample[start:])
    limits.check_shape(source.name, content.count(b"\n"), width)

    # A quote opens a cell only straight after the separator, but people type a space first.
    if b' "' in content:
        quoted_cell = rb'(^|[%b\r\n]) *+("(?:[^"]++|"")*+"?)' % re.escape(separator.encode())
        content = re.sub(quoted_cell, rb"\1\2", content)
    columns, row_numbers = _parse(source, content, separator, width, sample[start].number)
    if any(_may_hold_rows(cells, separator, width) for cells in columns):
        _check_quotes_close(source, content, separator)
        _notify_of_swallowed_rows(source, columns, separator, row_numbers)
    del content
    for j, chunks in enumerate(columns):  # In place, so that the cells are in memory only once.
        columns[j] = pc.utf8_trim_whitespace(chunks.combine_chunks())
    table = sheet.to_table(source, header, columns, row_numbers)
    return dataclasses.replace(table, separator=separator)


def _choose_separator(source: Source, content: bytes) -> tuple[str, list[_Row]]:
    """Returns the separator that cuts most of the first rows alike, and those rows."""
    samples = {}
    for separator in _SEPARATORS:
        try:
            samples[separator] = list(
                itertools.islice(_filled_rows(content, separator), sheet.SAMPLE_ROWS)
            )
        except csv.Error:
            continue  # With the wrong separator a wide row is one cell that is too long.
    if not samples:
        raise source.error("has an endless cell in its first rows; is a quote left open?")

    firsts = {tuple(map(fold, rows[0].cells)) for rows in samples.values() if rows}
    if firsts == {tuple(map(fold, source.expected_names))} and len(source.expected_names) == 1:
        # The one column that is expected may be text, with any mark in it.
        rows = itertools.islice(_filled_rows(content, _NO_SEPARATOR), sheet.SAMPLE_ROWS)
        return _NO_SEPARATOR, list(rows)

    def agreement(separator: str) -> tuple[int, int]:
        widths = [len(row.cells) for row in samples[separator] if len(row.cells) > 1]
        return len(widths), max(collections.Counter(widths).values(), default=0)

    best = max(samples, key=lambda separator: sum(agreement(separator)))
    if not any(agreement(best)):
        # One column. Its commas, if any, are decimal marks.
        best = next(iter(samples))
    return best, samples[best]


def _filled_rows(content: bytes, separator: str) -> Iterator[_Row]:
    lines = io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")
    for number, cells in enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True)):
        if any(cells := [cell.strip() for cell in cells]):
            yield _Row(number + 1, cells)


def _width(header: list[str] | None, rows: list[_Row]) -> int:
    """Returns how many cells a row has. The rows, or the header, may end with a separator."""
    usual = collections.Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    if header is None:
        return usual
    surplus = header[usual:] + [cell for row in rows for cell in row.cells[len(header) :]]
    return len(header) if any(surplus) else usual


def _parse(
    source: Source, content: bytes, separator: str, width: int, first_row: int
) -> tuple[list[pa.ChunkedArray], np.ndarray]:
    """Returns the columns of text from row `first_row` on, and the number of each row."""
    misfits: list[pyarrow.csv.InvalidRow] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        misfits.append(row)
        return "skip"

    names, is_lone_text = list(map(str, range(width))), width == 1 and bool(source.text_columns)
    cells = pyarrow.csv.read_csv(
        pa.BufferReader(content),
        # Rows that do not fit come with their numbers only when one thread reads.
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK_BYTES),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            check_utf8=False,
            null_values=[""],
            strings_can_be_null=is_lone_text,
            quoted_strings_can_be_null=False,
        ),
    )
    if is_lone_text:  # Only its quotes tell an empty text from an empty row.
        texts = pc.if_else(pc.equal(cells[0], ""), _BLANK, cells[0])
        cells = pa.table([texts.fill_null("")], names)
    numbers = np.arange(len(cells) + len(misfits)) + 1
    numbers = np.setdiff1d(numbers, [row.number for row in misfits], assume_unique=True)
    last_filled = _last_filled_row(cells, numbers) if misfits else 0
    for row in misfits:
        if row.number >= first_row and row.text.replace(separator, "").strip():
            _skip_note_or_refuse(source, row, last_filled)
    skipped = int(np.searchsorted(numbers, first_row))
    return cells.slice(skipped).columns, numbers[skipped:]


def _last_filled_row(cells: pa.Table, numbers: np.ndarray) -> int:
    lengths = (pc.binary_length(column).to_numpy() for column in cells.itercolumns())
    return max(int(numbers[length > 0].max(initial=0)) for length in lengths)


def _skip_note_or_refuse(source: Source, row: pyarrow.csv.InvalidRow, last_filled: int) -> None:
    is_prose = row.actual_columns == 1 and " " in row.text.strip() and "\n" not in row.text
    if is_prose and row.number > last_filled:
        notify(f"{source.name}: skipped row {row.number}, which is a note")
        return
    advice = (
        "a cell that holds the separator needs quotes around it"
        if row.actual_columns > row.expected_columns
        else "is the file cut short, or a quote left open?"
    )
    raise source.error(
        f"row {row.number} has {counted(row.actual_columns, 'cell')} where "
        f"{row.expected_columns} are expected ({quote(row.text)}); {advice}"
    )


def _may_hold_rows(cells: pa.ChunkedArray, separator: str, width: int) -> bool:
    """Returns whether a cell looks as if it had swallowed the rows after it."""
    multiline = cells.filter(pc.match_substring(cells, "\n")).to_pylist()
    later_lines = (line for cell in multiline for line in cell.splitlines()[1:])
    return any(line.count(separator) >= width - 1 > 0 for line in later_lines)


def _notify_of_swallowed_rows(
    source: Source, columns: list[pa.ChunkedArray], separator: str, row_numbers: np.ndarray
) -> None:
    """Tells of a cell whose lines are whole rows, as lie between two quotes that were only text."""
    per_row = len(columns) - 1
    # Prose has commas, so there it takes more lines to rule out chance.
    fewest_lines = 2 if separator == "\t" else 5
    for j, cells in enumerate(columns):
        for row in pc.indices_nonzero(pc.match_substring(cells, "\n")).to_pylist():
            counts = [line.count(separator) for line in cells[row].as_py().split("\n")]
            as_rows = [per_row - j, *[per_row] * (len(counts) - 2), j]
            if len(counts) >= fewest_lines and counts == as_rows:
                notify(
                    f"{source.name}: a quote in row {row_numbers[row]} joins {len(counts):,} lines "
                    'that look like rows into one; if it is only text, write it twice, as "", and '
                    "put quotes around its cell"
                )
                return


def _check_quotes_close(source: Source, content: bytes, separator: str) -> None:
    """Refuses a quote that does not close at the end of a cell, which pyarrow lets pass."""
    lines = io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")
    rows_read = 0
    try:
        for _ in csv.reader(lines, delimiter=separator, strict=True):
            rows_read += 1
    except csv.Error:
        raise source.error(f"row {rows_read + 1} opens a quote that is not closed") from None
