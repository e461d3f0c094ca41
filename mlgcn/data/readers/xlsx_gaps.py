"""Cells of a sheet that read as blank but are not: merged ones, and formulas never calculated."""

import io
import re
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries

from mlgcn.data.source import Source
from mlgcn.errors import listing, notify
from mlgcn.portable.spelling import NO_VALUE

_FORMULA_OR_MERGE = re.compile(rb"[<:](f[\s/>]|mergeCell\s)")


class Gaps(NamedTuple):
    """The ranges that are `merged`, such as C2:C4, and the formulas whose values are `unsaved`."""

    merged: list[str]
    unsaved: list[str]


def find(book: ExcelReader, title: str) -> Gaps:
    """Searches a sheet's XML, because openpyxl reports neither gap while it streams values."""
    gaps = Gaps([], [])
    paths = {sheet.name: relation.target for sheet, relation in book.parser.find_sheets()}
    xml = book.archive.read(paths[title])
    if not _FORMULA_OR_MERGE.search(xml):
        return gaps
    # Libraries that cannot calculate save no value, or save 0 and set this flag. It is read from
    # the XML, because openpyxl reports it as set when the file does not mention it.
    is_stale = b'fullCalcOnLoad="1"' in book.archive.read(book.parser.workbook_part_name)
    placeholders = ("", "0") if is_stale else ("",)
    for _, element in ElementTree.iterparse(io.BytesIO(xml)):
        tag = element.tag.rpartition("}")[2]
        if tag == "mergeCell":
            gaps.merged.append(element.attrib["ref"])
        elif tag == "c" and element.find("{*}f") is not None and "r" in element.attrib:
            value = element.findtext("{*}v")
            is_text = element.get("t") == "inlineStr" or (element.get("t") == "str" and value == "")
            if not is_text and (value or "") in placeholders:
                gaps.unsaved.append(element.attrib["r"])
        elif tag == "row":
            element.clear()
    return gaps


def mark_unsaved(source: Source, rows: dict[int, list[str]], cells: list[str]) -> None:
    """Marks these formula `cells` as having no value. `rows` is keyed by row number."""
    for number, column in map(coordinate_to_tuple, cells):
        if number in rows:
            _mark(rows[number], column - 1)
    if cells:
        notify(
            f"{source.name}: no value is saved for the formulas in {listing(cells)}, so they are "
            "unknown; open the workbook in a spreadsheet and save it again"
        )


def mark_merged(
    source: Source, rows: dict[int, list[str]], data_rows: np.ndarray, ranges: list[str]
) -> None:
    """Marks the cells that a merged cell covers as having no value, in the rows of data."""
    width = max(map(len, rows.values()))
    marked = set()
    for name in ranges:
        left, top, right, bottom = range_boundaries(name)
        if not any(rows.get(top, [])[left - 1 : left]):
            continue
        first, last = np.searchsorted(data_rows, [top, bottom + 1])
        for number in data_rows[first:last].tolist():
            row = rows[number]
            is_note = number == top and sum(map(bool, row)) == 1
            for j in range(left - 1, min(right, width)):
                if not is_note and not any(row[j : j + 1]):
                    _mark(row, j)
                    marked.add(name)
    if marked:
        notify(
            f"{source.name}: only the first of the merged cells {listing(sorted(marked))} has "
            "their value, and the rest are unknown; unmerge them and fill in each"
        )


def _mark(row: list[str], j: int) -> None:
    row.extend([""] * (j + 1 - len(row)))
    row[j] = NO_VALUE
