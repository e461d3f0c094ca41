"""Cutting a table of any size into parts that each fit a page."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from .elements import Entry, Table
from .latex_text import printed_lines
from .names import file_stem

HEADER_WIDTH = 16
# In characters and lines of 8-point type: 170 by 200 mm, which leaves room for a long caption.
_PAGE_WIDTH = 124
_PAGE_HEIGHT = 58
_COLUMN_GAP = 2

T = TypeVar("T")


@dataclass(frozen=True)
class TablePage:
    """One page of a `table`: `bands` of its columns, one under another, that repeat the first."""

    table: Table
    stem: str
    caption: str
    bands: Sequence[Table]


def table_pages(table: Table) -> list[TablePage]:
    """Returns the parts of a table; most tables have one part, of one band."""
    bands = [piece for band in _column_bands(table) for piece in _row_bands(band)]
    heights = [_frame_height(band) + sum(_row_heights(band)) for band in bands]
    parts = even_runs(bands, heights, _PAGE_HEIGHT)
    return [
        TablePage(
            table,
            file_stem(table.stem, page=page),
            table.caption + part_note(page, len(parts)),
            part,
        )
        for page, part in enumerate(parts)
    ]


def part_note(page: int, pages: int) -> str:
    """Returns what a caption ends with."""
    return f" Part {page + 1} of {pages}." if pages > 1 else ""


def even_runs(items: Sequence[T], sizes: Sequence[float], room: float) -> list[list[T]]:
    """Cuts items into the fewest runs that fit the `room`, and makes the largest run small.

    An item that is larger than the room has a run to itself.
    """

    def runs_within(limit: float) -> list[list[T]]:
        runs: list[list[T]] = []
        used = math.inf
        for item, size in zip(items, sizes, strict=True):
            if used + size > limit:
                runs.append([])
                used = 0
            runs[-1].append(item)
            used += size
        return runs

    fewest = len(runs_within(room))
    tighter = (runs_within(room * (step / 40)) for step in range(20, 41))
    return next(runs for runs in tighter if len(runs) == fewest)


def _column_bands(table: Table) -> Iterator[Table]:
    names, *widths = (_column_width(table, column) for column in range(len(table.header)))
    for run in even_runs(range(1, len(table.header)), widths, _PAGE_WIDTH - names):
        yield replace(
            table,
            header=[table.header[column] for column in (0, *run)],
            rows=[[row[column] for column in (0, *run)] for row in table.rows],
        )


def _row_bands(band: Table) -> Iterator[Table]:
    runs = even_runs(band.rows, _row_heights(band), _PAGE_HEIGHT - _frame_height(band))
    for rows in runs:
        yield replace(band, rows=rows, has_footer=band.has_footer and rows is runs[-1])


def _column_width(table: Table, column: int) -> int:
    lines = [line for row in table.rows for line in _lines(table, row[column])]
    return max(map(len, [*printed_lines(table.header[column], HEADER_WIDTH), *lines])) + _COLUMN_GAP


def _row_heights(table: Table) -> list[int]:
    return [max(len(_lines(table, cell)) for cell in row) for row in table.rows]


def _frame_height(table: Table) -> int:
    """Returns the lines that the header and the rules take."""
    return max(len(printed_lines(title, HEADER_WIDTH)) for title in table.header) + 2


def _lines(table: Table, cell: Entry) -> tuple[str, ...]:
    return printed_lines(cell.text, table.cell_width)
