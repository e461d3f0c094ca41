"""Finds the header and the data in a sheet, and drops titles, empty rows, totals and notes."""

import itertools
import re
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlgcn.data.patterns import matches
from mlgcn.data.readers import NeedsWholeFile, Sheet
from mlgcn.data.source import Source
from mlgcn.data.table import UNNAMED_COLUMN, StringColumn, Table
from mlgcn.data.tidy.totals import TOTAL, Grid, may_have_totals, without_totals
from mlgcn.errors import counted, listing, notify, quote
from mlgcn.portable.spelling import (
    DASHES,
    ERRORS,
    NO_NUMBER,
    NO_VALUE,
    as_number,
    fold,
    matching,
    normalise,
)

_VALUE_WORDS = ("yes", "no", "true", "false")
_USUAL_HEADINGS = ("id", "text", "tags", "labels")
_CODES = re.compile(r"[\d\s,;|]+")
_DASHES = "".join(DASHES)


def to_table(source: Source, sheet: Sheet) -> Table:
    """Returns the table in a sheet, without its title, empty rows, totals or notes."""
    header, start = _find_header(source, sheet.first_rows)
    if start == len(sheet.first_rows):
        raise source.error("holds no rows of data")
    columns, row_numbers = sheet.read_body(header, start)
    filled = np.array([pc.binary_length(cells).to_numpy() > 0 for cells in columns])
    grid = Grid(columns, filled, np.flatnonzero(filled.any(axis=0)), row_numbers)
    names = header or [f"{UNNAMED_COLUMN}{j + 1}" for j in range(len(columns))]
    raw = {name for pattern in source.raw_columns for name in matching(names, pattern)}
    grid = grid._replace(rows=_without_repeated_header(source, header or [], grid))
    rows = _data_rows(source, sheet, grid, {j for j, name in enumerate(names) if name in raw})
    return _name_columns(source, header, grid._replace(rows=rows), sheet.separator)


def _find_header(source: Source, rows: list[list[str]]) -> tuple[list[str] | None, int]:
    """Returns the header, if there is one, and the position of the first row of data."""
    if not rows:
        raise source.error("is empty")
    filled = [sum(map(bool, row)) for row in rows]
    top = next(i for i, row in enumerate(rows) if not _is_title(row, filled[i], max(filled)))
    # A title can be nearly as wide as a narrow table, but then a wider row of names follows it.
    is_narrower = len(rows) > top + 2 and filled[top] < filled[top + 1]
    if is_narrower and _is_all_names(rows[top + 1]) and not _is_all_names(rows[top + 2]):
        top += 1
    is_headless = not source.options.header or _is_said_to_be_data(source, rows[top:])
    if is_headless:
        top = 0  # A short first row is one with blank cells, and no title.
    if top:
        titles = [next(filter(None, row)) for row in rows[:top]]
        notify(f"{source.name}: skipped the title above the table: {listing(titles)}")
    if source.starts_with_an_edge:
        is_edge = source.starts_with_an_edge(source.name, rows[top:])
        return (None, top) if is_edge else (list(map(normalise, rows[top])), top + 1)
    if not is_headless and _is_header(rows[top], rows[top + 1 :], source.expected_names):
        return list(map(normalise, rows[top])), top + 1
    if source.options.header:
        notify(f"{source.name}: has no header, so its columns are column1, column2 and so on")
    return None, top


def _is_said_to_be_data(source: Source, rows: list[list[str]]) -> bool:
    """Tells whether the first row is data: as `column2` is asked for, or it is a line of text."""
    asked, first = set(map(fold, source.mentioned)), list(map(fold, rows[0]))
    if not {*asked, *_USUAL_HEADINGS}.isdisjoint(first) or _heads_numbers(rows[0], rows[1:]):
        return False
    # Under a header, column2 is the name of a column whose heading is blank.
    made_up = {f"{UNNAMED_COLUMN}{j + 1}" for j, cell in enumerate(first) if cell}
    return bool(asked & made_up) or (source.is_lone_text and source.suffix == ".txt")


def _without_repeated_header(source: Source, header: list[str], grid: Grid) -> np.ndarray:
    """Returns `grid.rows` without the copies of the header that joining files leaves."""
    pairs = [(cells, name) for cells, name in zip(grid.columns, header, strict=False) if name]
    if len(pairs) < 2:
        return grid.rows
    last_cells, last_name = pairs[-1]
    is_alike = pc.equal(pc.utf8_lower(last_cells), last_name.lower())
    copies = [
        row
        for row in pc.indices_nonzero(is_alike).to_pylist()
        if all(fold(cells[row].as_py().strip('\ufeff"')) == fold(name) for cells, name in pairs)
    ]
    for row in copies:
        notify(f"{source.name}: skipped row {grid.row_numbers[row]}, which repeats the header")
    return np.setdiff1d(grid.rows, np.array(copies, int), assume_unique=True)


