"""The layout of a sheet that a person made: titles, the header, empty rows, totals and notes."""

import itertools
import re
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlgcn.data.inference.cells import matches
from mlgcn.data.inference.identifiers import UNNAMED_COLUMN, UNNAMED_INDEX
from mlgcn.data.inference.totals import TOTAL, without_totals
from mlgcn.data.source import Source
from mlgcn.data.spelling import DASHES, ERRORS, NO_NUMBER, NO_VALUE, as_number, fold, tidy
from mlgcn.data.table import Table, TextColumn
from mlgcn.errors import counted, listing, notify, quote

# How many rows that are not empty are enough to see the layout.
SAMPLE_ROWS = 50

_VALUE_WORDS = ("yes", "no", "true", "false")


def find_header(source: Source, rows: Sequence[Sequence[str]]) -> tuple[list[str] | None, int]:
    """Returns the header, if there is one, and the position of the first row of data.

    Args:
        source: The file.
        rows: Its first rows, none of them empty, with no space around their cells.
    """
    if not rows:
        raise source.error("is empty")
    filled = [sum(map(bool, row)) for row in rows]
    top = next(i for i, row in enumerate(rows) if not _is_title(row, filled[i], max(filled)))
    # A title can be nearly as wide as a narrow table. It shows by the wider row of names below it.
    is_narrower = len(rows) > top + 2 and filled[top] < filled[top + 1]
    if is_narrower and _is_all_names(rows[top + 1]) and not _is_all_names(rows[top + 2]):
        top += 1
    if top:
        titles = [next(filter(None, row)) for row in rows[:top]]
        notify(f"{source.name}: skipped the title above the table: {listing(titles)}")
    if _is_header(rows[top], rows[top + 1 :], source.expected_names):
        return list(map(tidy, rows[top])), top + 1
    notify(f"{source.name}: has no header, so its columns are called column1, column2 and so on")
    return None, top


def to_table(
    source: Source, header: list[str] | None, columns: list[pa.Array], row_numbers: np.ndarray
) -> Table:
    """Returns the table of the cells below the header, without empty rows, totals or notes.

    Args:
        source: The file.
        header: The headings, if any.
        columns: Strings [n] each, with no space around them.
        row_numbers: [n], where each row is in the file.
    """
    filled = np.array([np.from_dlpack(pc.binary_length(cells)) > 0 for cells in columns])
    rows = np.flatnonzero(filled.any(axis=0))
    # A rule of dashes under the header, or a row of units that are all "-", holds no data.
    if len(rows) > 1 and all(
        not cells[rows[0]].as_py().strip("".join(DASHES)) for cells in columns
    ):
        rows = rows[1:]
    prose = {j for j, name in enumerate(header or []) if source.is_text(name)}
    while len(rows) > 1 and _ends_with_note(columns, filled, rows, row_numbers, prose):
        notify(f"{source.name}: skipped row {row_numbers[rows[-1]]}, which is a note")
        rows = rows[:-1]
    muted = [_without_prose(cells) if j in prose else cells for j, cells in enumerate(columns)]
    rows = without_totals(source, muted, filled, rows, row_numbers)

    table: dict[str, TextColumn] = {}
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
            name, ids = UNNAMED_INDEX, (UNNAMED_INDEX,)
        if name in table:
            faults[name] = f"more than one column is named {quote(name)}; rename them"
        table[name] = TextColumn(name, cells if len(rows) == len(cells) else cells.take(rows))
    _report_errors(source, list(table.values()), row_numbers[rows])
    return Table(
        source.name,
        list(table.values()),
        row_numbers[rows],
        named=header is not None,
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
    if not values or (known and known <= set(row)):
        return True
    for cell, *cells_below in itertools.zip_longest(row, *below, fillvalue=""):
        is_word = fold(cell) not in NO_NUMBER and not _is_value(cell)
        filled_below = [cell for cell in cells_below if fold(cell) not in NO_NUMBER]
        if is_word and filled_below and all(map(_is_value, filled_below)):
            return True
    # pandas heads the columns of an array 0, 1, 2.
    return len(values) > 2 and values == [str(j) for j in range(len(values))]


def _ends_with_note(
    columns: list[pa.Array],
    filled: np.ndarray,
    rows: np.ndarray,
    row_numbers: np.ndarray,
    prose: Collection[int],
) -> bool:
    """Returns whether the last row holds one piece of text, and is set apart or reads as a caption.

    In the columns of `prose`, that is how data reads.
    """
    last, previous = rows[-1], rows[-2]
    cells = {j: columns[j][last].as_py() for j in np.flatnonzero(filled[:, last])}
    texts = [(j, cell) for j, cell in cells.items() if cell not in (*ERRORS, NO_VALUE)]
    if len(texts) != 1 or len(columns) <= 2 or _is_value(texts[0][1]):
        return False
    ((place, text),) = texts
    is_at_left = not filled[:place, rows[0]].any()
    is_caption = place not in prose and (" " in text or re.fullmatch(f"{TOTAL}:?", text))
    return bool((is_at_left and is_caption) or row_numbers[last] > row_numbers[previous] + 1)


def _without_prose(cells: pa.Array) -> pa.Array:
    """Keeps a text that only mentions a total from naming its row as one."""
    return pc.if_else(matches(cells, f"(?:{TOTAL}:?)?"), cells, "text")


def _report_errors(source: Source, columns: list[TextColumn], row_numbers: np.ndarray) -> None:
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
