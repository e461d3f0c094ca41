"""Excel workbooks."""

import re
import warnings
from typing import Any

import numpy as np
import pyarrow as pa
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.escape import unescape

from mlgcn.data import limits
from mlgcn.data.readers import SAMPLE_ROWS, Sheet, xlsx_gaps
from mlgcn.data.source import Source
from mlgcn.errors import notify, quote
from mlgcn.portable.spelling import ERRORS

# Roughly a cell's size in the XML. Blank cells count as much, since rows are padded with them.
_BYTES_PER_CELL = 16


def read(source: Source) -> Sheet:
    """Reads the visible sheet that has the most rows. Formulas give their saved values."""
    with warnings.catch_warnings():
        # openpyxl warns of styles and extensions that it would lose if it saved the file.
        warnings.filterwarnings("ignore", module="openpyxl")
        book = ExcelReader(source.read_archive(), read_only=True, data_only=True)
        book.read()
        visible = (page for page in book.wb.worksheets if page.sheet_state == "visible")
        sheets = {page.title: found for page in visible if (found := _filled_rows(source, page))}
    if not sheets:
        raise source.error("is empty")
    title = max(sheets, key=lambda title: len(sheets[title]))
    if len(sheets) > 1:
        notify(f"{source.name}: read the longest of its {len(sheets)} sheets, {quote(title)}")

    gaps = xlsx_gaps.find(book, title)
    xlsx_gaps.mark_unsaved(source, sheets[title], gaps.unsaved)
    numbers, rows = np.array(list(sheets[title])), list(sheets[title].values())

    def read_body(header: list[str] | None, start: int) -> tuple[list[pa.Array], np.ndarray]:
        xlsx_gaps.mark_merged(source, sheets[title], numbers[start:], gaps.merged)
        columns = [
            pa.array([row[j] if j < len(row) else "" for row in rows[start:]], pa.string())
            for j in range(max(map(len, rows)))
        ]
        return columns, numbers[start:]

    return Sheet(rows[:SAMPLE_ROWS], read_body)


def _filled_rows(source: Source, page: Any) -> dict[int, list[str]]:
    """Returns the cells of each row that is not empty, by the row's number."""
    page.reset_dimensions()  # Many programs declare the wrong size.
    rows: dict[int, list[str]] = {}
    width = 0
    for number, row in enumerate(page.iter_rows(), start=1):
        if any(cells := list(map(_text, row))):
            rows[number] = cells
            if len(cells) > width or len(rows) % 1000 == 0:
                width = max(width, len(cells))
                limits.check_bytes(source.name, _BYTES_PER_CELL * len(rows) * width)
    return rows


def _text(cell: Any) -> str:
    if cell.value is None:
        return ""
    if type(cell.value) is int and re.fullmatch("0+", cell.number_format):
        return f"{cell.value:0{len(cell.number_format)}d}"  # Excel keeps 007 as 7, shown as 000.
    if not isinstance(cell.value, str):
        return str(cell.value)
    if cell.data_type == "e" and cell.value not in ERRORS:
        return ERRORS[0]
    # Excel escapes control characters as in _x000D_, and some programs escape any character.
    text = unescape(cell.value)
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").strip()
