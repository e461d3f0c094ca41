"""Writing tables, a few rows at a time. Those that a spreadsheet opens are safe to open in one."""

import contextlib
import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from mlgcn.errors import InputError, notify
from mlgcn.runtime.files import atomic_write
from mlgcn.runtime.outputs import Output
from mlgcn.runtime.spreadsheets import printable, spreadsheet_text

Value = str | int | np.floating | list[str]
# Adds rows to a table that is being written.
Write = Callable[[Iterable[Sequence[Value]]], None]

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_SHEET_NAME = "mlgcn"
_XLSX_ROWS, _XLSX_COLUMNS = 2**20, 2**14


def sheet_output(name: str, is_header: Callable[[list[str]], bool]) -> Output:
    """Returns the kind of output that is a table with such a header."""
    suffixes = (*_DELIMITERS, ".xlsx", ".jsonl", ".parquet")
    return Output(name, suffixes, lambda path: is_header(_read_header(path)))


def write_sheet(
    path: Path, header: Sequence[str], rows: Iterable[Sequence[Value]], private: bool = False
) -> None:
    """Writes a whole table."""
    with open_sheet(path, header, private) as write:
        write(rows)


@contextlib.contextmanager
def open_sheet(
    path: Path, header: Sequence[str], private: bool = False, list_delimiter: str = ";"
) -> Iterator[Write]:
    """Opens a table in the format that the suffix names, by `atomic_write`.

    Where the format has no lists, their items are joined by the `list_delimiter`.
    """
    with atomic_write(path, private) as file:
        match path.suffix.lower():
            case ".jsonl":
                writer = _json_lines(file, header)
            case ".parquet":
                writer = _parquet(file, header)
            case ".xlsx":
                writer = _xlsx(file, header, list_delimiter)
            case suffix:
                writer = _delimited(file, header, _DELIMITERS[suffix], list_delimiter)
        with writer as write:
            yield write


def _read_header(path: Path) -> list[str]:
    """Returns the first row, or nothing for a workbook to which somebody has added a sheet."""
    if (suffix := path.suffix.lower()) == ".xlsx":
        import openpyxl

        with contextlib.closing(openpyxl.load_workbook(path, read_only=True)) as book:
            return list(next(book.active.values)) if book.sheetnames == [_SHEET_NAME] else []
    if suffix == ".parquet":
        import pyarrow.parquet

        return pyarrow.parquet.read_schema(path).names
    with path.open(encoding="utf-8", newline="") as file:
        if suffix == ".jsonl":
            return list(json.loads(next(file)))
        return next(csv.reader(file, delimiter=_DELIMITERS[suffix]))


@contextlib.contextmanager
def _delimited(
    file: BinaryIO, header: Sequence[str], delimiter: str, list_delimiter: str
) -> Iterator[Write]:
    is_guarded = False

    def write(rows: Iterable[Sequence[Value]]) -> None:
        nonlocal is_guarded
        writer = csv.writer(text := io.StringIO(), delimiter=delimiter)
        for row in rows:
            plain = [list_delimiter.join(cell) if isinstance(cell, list) else cell for cell in row]
            cells = [spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in plain]
            is_guarded |= cells != plain
            writer.writerow(cells)
        file.write(text.getvalue().encode())

    write([header])
    yield write
    if is_guarded:
        notify(
            "text that a spreadsheet would run as a formula got an apostrophe, which an .xlsx file "
            "does not need, and any control characters are spelled out"
        )


@contextlib.contextmanager
def _json_lines(file: BinaryIO, header: Sequence[str]) -> Iterator[Write]:
    encode = json.JSONEncoder(ensure_ascii=False, default=_shortest).encode
    yield lambda rows: file.writelines(
        f"{encode(dict(zip(header, row, strict=True)))}\n".encode() for row in rows
    )


@contextlib.contextmanager
def _parquet(file: BinaryIO, header: Sequence[str]) -> Iterator[Write]:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    writer: Any = None
    with contextlib.ExitStack() as stack:

        def write(rows: Iterable[Sequence[Value]]) -> None:
            nonlocal writer
            if columns := list(zip(*rows, strict=True)):
                # The lists of a batch may all be empty, which would leave their type open.
                types = (pa.list_(pa.string()) if isinstance(c[0], list) else None for c in columns)
                table = pa.table(list(map(pa.array, columns, types)), list(header))
                writer = writer or stack.enter_context(ParquetWriter(file, table.schema))
                writer.write_table(table)

        yield write
        if writer is None:
            ParquetWriter(file, pa.schema((name, pa.string()) for name in header)).close()


@contextlib.contextmanager
def _xlsx(file: BinaryIO, header: Sequence[str], list_delimiter: str) -> Iterator[Write]:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    book = openpyxl.Workbook(write_only=True)
    sheet, written = book.create_sheet(_SHEET_NAME), 0

    def cell(value: Value) -> object:
        value = list_delimiter.join(value) if isinstance(value, list) else value
        if not isinstance(value, str):
            return _shortest(value)
        text = WriteOnlyCell(sheet, printable(value))
        text.data_type = "s"
        return text

    def write(rows: Iterable[Sequence[Value]]) -> None:
        nonlocal written
        for row in rows:
            if (written := written + 1) > _XLSX_ROWS or len(row) > _XLSX_COLUMNS:
                raise InputError("the table is too large for .xlsx; write a .csv file instead")
            sheet.append([cell(value) for value in row])

    try:
        write([header])
        yield write
        sheet.close()
    except (InputError, OSError):
        # Left open, its temporary file would fail again when it is collected, with a traceback.
        with contextlib.suppress(Exception):
            sheet.close()
        raise
    book.save(content := io.BytesIO())
    file.write(content.getbuffer())


def _shortest(number: object) -> float:
    """Converts through text, so that a float32 does not show nine digits that it never had."""
    return float(str(number))
