"""Stray quotes in delimited text, which would turn the rows after them into one cell."""

import csv
import functools
import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlgcn.data import limits
from mlgcn.data.source import Source
from mlgcn.errors import notify

LONG_CELL = (
    f"has a cell over the limit of {limits.MAX_CELL_BYTES // 10**6} MB; shorten it, or close a "
    "quote that was left open"
)

# A cell between tabs that opens a quote, and does not close it at its own end.
_STRAY_QUOTE = re.compile(rb'(?<![^\t\r\n]) *"(?!(?:[^"\t\r\n]++|"")*+" *(?![^\t\r\n]))')
_CODE = re.compile(r"[\w-]*\d[\w-]*")


def csv_rows(content: bytes, separator: str, **dialect: Any) -> Iterator[list[str]]:
    """Yields each row's cells, as the `csv` module reads them."""
    lines = io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")
    return csv.reader(lines, delimiter=separator, **dialect)


def is_unquoted_tsv(blocks: Callable[[], Iterable[bytes]]) -> bool:
    """Tells whether a quote is stray, in a file whose lines below any title have as many tabs.

    Each call of `blocks` goes through the file, in blocks of whole lines.
    """
    if not (any(b"\t" in block for block in blocks()) and any(map(_STRAY_QUOTE.search, blocks()))):
        return False
    lines = (line for block in blocks() for line in block.splitlines())
    counts = (line.count(b"\t") for line in lines if line.strip())
    return len(set(itertools.dropwhile(lambda count: not count, counts))) == 1


def as_text(content: bytes, separator: str) -> bytes:
    """Escapes every quote, for a file whose writer gave quotes no meaning."""
    inside = rb"[^%b\r\n]" % separator.encode()
    cell = rb'(?<!%b)(?=%b*")%b+' % (inside, inside, inside)
    return re.sub(cell, lambda found: b'"%b"' % found[0].replace(b'"', b'""'), content)


def check_multiline_cells(
    source: Source,
    content: bytes,
    separator: str,
    columns: list[pa.ChunkedArray],
    row_numbers: np.ndarray,
) -> None:
    """Refuses a cell whose lines are rows, and gives a notice of one whose lines may be."""
    check_all = functools.cache(lambda: check_strictly(source, content, separator))
    values = functools.cache(lambda j: set(columns[j].unique().to_pylist()) - {""})

    def belongs(cell: str, j: int, row: int) -> bool:
        """Tells whether column j lacks this identifier, or else has this value already."""
        if len(values(j)) == len(row_numbers) and _CODE.fullmatch(cell):
            return cell not in values(j) and abs(len(cell) - len(columns[j][row].as_py())) <= 1
        return cell in values(j)

    doubtful = []
    for j, cells in enumerate(columns):
        for row in np.flatnonzero(pc.match_substring(cells, "\n").to_numpy()).tolist():
            lines = [line.split(separator) for line in re.findall(r"[^\r\n]+", cells[row].as_py())]
            # Were they rows, all lines but the first would start with the cells before this one,
            # and all but the last would end with those after it.
            starts, ends = lines[1:], lines[:-1]
            if any(len(line) >= len(columns) for line in starts):
                check_all()
            if any(len(s) <= j for s in starts) or any(len(e) < len(columns) - j for e in ends):
                continue
            # Prose has a space after its commas.
            tight = [line for line in starts if len(line) > 1 and not line[1].startswith(" ")]
            end, outer = (0, tight) if j else (-1, ends)
            if len(columns) > 1 and 2 * sum(belongs(o[end], end, row) for o in outer) > len(ends):
                raise source.error(
                    f"a quote in row {row_numbers[row]} joins {len(lines):,} lines that look like "
                    'rows; if it is only text, write it twice, as "", and put quotes around its '
                    "cell, or else save the file as JSON Lines"
                )
            if len(columns) == 1 or 2 * len(tight) > len(starts):
                doubtful.append(row_numbers[row])
    if doubtful:
        notify(f"{source.name}: read the lines between quotes as one cell, as in row {doubtful[0]}")


def check_strictly(source: Source, content: bytes, separator: str) -> None:
    """Refuses a cell that is too long, or whose quote does not close at its end."""
    rows_read = 0
    try:
        for _ in csv_rows(content, separator, strict=True):
            rows_read += 1
    except csv.Error as error:
        problem = LONG_CELL if "limit" in str(error) else "opens a quote that is not closed"
        raise source.error(f"row {rows_read + 1} {problem}") from None
