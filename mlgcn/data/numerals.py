"""Numbers written as text: with a decimal point or comma, and perhaps grouped in thousands."""

import contextlib
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlgcn.data.spelling import MISSING, listing
from mlgcn.data.table import Column, Table, TextColumn
from mlgcn.errors import notify

_MISSING = f"(?i:{'|'.join(MISSING).replace('?', '[?]')})"
_EXPONENT = r"(?:[eE][+-]?\d+)?"
_NUMBER = rf"[+-]?(?:(?:\d+\.?\d*|\.\d+){_EXPONENT}|(?i:inf|infinity))"
_SPACES = "[ '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}]"
_LEADING_GROUP = r"[+-]?[1-9]\d{0,2}"
_GROUPED_BY_SPACES = rf"{_LEADING_GROUP}(?:{_SPACES}\d{{3}})+(?:[.,]\d+)?"
_GROUPED_BY_COMMAS = rf"{_LEADING_GROUP}(?:,\d{{3}})+(?:\.\d+)?"
_GROUPED_BY_POINTS = rf"{_LEADING_GROUP}(?:\.\d{{3}})+(?:,\d+)?"
# A thousand and more in some countries, and a little over one in others.
_AMBIGUOUS = rf"{_LEADING_GROUP}[.,]\d{{3}}"
_DECIMAL_COMMA = rf"[+-]?\d*,\d+{_EXPONENT}"
_DECIMAL_POINT = rf"[+-]?\d*\.\d+{_EXPONENT}"
# Whatever was meant as a number, even if it is not one that can be read: "12%", "($5)", "3 kg".
_UNIT = r"[\p{Sc}%\p{Zs}]*"
_SUFFIX = r"(?:[)-]|\p{Zs}[^\s\d]{1,3})?"
_SIGN = "[+\N{MINUS SIGN}-]?"
_NUMBER_LIKE = rf"[(<>~]?{_SIGN}{_UNIT}-?[.,]?\d(?:[\d.,]|{_SPACES})*{_EXPONENT}{_UNIT}{_SUFFIX}"


def parse_numbers(
    table: Table, columns: Sequence[TextColumn], *, all_numeric: bool
) -> dict[Column, np.ndarray]:
    """Returns the values [n] of the numeric columns, with NaN for missing cells.

    Args:
        table: The file.
        columns: Columns of text. They are read together, because one may show what a comma
            means in another.
        all_numeric: Whether every column must be numeric. If not, those are in which at least
            half of the filled cells look like numbers.

    Raises:
        InputError: If a numeric column has a cell that is no number, or could be two.
    """
    parsed: dict[Column, np.ndarray] = {}
    irregular = []
    for column in columns:
        try:
            parsed[column] = _to_floats(column.cells)
        except pa.ArrowInvalid:
            if all_numeric or _is_mostly_numbers(column.cells):
                irregular.append(column)
    if not irregular:
        return parsed

    numeric = [column for column in columns if column in parsed] + irregular
    grouping = None
    if any(_matches(column.cells, ".*,.*").any() for column in irregular):
        grouping = _thousands_separator(table, numeric)
    grouped = []
    for column in numeric if grouping == "." else irregular:
        cells = pc.replace_substring(column.cells, "\N{MINUS SIGN}", "-")
        ungrouped = _without_thousands_separators(cells, grouping)
        if not ungrouped.equals(cells):
            grouped.append(column.name)
        parsed[column] = _parse_cells(table, column, pc.replace_substring(ungrouped, ",", "."))
    if grouped:
        notify(f"{table.path}: read numbers as grouped in thousands in {listing(grouped)}")
    return parsed


def _thousands_separator(table: Table, columns: Sequence[TextColumn]) -> str | None:
    """Returns the mark that groups thousands, if any, going by the cells that leave no doubt."""

    def proven(pattern: str) -> bool:
        return any((_matches(c.cells, pattern) & ~doubtful[c]).any() for c in columns)

    doubtful = {column: _matches(column.cells, _AMBIGUOUS) for column in columns}
    comma_is_decimal = proven(f"{_DECIMAL_COMMA}|{_GROUPED_BY_POINTS}")
    point_is_decimal = proven(f"{_DECIMAL_POINT}|{_GROUPED_BY_COMMAS}")
    if point_is_decimal and not comma_is_decimal:
        return ","
    if comma_is_decimal and not point_is_decimal and proven(_GROUPED_BY_POINTS):
        return "."
    marks = "[.]" if comma_is_decimal else ","
    if comma_is_decimal and point_is_decimal:
        marks = "[.,]"
    for column in columns:
        if (unclear := _matches(column.cells, rf"{_LEADING_GROUP}{marks}\d{{3}}")).any():
            raise table.cell_error(
                column,
                unclear,
                "may have a decimal mark or a thousands separator; save the file with decimal "
                "points and no thousands separators",
            )
    return None


def _without_thousands_separators(cells: pa.Array, mark: str | None) -> pa.Array:
    styles = {_GROUPED_BY_SPACES: _SPACES}
    if mark:
        styles[_GROUPED_BY_COMMAS if mark == "," else _GROUPED_BY_POINTS] = f"[{mark}]"
    for pattern, separator in styles.items():
        if (grouped := _matches(cells, pattern)).any():
            cells = pc.if_else(grouped, pc.replace_substring_regex(cells, separator, ""), cells)
    return cells


def _parse_cells(table: Table, column: TextColumn, cells: pa.Array) -> np.ndarray:
    with contextlib.suppress(pa.ArrowInvalid):
        return _to_floats(cells)
    if not (valid := _matches(cells, f"{_NUMBER}|{_MISSING}")).all():
        raise table.cell_error(
            column,
            ~valid,
            "is not a plain number, in a column of numbers; correct it or leave it blank "
            "(a column of identifiers is named with id=, --id)",
        )
    return _to_floats(pc.if_else(_matches(cells, _MISSING), "nan", cells))


def _is_mostly_numbers(cells: pa.Array) -> bool:
    numbers = _matches(cells, _NUMBER_LIKE)
    return bool(numbers.all() or 2 * numbers.sum() >= (~_matches(cells, _MISSING)).sum())


def _to_floats(cells: pa.Array) -> np.ndarray:
    return np.from_dlpack(cells.cast(pa.float64()))


def _matches(cells: pa.Array, pattern: str) -> np.ndarray:
    """Returns the mask [n] of the cells that match from start to end."""
    matched = pc.match_substring_regex(cells, f"^(?:{pattern})$")
    return np.from_dlpack(matched.cast(pa.uint8())).astype(bool)
