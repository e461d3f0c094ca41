"""CSV and TSV, separated by commas, semicolons, tabs or bars."""

import collections
import contextlib
import csv
import functools
import itertools
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mlgcn.data import limits
from mlgcn.data.readers import PART_BYTES, PART_ROWS, SAMPLE_ROWS, NeedsWholeFile, Sheet, quotes
from mlgcn.data.source import Source
from mlgcn.errors import counted, notify, quote
from mlgcn.portable.spelling import fold

# The earlier separator wins a tie. The comma is last because it may be a decimal mark.
_SEPARATORS = "\t;|,"
# A character that no cell holds, for reading each line as one cell.
_NO_SEPARATOR = "\x1f"
# Reads as a blank cell, and keeps its row from counting as empty.
_BLANK = "?"
_BLOCK_CHARACTERS = 2**20


class _Row(NamedTuple):
    number: int
    cells: list[str]


@contextlib.contextmanager
def _long_cells() -> Iterator[None]:
    """Raises the `csv` module's limit on a cell's length, which a long document exceeds."""
    usual = csv.field_size_limit(limits.MAX_CELL_BYTES)
    try:
        yield
    finally:
        csv.field_size_limit(usual)


class _Place(NamedTuple):
    """Where some content is in its file: after so many `rows_before`, and perhaps at its end."""

    rows_before: int = 0
    is_end: bool = True


@_long_cells()
def read(source: Source) -> Sheet:
    """Reads delimited text. Rows are numbered as a spreadsheet shows them."""
    content = source.read_text().encode()
    is_unquoted = quotes.is_unquoted_tsv(lambda: [content])
    separator, sample, content = _sample(source, content, is_unquoted)
    read_body = functools.partial(_read_body, source, content, separator, sample, _Place())
    return Sheet([row.cells for row in sample], read_body, separator)


def read_parts(source: Source) -> Iterator[Sheet]:
    """Like `read`, in parts that all have the file's first rows, and so its header."""
    is_unquoted = quotes.is_unquoted_tsv(functools.partial(_blocks_of_lines, source))
    with _long_cells():
        separator, _, _ = _sample(source, next(_blocks_of_lines(source)), is_unquoted)
    has_no_quotes = is_unquoted or _is_plain_text(source, separator)
    sample: list[_Row] = []
    with source.open_text() as lines:
        for content, place in _parts(lines, separator, has_no_quotes):
            if not sample:
                with _long_cells():
                    chosen, sample, _ = _sample(source, content, is_unquoted)
            if chosen != separator or b"\0" in content:
                raise NeedsWholeFile
            content = quotes.as_text(content, "\t") if is_unquoted else content
            if _is_plain_text(source, separator):
                content = quotes.as_text(content, separator)
            read_body = functools.partial(_read_body, source, content, separator, sample, place)
            ends = not place.rows_before, place.is_end
            yield Sheet([row.cells for row in sample], read_body, separator, *ends)


def _sample(source: Source, content: bytes, is_unquoted: bool) -> tuple[str, list[_Row], bytes]:
    """Returns the separator, the first rows, and the content with any plain quotes escaped."""
    content = quotes.as_text(content, "\t") if is_unquoted else content
    separator, sample = _choose_separator(source, content)
    if _is_plain_text(source, separator):
        content = quotes.as_text(content, separator)
        sample = _first_rows(content, separator)
    return separator, sample, content


def _is_plain_text(source: Source, separator: str) -> bool:
    return separator == _NO_SEPARATOR and source.suffix == ".txt"


def _blocks_of_lines(source: Source) -> Iterator[bytes]:
    with source.open_text() as text:
        while lines := text.readlines(_BLOCK_CHARACTERS):
            yield "".join(lines).encode()


def _parts(
    lines: Iterable[str], separator: str, has_no_quotes: bool
) -> Iterator[tuple[bytes, _Place]]:
    """Cuts text between rows. Every part has enough rows to hold a header or a footer whole."""
    taken: list[str] = []

    def noting(line: str) -> str:
        taken.append(line)
        return line

    quoting: Any = csv.QUOTE_NONE if has_no_quotes else csv.QUOTE_MINIMAL
    rows = csv.reader(
        map(noting, lines), delimiter=separator, skipinitialspace=True, quoting=quoting
    )

    @_long_cells()
    def next_part() -> tuple[bytes, int, int]:
        """Returns its content, its rows, and how many of those are not empty."""
        taken.clear()
        count = filled = size = 0
        for cells in rows:
            text = "".join(cells)
            count, filled, size = count + 1, filled + bool(text.strip()), size + len(text)
            if filled >= PART_ROWS or (size >= PART_BYTES and filled >= SAMPLE_ROWS):
                break
        return "".join(taken).encode(), count, filled

    (content, count, _), rows_before = next_part(), 0
    while True:
        following, next_count, filled = next_part()
        if filled < SAMPLE_ROWS:
            yield content + following, _Place(rows_before)
            return
        yield content, _Place(rows_before, is_end=False)
        content, count, rows_before = following, next_count, rows_before + count


