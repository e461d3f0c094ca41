"""Writing tables that are safe to open in a spreadsheet."""

import csv
import io
import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from mlgcn.errors import InputError, notify
from mlgcn.runtime.files import atomic_write
from mlgcn.runtime.spreadsheets import spreadsheet_text

SUFFIXES = (".csv", ".tsv", ".xlsx")
Value = str | int | np.floating

_XLSX_ROWS, _XLSX_COLUMNS = 2**20, 2**14


def write_sheet(path: Path, header: Sequence[str], rows: Iterable[Sequence[Value]]) -> None:
    """Writes the format that the suffix names. The file appears whole or not at all."""
    table = itertools.chain([header], rows)
    with atomic_write(path) as file:
        if path.suffix.lower() == ".xlsx":
            _write_xlsx(file, table)
        else:
            _write_delimited(file, table, "\t" if path.suffix.lower() == ".tsv" else ",")


def _write_delimited(file: BinaryIO, table: Iterable[Sequence[Value]], delimiter: str) -> None:
    text = io.TextIOWrapper(file, "utf-8", newline="")
    writer, guarded = csv.writer(text, delimiter=delimiter), False
    for row in table:
        cells = [spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in row]
        guarded |= cells != list(row)
        writer.writerow(cells)
    text.detach()
    if guarded:
        notify(
            "text that a spreadsheet would run as a formula got a leading apostrophe; "
            "an .xlsx file keeps it exactly"
        )


def _write_xlsx(file: BinaryIO, table: Iterable[Sequence[Value]]) -> None:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.utils.exceptions import IllegalCharacterError

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("mlgcn")

    def cell(value: Value) -> object:
        if not isinstance(value, str):
            # Through text, so that a float32 does not show nine digits that it never had.
            return float(str(value))
        text = WriteOnlyCell(sheet, value)
        text.data_type = "s"
        return text

    try:
        for number, row in enumerate(table, 1):
            if number > _XLSX_ROWS or len(row) > _XLSX_COLUMNS:
                raise InputError("the table is too large for .xlsx; write a .csv file instead")
            sheet.append([cell(value) for value in row])
    except IllegalCharacterError as error:
        raise InputError(
            "an id or tag holds a control character, which .xlsx cannot store; "
            "write a .csv file instead"
        ) from error
    finally:
        book.save(file)
