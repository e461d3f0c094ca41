"""Numbers written as text: with a decimal point or comma, and perhaps grouped in thousands."""

import contextlib
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlgcn.data.spelling import DASHES, NO_NUMBER, listing
from mlgcn.data.table import Column, Table, TextColumn
from mlgcn.errors import notify

_MISSING = f"(?i:{'|'.join(NO_NUMBER).replace('?', '[?]')})"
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
# With no space before it, only a known unit or a fraction tells "5kg" from "1st", "2B" and "4K".
_KNOWN_UNITS = (
    r"[gmlhL]|(?i:[kmµ]g|[kcmnµ]m|[mcd]l|lbs?|oz|ft|in|mi|yd|ms|secs?|mins?|hrs?|days?|yrs?|mph"
    r"|km/h|m/s|[kmg]?hz|[kmgt]b|kwh?|k?cal|px|°[cf]?|[ck]?m[²³])"
)
_WITH_UNIT = (
    rf"{_SIGN}(?:\d[\d.,]*(?:{_KNOWN_UNITS})|\d*[.,]\d+\pL{{1,3}}"
    r"|\d*[1-9]s)"  # Seconds, but not "1990s".
)


def parse_numbers(
    table: Table, columns: Sequence[TextColumn], *, all_numeric: bool, trained_mark: str | None
) -> tuple[dict[Column, np.ndarray], str | None]:
    """Returns the values [n] of the numeric columns, NaN where missing, and their decimal mark.

    Args:
        table: The file.
        columns: Columns of text. They are read together, because one may show what a comma
            means in another.
        all_numeric: Whether every column must be numeric. If not, those are in which at least
            half of the filled cells look like numbers.
        trained_mark: The decimal mark of the training file, if these are new rows.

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

    numeric = [column for column in columns if column in parsed] + irregular
    mark: str | None
    if trained_mark == "," or any(_matches(c.cells, ".*,.*").any() for c in irregular):
        mark, grouping = _marks(table, numeric, trained_mark)
    else:
        mark, grouping = _point_if_any(table, numeric, trained_mark), None
    if dashed := [c.name for c in irregular if _matches(c.cells, "|".join(DASHES)).any()]:
        notify(f"{table.path}: read a dash as a missing number in {listing(dashed)}")
    grouped = []
    for column in numeric if grouping == "." else irregular:
        cells = pc.replace_substring(column.cells, "\N{MINUS SIGN}", "-")
        ungrouped = _without_thousands_separators(cells, grouping)
        if not ungrouped.equals(cells):
            grouped.append(column.name)
        parsed[column] = _parse_cells(table, column, pc.replace_substring(ungrouped, ",", "."))
    if grouped:
        notify(f"{table.path}: read numbers as grouped in thousands in {listing(grouped)}")
    return parsed, mark


def _point_if_any(
    table: Table, columns: Sequence[TextColumn], trained_mark: str | None
) -> str | None:
    """Returns the decimal mark of numbers without commas: a point, unless none has one."""
    dotted = [c for c in columns if pc.any(pc.match_substring(c.cells, ".")).as_py()]
    # Semicolons are what spreadsheets write where a point groups thousands.
    is_suspect = dotted and table.separator == ";" and not trained_mark
    if is_suspect and not _proves(dotted, _DECIMAL_POINT):
        notify(
            f"{table.path}: read the points in {listing([c.name for c in dotted])} as decimal "
            "points; if 1.250 means 1250, save the file with no thousands separators"
        )
    return "." if dotted else None


def _marks(
    table: Table, columns: Sequence[TextColumn], trained_mark: str | None
) -> tuple[str | None, str | None]:
    """Returns the decimal mark and the one that groups thousands, where each is known."""
    comma = _proves(columns, f"{_DECIMAL_COMMA}|{_GROUPED_BY_POINTS}")
    point = _proves(columns, f"{_DECIMAL_POINT}|{_GROUPED_BY_COMMAS}")
    # Between commas, and in a workbook, a point is hardly ever a thousands separator.
    favours_point = table.separator in (",", None)
    if trained_mark == ",":
        if point and not comma and favours_point:
            _refuse_doubtful(table, columns, ",", trained_mark)
            return ".", ","
        if not point and (not favours_point or _proves(columns, _GROUPED_BY_POINTS)):
            return ",", "."
        _refuse_doubtful(table, columns, "[.,]" if point else "[.]", trained_mark)
        return None, None
    if not comma and (point or (trained_mark and table.separator != ";")):
        return ".", ","
    if comma and (point or trained_mark):
        _refuse_doubtful(table, columns, "[.,]", trained_mark)
    if comma and not point and _proves(columns, _GROUPED_BY_POINTS):
        return ",", "."
    _refuse_doubtful(table, columns, "[.]" if comma else ",", trained_mark)
    return ("," if comma and not point else None), None


def _proves(columns: Sequence[TextColumn], pattern: str) -> bool:
    """Returns whether a cell that leaves no doubt matches."""
    return any((_matches(c.cells, pattern) & ~_matches(c.cells, _AMBIGUOUS)).any() for c in columns)


def _refuse_doubtful(
    table: Table, columns: Sequence[TextColumn], marks: str, trained_mark: str | None
) -> None:
    advice = "save the file with decimal points and no thousands separators"
    if trained_mark:
        name = "commas" if trained_mark == "," else "points"
        advice = f"use decimal {name}, as the training file did, and no thousands separators"
    for column in columns:
        if (unclear := _matches(column.cells, rf"{_LEADING_GROUP}{marks}\d{{3}}")).any():
            raise table.cell_error(
                column, unclear, f"may have a decimal mark or a thousands separator; {advice}"
            )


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
    numbers = _matches(cells, f"{_NUMBER_LIKE}|{_WITH_UNIT}")
    return bool(numbers.all() or 2 * numbers.sum() >= (~_matches(cells, _MISSING)).sum())


def _to_floats(cells: pa.Array) -> np.ndarray:
    return np.from_dlpack(cells.cast(pa.float64()))


def _matches(cells: pa.Array, pattern: str) -> np.ndarray:
    """Returns the mask [n] of the cells that match from start to end."""
    matched = pc.match_substring_regex(cells, f"^(?:{pattern})$")
    return np.from_dlpack(matched.cast(pa.uint8())).astype(bool)