def _data_rows(source: Source, sheet: Sheet, grid: Grid, raw: Collection[int]) -> np.ndarray:
    """Returns the positions of the rows of data. The columns at `raw` may hold any words."""
    columns, _, rows, row_numbers = grid
    # A rule of dashes under the header, or a row of units that are all "-", holds no data.
    may_have_rule = sheet.is_start and len(rows) > 1
    if may_have_rule and not any(cells[rows[0]].as_py().strip(_DASHES) for cells in columns):
        rows = rows[1:]
    while sheet.is_end and len(rows) > 1 and _ends_with_note(grid._replace(rows=rows), raw):
        notify(f"{source.name}: skipped row {row_numbers[rows[-1]]}, which is a note")
        rows = rows[:-1]
    masked = [_mask_sentences(cells) if j in raw else cells for j, cells in enumerate(columns)]
    grid = grid._replace(columns=masked, rows=rows)
    if source.starts_with_an_edge:
        return rows
    if sheet.is_start and sheet.is_end:
        return without_totals(source, grid)
    if may_have_totals(grid, sheet.is_end):
        raise NeedsWholeFile
    return rows


def _name_columns(
    source: Source, header: list[str] | None, grid: Grid, separator: str | None
) -> Table:
    """Returns the table, with a made-up name for each column that has cells but no heading."""
    columns, filled, rows, row_numbers = grid
    table: dict[str, StringColumn] = {}
    faults = {}
    ids: tuple[str, ...] = ()
    headings = itertools.chain(header or [], itertools.repeat(""))
    for j, (cells, name) in enumerate(zip(columns, headings, strict=False)):
        if not name and not filled[j, rows].any():
            continue
        if header is None:
            name = f"{UNNAMED_COLUMN}{j + 1}"
        elif not name and table:
            name, number = f"{UNNAMED_COLUMN}{j + 1}", row_numbers[rows[np.argmax(filled[j, rows])]]
            faults[name] = (
                f"column {j + 1} has no heading, but row {number} has a value in it; it is called "
                f"{name} until you give it one"
            )
        elif not name:
            name, ids = "index", ("index",)
        if name in table:
            faults[name] = f"more than one column is named {quote(name)}; rename them"
        table[name] = StringColumn(name, cells if len(rows) == len(cells) else cells.take(rows))
    _report_errors(source, list(table.values()), row_numbers[rows])
    return Table(
        source.name,
        list(table.values()),
        row_numbers[rows],
        named=header is not None,
        separator=separator,
        declared_ids=ids,
        faults=faults,
    )


def _is_title(row: Sequence[str], filled: int, widest: int) -> bool:
    is_data = sum(map(_is_value, row)) == filled > 1
    return 2 * filled <= widest and not is_data and not (widest == 2 and not row[0])


def _is_value(cell: str) -> bool:
    return fold(cell) in _VALUE_WORDS or (as_number(cell) is not None and not cell.isalpha())


def _is_all_names(row: Sequence[str]) -> bool:
    return not any(_is_value(cell) or fold(cell) in NO_NUMBER for cell in row if cell)


def _is_header(row: Sequence[str], below: Sequence[Sequence[str]], known: frozenset[str]) -> bool:
    values = [cell for cell in row if _is_value(cell)]
    if not values or (known and known <= set(row)) or _heads_numbers(row, below):
        return True
    # pandas names the columns of an array 0, 1, 2 and so on.
    return len(values) > 2 and values == [str(j) for j in range(len(values))]


def _heads_numbers(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Tells whether the row has a word above a column of numbers."""
    for cell, *cells_below in itertools.zip_longest(row, *below, fillvalue=""):
        is_word = not (fold(cell) in NO_NUMBER or _is_value(cell) or _CODES.fullmatch(cell))
        filled_below = [cell for cell in cells_below if fold(cell) not in NO_NUMBER]
        if is_word and filled_below and all(map(_is_value, filled_below)):
            return True
    return False


def _ends_with_note(grid: Grid, raw: Collection[int]) -> bool:
    """Tells whether the last row is one string that follows an empty row or looks like a caption.

    In a raw column, such as free text, a cell that looks like a caption is data.
    """
    columns, filled, rows, row_numbers = grid
    last, previous = rows[-1], rows[-2]
    cells = {j: columns[j][last].as_py() for j in np.flatnonzero(filled[:, last])}
    texts = [(j, cell) for j, cell in cells.items() if cell not in (*ERRORS, NO_VALUE)]
    if len(texts) != 1 or len(columns) <= 2 or _is_value(texts[0][1]):
        return False
    ((place, text),) = texts
    is_at_left = not filled[:place, rows[0]].any()
    is_caption = place not in raw and (" " in text or re.fullmatch(f"{TOTAL}:?", text))
    return bool((is_at_left and is_caption) or row_numbers[last] > row_numbers[previous] + 1)


def _mask_sentences(cells: pa.Array) -> pa.Array:
    """Hides each cell that is more than a word such as "Total", so that its row stays data."""
    return pc.if_else(matches(cells, f"(?:{TOTAL}:?)?"), cells, "text")


def _report_errors(source: Source, columns: list[StringColumn], row_numbers: np.ndarray) -> None:
    errors = pa.array(ERRORS)
    # One search of all the cells is far quicker than one for each column of a wide table.
    cells = pa.chunked_array([column.cells for column in columns], pa.string())
    if not pc.any(pc.is_in(cells, errors)).as_py():
        return
    found = {c: pc.indices_nonzero(pc.is_in(c.cells, errors)).to_pylist() for c in columns}
    first, (row, *_) = next((column, rows) for column, rows in found.items() if rows)
    notify(
        f"{source.name}: read {counted(sum(map(len, found.values())), 'cell')} with no valid "
        f"value as unknown, such as row {row_numbers[row]}, column {quote(first.name)} "
        f"({first.cells[row].as_py()})"
    )
