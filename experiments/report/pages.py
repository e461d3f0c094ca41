"""Splitting a large table into parts that each fit a page."""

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
    """One page of a table. Each band has the first column and some others, and they are stacked."""

    stem: str
    caption: str
    bands: Sequence[Table]


def table_pages(table: Table) -> list[TablePage]:
    """Splits a table into pages. Most tables make one page with one band."""
    bands = [piece for band in _column_bands(table) for piece in _row_bands(band)]
    heights = [_frame_height(band) + sum(_row_heights(band)) for band in bands]
    parts = even_chunks(bands, _PAGE_HEIGHT, heights)
    return [
        TablePage(
            file_stem(table.stem, page=page), table.caption + part_note(page, len(parts)), part
        )
        for page, part in enumerate(parts)
    ]


def part_note(page: int, pages: int) -> str:
    """Returns an ending such as " Part 2 of 3." for a caption, or nothing for a single page."""
    return f" Part {page + 1} of {pages}." if pages > 1 else ""


def even_chunks(
    items: Sequence[T], capacity: float, sizes: Sequence[float] | None = None
) -> list[list[T]]:
    """Splits items, in order, into the fewest chunks that fit the `capacity`, and evens them out.

    By default each item has size 1. An item larger than the capacity gets a chunk to itself.
    """

    def chunks_within(limit: float) -> list[list[T]]:
        chunks: list[list[T]] = []
        used = math.inf
        for item, size in zip(items, sizes or [1] * len(items), strict=True):
            if used + size > limit:
                chunks.append([])
                used = 0
            chunks[-1].append(item)
            used += size
        return chunks

    fewest = len(chunks_within(capacity))
    tighter = (chunks_within(capacity * (step / 40)) for step in range(20, 41))
    return next(chunks for chunks in tighter if len(chunks) == fewest)


def _column_bands(table: Table) -> Iterator[Table]:
    names, *widths = (_column_width(table, column) for column in range(len(table.header)))
    for chunk in even_chunks(range(1, len(table.header)), _PAGE_WIDTH - names, widths):
        yield replace(
            table,
            header=[table.header[column] for column in (0, *chunk)],
            rows=[[row[column] for column in (0, *chunk)] for row in table.rows],
        )


def _row_bands(band: Table) -> Iterator[Table]:
    chunks = even_chunks(band.rows, _PAGE_HEIGHT - _frame_height(band), _row_heights(band))
    for rows in chunks:
        yield replace(band, rows=rows, has_footer=band.has_footer and rows is chunks[-1])


def _column_width(table: Table, column: int) -> int:
    lines = [line for row in table.rows for line in _lines(table, row[column])]
    return max(map(len, [*printed_lines(table.header[column], HEADER_WIDTH), *lines])) + _COLUMN_GAP


def _row_heights(table: Table) -> list[int]:
    return [max(len(_lines(table, cell)) for cell in row) for row in table.rows]


def _frame_height(table: Table) -> int:
    """Returns the height of the header and the horizontal rules, in lines."""
    return max(len(printed_lines(title, HEADER_WIDTH)) for title in table.header) + 2


def _lines(table: Table, cell: Entry) -> tuple[str, ...]:
    return printed_lines(cell.text, table.cell_width)
