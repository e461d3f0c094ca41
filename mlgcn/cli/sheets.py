"""Writing tables that are safe to open in a spreadsheet."""

import contextlib
import csv
import io
import itertools
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from mlgcn.errors import InputError, notify
from mlgcn.runtime.files import atomic_write
from mlgcn.runtime.outputs import Output
from mlgcn.runtime.spreadsheets import printable, spreadsheet_text

Value = str | int | np.floating

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_SHEET_NAME = "mlgcn"
_XLSX_ROWS, _XLSX_COLUMNS = 2**20, 2**14


def sheet_output(name: str, is_header: Callable[[list[str]], bool]) -> Output:
    """Returns the kind of output that is a table with such a header."""
    return Output(name, (*_DELIMITERS, ".xlsx"), lambda path: is_header(_read_header(path)))


def write_sheet(
    path: Path, header: Sequence[str], rows: Iterable[Sequence[Value]], private: bool = False
) -> None:
    """Writes the format that the suffix names, by `atomic_write`."""
    table = itertools.chain([header], rows)
    with atomic_write(path, private) as file:
        if delimiter := _DELIMITERS.get(path.suffix.lower()):
            _write_delimited(file, table, delimiter)
        else:
            _write_xlsx(file, table)


def _read_header(path: Path) -> list[str]:
    """Returns the first row, or nothing for a workbook to which somebody has added a sheet."""
    if delimiter := _DELIMITERS.get(path.suffix.lower()):
        with path.open(encoding="utf-8", newline="") as file:
            return next(csv.reader(file, delimiter=delimiter))
    import openpyxl

    with contextlib.closing(openpyxl.load_workbook(path, read_only=True)) as book:
        return list(next(book.active.values)) if book.sheetnames == [_SHEET_NAME] else []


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
            "text that a spreadsheet would run as a formula got an apostrophe, which an .xlsx file "
            "does not need, and any control characters are spelled out"
        )


def _write_xlsx(file: BinaryIO, table: Iterable[Sequence[Value]]) -> None:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet(_SHEET_NAME)

    def cell(value: Value) -> object:
        if not isinstance(value, str):
            # Through text, so that a float32 does not show nine digits that it never had.
            return float(str(value))
        text = WriteOnlyCell(sheet, printable(value))
        text.data_type = "s"
        return text

    try:
        for number, row in enumerate(table, 1):
            if number > _XLSX_ROWS or len(row) > _XLSX_COLUMNS:
                raise InputError("the table is too large for .xlsx; write a .csv file instead")
            sheet.append([cell(value) for value in row])
        sheet.close()
    except (InputError, OSError):
        # Left open, its temporary file would fail again when it is collected, with a traceback.
        with contextlib.suppress(Exception):
            sheet.close()
        raise
    book.save(content := io.BytesIO())
    file.write(content.getbuffer())