@_long_cells()
def _read_body(
    source: Source,
    content: bytes,
    separator: str,
    sample: list[_Row],
    place: _Place,
    header: list[str] | None,
    start: int,
) -> tuple[list[pa.Array], np.ndarray]:
    width = _width(header, sample[start:])
    limits.check_shape(source.name, content.count(b"\n"), width)

    # A quote opens a cell only straight after the separator, but people type a space first.
    if b' "' in content:
        quoted_cell = rb'(^|[%b\r\n]) *+("(?:[^"]++|"")*+"?)' % re.escape(separator.encode())
        content = re.sub(quoted_cell, rb"\1\2", content)
    try:
        first_row = sample[start].number
        columns, row_numbers = _parse(source, content, separator, width, first_row, place)
    except pa.ArrowInvalid:
        quotes.check_strictly(source, content, separator)
        raise
    quotes.check_multiline_cells(source, content, separator, columns, row_numbers)
    for j, chunks in enumerate(columns):  # In place, so that the cells are in memory only once.
        columns[j] = pc.utf8_trim_whitespace(chunks.combine_chunks())
    return columns, row_numbers


def _choose_separator(source: Source, content: bytes) -> tuple[str, list[_Row]]:
    """Returns the separator that splits the first rows most consistently, and those rows."""
    samples = {}
    for separator in _SEPARATORS:
        try:
            samples[separator] = _first_rows(content, separator)
        except csv.Error:
            continue  # With the wrong separator a wide row is one cell that is too long.

    def votes(separator: str) -> int:
        """Counts the rows that it splits, and once more those of the commonest width."""
        widths = [len(row.cells) for row in samples[separator] if len(row.cells) > 1]
        return len(widths) + max(collections.Counter(widths).values(), default=0)

    if len(samples) < len(_SEPARATORS) and not any(map(votes, samples)):
        raise source.error(quotes.LONG_CELL)
    if source.starts_with_an_edge and not any(map(votes, samples)):
        return " ", _first_rows(content, " ")
    # If none splits any row, the file has one column, and the first is as good as any.
    best = max(samples, key=votes)
    if _is_one_column(source, best, [row.cells for row in samples[best]]):
        return _NO_SEPARATOR, _first_rows(content, _NO_SEPARATOR)
    return best, samples[best]


def _is_one_column(source: Source, separator: str, rows: list[list[str]]) -> bool:
    """Tells whether the file has just the one expected column, whose text may hold any mark."""
    if len(source.expected_names) != 1 or not rows:
        return False
    name, folded = fold(*source.expected_names), [list(map(fold, row)) for row in rows]
    is_regular = len(set(map(len, rows))) == 1 and len(rows[0]) > 1
    if source.suffix == ".txt":
        is_table = is_regular and (separator == "\t" or name in folded[0])
    else:
        is_table = is_regular or any(name in row for row in folded)
    return folded[0] == [name] or (source.is_lone_text and not is_table)


def _first_rows(content: bytes, separator: str) -> list[_Row]:
    rows = enumerate(quotes.csv_rows(content, separator, skipinitialspace=True), start=1)
    stripped = (_Row(number, [cell.strip() for cell in cells]) for number, cells in rows)
    return list(itertools.islice((row for row in stripped if any(row.cells)), SAMPLE_ROWS))


def _width(header: list[str] | None, rows: list[_Row]) -> int:
    """Returns how many cells a row has. The rows, or the header, may end with a separator."""
    usual = collections.Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    if header is None:
        return usual
    surplus = header[usual:] + [cell for row in rows for cell in row.cells[len(header) :]]
    return len(header) if any(surplus) else usual


def _parse(
    source: Source, content: bytes, separator: str, width: int, first_row: int, place: _Place
) -> tuple[list[pa.ChunkedArray], np.ndarray]:
    """Returns the columns of text from row `first_row` on, and the number of each row."""
    misfits: list[pyarrow.csv.InvalidRow] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        misfits.append(row._replace(number=row.number + place.rows_before))
        return "skip"

    names, is_lone_text = list(map(str, range(width))), width == 1 and bool(source.raw_columns)
    cells = pyarrow.csv.read_csv(
        pa.BufferReader(content),
        # pyarrow numbers an invalid row only on one thread, and needs each row to fit in a block.
        pyarrow.csv.ReadOptions(
            column_names=names, use_threads=False, block_size=limits.MAX_CELL_BYTES
        ),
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
    if is_lone_text:  # Only quotes distinguish an empty text from an empty row.
        texts = pc.if_else(pc.equal(cells[0], ""), _BLANK, cells[0])
        cells = pa.table([texts.fill_null("")], names)
    numbers = np.arange(len(cells) + len(misfits)) + 1 + place.rows_before
    numbers = np.setdiff1d(numbers, [row.number for row in misfits], assume_unique=True)
    last_filled = _last_filled_row(cells, numbers) if misfits and place.is_end else math.inf
    for row in misfits:
        if row.number >= first_row and row.text.replace(separator, "").strip():
            _skip_note_or_refuse(source, row, last_filled)
    skipped = int(np.searchsorted(numbers, first_row))
    return cells.slice(skipped).columns, numbers[skipped:]


def _last_filled_row(cells: pa.Table, numbers: np.ndarray) -> int:
    lengths = (pc.binary_length(column).to_numpy() for column in cells.itercolumns())
    return max(int(numbers[length > 0].max(initial=0)) for length in lengths)


def _skip_note_or_refuse(source: Source, row: pyarrow.csv.InvalidRow, last_filled: float) -> None:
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
