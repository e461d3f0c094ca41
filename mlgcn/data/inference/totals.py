"""Rows below a table that sum it up, told from rows of data by their label or their numbers."""

import math
import re

import numpy as np
import pyarrow as pa

from mlgcn.data.spelling import as_number, fold

_TOTALS = re.compile(r"((grand )?totals?|sum|summe|gesamt):?")
# "Total sales", but also "Total Recall", so the numbers must agree.
_TOTAL_OF = re.compile(r"((grand )?totals?|sum|summe|gesamt)\b")
# These are also everyday categories, so they mark a summary only in a row with gaps.
_AVERAGES = re.compile(r"(average|avg|mean|median|count):?")
# These may be names, so they mark a summary only below another.
_STATISTICS = re.compile(rf"{_AVERAGES.pattern}|(n|min|max|minimum|maximum|sd|std|std? ?dev):?")
_MOST_STATISTICS = 10
# Of fewer rows, the next may be the sum by chance.
_FEWEST_SUMMED = 3


def is_summary(columns: list[pa.Array], filled: np.ndarray, rows: np.ndarray) -> bool:
    """Returns whether the last of `rows` holds totals or other statistics of those above.

    Args:
        columns: Strings [n] each.
        filled: [columns, n], which cells are not blank.
        rows: The positions of the rows of the table, at least two.
    """
    for _ in range(min(_MOST_STATISTICS, len(rows) - 1)):
        cells = columns[np.argmax(filled[:, rows[-1]])]
        text = cells[rows[-1]].as_py()
        has_gaps = _has_gaps(filled, rows)
        is_named = _TOTALS.fullmatch(fold(text)) or (has_gaps and _AVERAGES.fullmatch(fold(text)))
        if is_named and text not in cells[: rows[-1]].to_pylist():
            return True
        if _adds_up(columns, rows, has_gaps):
            return True
        if not _STATISTICS.fullmatch(fold(text)):
            break
        rows = rows[:-1]
    return False


def is_titled_total(columns: list[pa.Array], filled: np.ndarray, rows: np.ndarray) -> bool:
    """Returns whether the last of `rows` has gaps and starts like "Total sales"."""
    text = columns[np.argmax(filled[:, rows[-1]])][rows[-1]].as_py()
    return bool(_TOTAL_OF.match(fold(text))) and _has_gaps(filled, rows)


def _has_gaps(filled: np.ndarray, rows: np.ndarray) -> bool:
    """Returns whether the last row leaves a column blank that the first or the previous fills."""
    return bool(((filled[:, rows[0]] | filled[:, rows[-2]]) & ~filled[:, rows[-1]]).any())


def _adds_up(columns: list[pa.Array], rows: np.ndarray, has_gaps: bool) -> bool:
    """Returns whether the last row's numbers are the sums of their columns, and not by chance."""
    last = [cells[rows[-1]].as_py() for cells in columns]
    words = [fold(cell) for cell in last if cell and as_number(cell) is None]
    is_titled = any(map(_TOTAL_OF.match, words))
    if not is_titled and (len(rows) <= _FEWEST_SUMMED or len(words) > has_gaps):
        return False
    sums = 0
    for cells, cell in zip(columns, last, strict=True):
        if (total := as_number(cell)) is None:
            continue
        terms = _terms(cells.take(rows[:-1]))
        # A sheet adds up more digits than it shows.
        if math.isclose(sum(terms), total, rel_tol=1e-3):
            sums += len(terms) > 1 and total != 0
        elif not is_titled:
            return False
    return sums >= (1 if is_titled or (has_gaps and not words) else 2)


def _terms(cells: pa.Array) -> list[float]:
    """Returns the numbers in a column, other than 0."""
    numbers = map(as_number, cells.to_pylist())
    return [number for number in numbers if number and math.isfinite(number)]
