"""Decides whether a file's decimal mark is a point or a comma, and what separates thousands."""

from collections.abc import Sequence
from typing import NamedTuple

import pyarrow.compute as pc

from mlgcn.data.patterns import (
    EXPONENT,
    GROUPED_BY_COMMAS,
    GROUPED_BY_POINTS,
    LEADING_GROUP,
    matches,
)
from mlgcn.data.table import StringColumn, Table
from mlgcn.errors import listing, notify

# A number such as 1,250, which is 1250 in some countries and 1.25 in others.
_AMBIGUOUS = rf"{LEADING_GROUP}[.,]\d{{3}}"
_DECIMAL_COMMA = rf"[+-]?\d*,\d+{EXPONENT}"
_DECIMAL_POINT = rf"[+-]?\d*\.\d+{EXPONENT}"


class Marks(NamedTuple):
    """The `decimal` mark and the one that groups `thousands`, where each is known.

    The `evidence` is what decided them, if there was any doubt. Parts of a file that have the same
    evidence are read as the whole file is.
    """

    decimal: str | None = None
    thousands: str | None = None
    evidence: tuple[bool, ...] = ()


_POINT_STYLE, _COMMA_STYLE = Marks(".", ","), Marks(",", ".")


def find_marks(
    table: Table, columns: Sequence[StringColumn], has_commas: bool, trained_mark: str | None
) -> Marks:
    """Returns the marks of a file's numeric columns, and refuses a cell that stays ambiguous."""
    if trained_mark != "," and not has_commas:
        return Marks(_point_if_any(table, columns, trained_mark))
    comma = _proves(columns, f"{_DECIMAL_COMMA}|{GROUPED_BY_POINTS}")
    point = _proves(columns, f"{_DECIMAL_POINT}|{GROUPED_BY_COMMAS}")
    settle = _after_decimal_commas if trained_mark == "," else _by_evidence
    marks, doubtful = settle(table, columns, comma, point, trained_mark)
    if doubtful:
        _refuse_doubtful(table, columns, doubtful, trained_mark)
    return marks._replace(evidence=(comma, point, _proves(columns, GROUPED_BY_POINTS)))


def _by_evidence(
    table: Table,
    columns: Sequence[StringColumn],
    comma: bool,
    point: bool,
    trained_mark: str | None,
) -> tuple[Marks, str]:
    """Returns the marks, and the characters that make a cell such as 1,250 ambiguous."""
    if not comma:
        is_settled = point or (trained_mark and table.separator != ";")
        return (_POINT_STYLE, "") if is_settled else (Marks(), ",")
    if point:
        return Marks(), ".,"
    if _proves(columns, GROUPED_BY_POINTS):
        return _COMMA_STYLE, ".," if trained_mark else ""
    return Marks(","), ".," if trained_mark else "."


def _after_decimal_commas(
    table: Table,
    columns: Sequence[StringColumn],
    comma: bool,
    point: bool,
    trained_mark: str | None,
) -> tuple[Marks, str]:
    """As `_by_evidence`, for new rows whose training file had decimal commas."""
    # In a comma-separated file or a workbook, a point is hardly ever a thousands separator.
    favours_point = table.separator in (",", None)
    if point:
        return (_POINT_STYLE, ",") if favours_point and not comma else (Marks(), ".,")
    if not favours_point or _proves(columns, GROUPED_BY_POINTS):
        return _COMMA_STYLE, ""
    return Marks(), "."


def _point_if_any(
    table: Table, columns: Sequence[StringColumn], trained_mark: str | None
) -> str | None:
    """Returns the decimal mark of numbers without commas: a point, unless none has one."""
    dotted = [c for c in columns if pc.any(pc.match_substring(c.cells, ".")).as_py()]
    # Spreadsheets write semicolons in countries where a point separates thousands.
    is_suspect = dotted and table.separator == ";" and not trained_mark
    if is_suspect and not _proves(dotted, _DECIMAL_POINT):
        notify(
            f"{table.path}: read the points in {listing([c.name for c in dotted])} as decimal "
            "points; if 1.250 means 1250, save the file with no thousands separators"
        )
    return "." if dotted else None


def _proves(columns: Sequence[StringColumn], pattern: str) -> bool:
    """Returns whether an unambiguous cell matches the pattern."""
    return any((matches(c.cells, pattern) & ~matches(c.cells, _AMBIGUOUS)).any() for c in columns)


def _refuse_doubtful(
    table: Table, columns: Sequence[StringColumn], marks: str, trained_mark: str | None
) -> None:
    advice = "save the file with decimal points and no thousands separators"
    if trained_mark:
        name = "commas" if trained_mark == "," else "points"
        advice = f"use decimal {name}, as the training file did, and no thousands separators"
    for column in columns:
        unclear = matches(column.cells, rf"{LEADING_GROUP}[{marks}]\d{{3}}")
        table.check_cells(
            column, unclear, f"may have a decimal mark or a thousands separator; {advice}"
        )
