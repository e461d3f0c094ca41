"""Numbers written as text: with a decimal point or comma, and perhaps grouped in thousands."""

import contextlib
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlgcn.data.inference.decimal_marks import Marks, find_marks
from mlgcn.data.inference.units import is_mostly_numbers, lack_unit, split_units, usual_unit
from mlgcn.data.options import spelled
from mlgcn.data.patterns import MISSING, NUMBER, matches, without_thousands_separators
from mlgcn.data.schema import Schema
from mlgcn.data.table import Column, NumberColumn, StringColumn, Table
from mlgcn.errors import listing, notify, quote
from mlgcn.portable.spelling import DASHES


def parse_numbers(
    table: Table,
    columns: Sequence[StringColumn],
    units: Mapping[Column, str],
    trained: Schema | None,
) -> tuple[dict[Column, Column], Marks]:
    """Returns each numeric column as a `NumberColumn`, and the file's marks.

    Args:
        table: The file.
        columns: Columns of text. They are read together, because one may show what a comma
            means in another.
        units: The unit, or "", of each column that must be numeric. Any other column is numeric
            if at least half of its filled cells look like numbers.
        trained: The schema of the training file, if these are new rows.

    Raises:
        InputError: If a numeric column has a cell that is not a number, or is ambiguous.
    """
    bare = {column: _without_unit(table, column, units.get(column, "")) for column in columns}
    parsed: dict[StringColumn, np.ndarray] = {}
    irregular = []
    for original, column in bare.items():
        try:
            parsed[column] = _to_floats(column.cells)
        except pa.ArrowInvalid:
            if original in units or is_mostly_numbers(column.cells):
                irregular.append(column)

    numeric = [*parsed, *irregular]
    has_commas = any(matches(column.cells, ".*,.*").any() for column in irregular)
    marks = find_marks(table, numeric, has_commas, trained.decimal_mark if trained else None)
    if dashed := [c.name for c in irregular if matches(c.cells, "|".join(DASHES)).any()]:
        notify(f"{table.path}: read a dash as a missing number in {listing(dashed)}")
    grouped = []
    for column in numeric if marks.thousands == "." else irregular:
        cells = pc.replace_substring(column.cells, "\N{MINUS SIGN}", "-")
        ungrouped = without_thousands_separators(cells, marks.thousands)
        if not ungrouped.equals(cells):
            grouped.append(column.name)
        plain = pc.replace_substring(ungrouped, ",", ".")
        parsed[column] = _parse_cells(table, column, plain, are_new_rows=trained is not None)
    if grouped:
        notify(f"{table.path}: read numbers as grouped in thousands in {listing(grouped)}")
    found = [column for column in columns if bare[column] in parsed]
    return {c: NumberColumn(c.name, parsed[bare[c]]) for c in found}, marks


def _without_unit(table: Table, column: StringColumn, unit: str) -> StringColumn:
    if not unit:
        return column
    wrong = lack_unit(column.cells, unit)
    table.check_cells(
        column, wrong, f"is not a number in the column's unit, {quote(unit)}; convert it"
    )
    return StringColumn(column.name, split_units(column.cells)[0])


def _parse_cells(
    table: Table, column: StringColumn, cells: pa.Array, are_new_rows: bool
) -> np.ndarray:
    with contextlib.suppress(pa.ArrowInvalid):
        return _to_floats(cells)
    if (wrong := ~matches(cells, f"{NUMBER}|{MISSING}")).any():
        advice = "correct it or leave it blank" if are_new_rows else _advice(column)
        table.check_cells(column, wrong, f"is not a plain number, in a column of numbers; {advice}")
    return _to_floats(pc.if_else(matches(cells, MISSING), "nan", cells))


def _advice(column: StringColumn) -> str:
    unit = usual_unit(column.cells)
    if unit and not lack_unit(column.cells, unit).any():
        return (
            f"drop its unit with --kinds={quote(f'{column.name}:number')} (in Python, kinds=), "
            f"read it as codes with --kinds={quote(f'{column.name}:category')}, or leave the "
            f"column out with {spelled('ignore')}"
        )
    return (
        f"correct it or leave it blank, or leave the column out with {spelled('ignore')}; if it "
        f"holds codes or lists, say so with {spelled('id')} or {spelled('kinds')}"
    )


def _to_floats(cells: pa.Array) -> np.ndarray:
    return cells.cast(pa.float64()).to_numpy()
