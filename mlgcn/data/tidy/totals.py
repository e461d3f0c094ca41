"""Finds rows of totals and statistics. A row is dropped only if its numbers really add up."""

import functools
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlgcn.data.patterns import NUMBER, matches, without_thousands_separators
from mlgcn.data.source import Source
from mlgcn.errors import counted, notify, quote
from mlgcn.portable.spelling import NO_NUMBER, fold

TOTAL = r"(?i:(?:(?:grand|sub)-? ?)?totals?|sum|(?:zwischen|gesamt)?summe|gesamt)"
_CALLED_TOTAL = rf"{TOTAL}(?:\W.*)?|.* {TOTAL}:?"
_STATISTICS: dict[str, Callable[[np.ndarray], list[float]]] = {
    "average|avg|mean": lambda terms: [terms.mean()],
    "median": lambda terms: [np.median(terms)],
    "min|minimum": lambda terms: [terms.min()],
    "max|maximum": lambda terms: [terms.max()],
    "count|n": lambda terms: [len(terms)],
    "sd|std|std? ?dev": lambda terms: [terms.std(), terms.std(ddof=1)],
}
_CALLED_STATISTIC = rf"(?i:{'|'.join(_STATISTICS)}):?"
# A last row with one of these names is refused if its numbers do not add up.
_PLAINLY_CALLED = rf"(?:{TOTAL}|(?i:average|avg|mean|median|count)):?"
_NUMERAL = re.compile(r"[+\N{MINUS SIGN}-]?[.,]?\d[\d.,\s']*(?:[eE][+-]?\d+)?")
_LONGEST_FOOTER = 12
# With fewer rows above it, a row may equal their sum by chance.
_FEWEST_SUMMED = 3
# A spreadsheet sums more digits than it shows.
_SUM_TOLERANCE = 1e-3
# A row that is clearly named as a total may sum coarsely rounded terms.
_NAMED_TOLERANCE = 0.02


class Grid(NamedTuple):
    """The cells below a sheet's header.

    Attributes:
        columns: Strings [n] each.
        filled: Which cells are not blank [columns, n].
        rows: The positions of the rows that may be data.
        row_numbers: Where each row is in the file [n].
    """

    columns: list[pa.Array]
    filled: np.ndarray
    rows: np.ndarray
    row_numbers: np.ndarray


def without_totals(source: Source, grid: Grid) -> np.ndarray:
    """Returns `grid.rows` without those that hold the sums or statistics of the rows above."""
    rows, row_numbers = grid.rows, grid.row_numbers
    if len(rows) < 2:
        return rows
    finder = _SummaryFinder(grid)
    names = finder.summary_names()
    last_unnamed = next((i for i in reversed(range(len(rows))) if i not in names), 0)
    doubtful = []
    for row in sorted({*names, last_unnamed} - {0}):
        name, is_in_footer = names.get(row), row > last_unnamed
        if name is None:
            is_summary = finder.is_bare_total(row)
        elif re.fullmatch(_CALLED_STATISTIC, name):
            is_summary = finder.is_statistic(row, name)
        else:
            is_summary = finder.is_total(row, name) if is_in_footer else finder.is_subtotal(row)
        if is_summary:
            finder.drop(row)
        elif name is not None and finder.has_gaps(row):
            if is_in_footer and finder.is_plainly_called(name, row):
                raise source.error(
                    f"row {row_numbers[rows[row]]} is called {quote(name)}, but the rows above do "
                    "not add up to it; delete it, or rename it if it is data"
                )
            doubtful.append(row)

    dropped = row_numbers[rows[finder.dropped]]
    for number in dropped[-_LONGEST_FOOTER:]:
        notify(f"{source.name}: skipped row {number}, which is a row of totals")
    if earlier := len(dropped[:-_LONGEST_FOOTER]):
        notify(f"{source.name}: skipped {counted(earlier, 'earlier row')} of subtotals")
    if doubtful:
        notify(
            f"{source.name}: kept {counted(len(doubtful), 'row')} named like totals that the rows "
            f"above do not add up to, such as row {row_numbers[rows[doubtful[0]]]}; remove any "
            "that is not data"
        )
    return np.delete(rows, finder.dropped)


def may_have_totals(part: Grid, is_end: bool) -> bool:
    """Tells whether a part of a file has a row that only the other parts can prove to be data."""
    finder, last = _SummaryFinder(part), len(part.rows) - 1
    names = finder.summary_names(has_footer=is_end)
    is_last_suspect = is_end and (last in names or finder.dwarfs_the_others(last))
    return is_last_suspect or any(map(finder.has_numbers, names))


class _Reading(NamedTuple):
    """A column's `values` [n] by one decimal mark, with running `sums` and counts of `terms`."""

    values: np.ndarray
    sums: np.ndarray
    terms: np.ndarray


class _SummaryFinder:
    """Tests rows for being summaries, and records those that are. It parses columns on demand."""

    def __init__(self, grid: Grid) -> None:
        self._columns, self._filled, self._rows = grid.columns, grid.filled, grid.rows
        # A cache of a bound method would be a cycle, which keeps each part of a file in memory.
        self._readings = functools.cache(functools.partial(_read_column, grid))
        self._section_starts = {0}
        self.dropped: list[int] = []

    def summary_names(self, has_footer: bool = True) -> dict[int, str]:
        """Returns the rows that are named like summaries, with those names."""
        names: dict[int, str] = {}
        leading = self._filled.argmax(axis=0)[self._rows]
        for j in np.unique(leading):
            named = (leading == j) & matches(self._columns[j], _CALLED_TOTAL)[self._rows]
            names |= {row: self._cell(j, row) for row in np.flatnonzero(named).tolist()}
        pattern = re.compile(f"{_CALLED_TOTAL}|{_CALLED_STATISTIC}")
        for row in range(len(self._rows))[: -_LONGEST_FOOTER - 1 : -1] if has_footer else ():
            words = self._words(row)
            if not (words and pattern.fullmatch(words[0])):
                break
            names[row] = words[0]
        return names

    def drop(self, row: int) -> None:
        self.dropped.append(row)
        self._section_starts = {row + 1}

    def has_gaps(self, row: int) -> bool:
        """Returns whether the row has a blank where the first or the previous row has none."""
        first, previous, own = (self._filled[:, self._rows[i]] for i in (0, row - 1, row))
        return bool(((first | previous) & ~own).any())

    def has_numbers(self, row: int) -> bool:
        return any(True for _ in self._numeric(row))

    def dwarfs_the_others(self, row: int) -> bool:
        """Tests whether an unnamed row is far enough out to be the total of many more rows."""
        if len(self._words(row)) > int(self.has_gaps(row)):
            return False
        sizes = ([abs(way.values) for way in self._readings(j)] for j in self._numeric(row))
        are_large = [
            any(size[row] > 2 * np.fmax.reduce(size[:row], initial=0) for size in by_mark)
            for by_mark in sizes
        ]
        return any(are_large) and 2 * sum(are_large) >= len(are_large)

    def is_plainly_called(self, name: str, row: int) -> bool:
        """Returns whether the row starts with a name such as Total, which no row above has."""
        is_first = next(filter(None, self._cells(row))) == name
        return bool(is_first and re.fullmatch(_PLAINLY_CALLED, name) and self._is_new(name, row))

    def is_bare_total(self, row: int) -> bool:
        """Tests an unnamed row. All its numbers must be sums, and it may hold at most one word."""
        words, has_gaps = len(self._words(row)), self.has_gaps(row)
        if row < _FEWEST_SUMMED or words > int(has_gaps):
            return False
        return self._all_add_up(row, 0) >= (1 if has_gaps and not words else 2)

    def is_total(self, row: int, name: str) -> bool:
        """Tests a row below the table. One sum is enough, as other columns may show a mean."""
        is_plain = self.is_plainly_called(name, row)
        tolerance = _NAMED_TOLERANCE if is_plain else _SUM_TOLERANCE
        terms = (self._terms(j, 0, row, tolerance) or 0 for j in self._numeric(row))
        has_sum = (is_plain or self.has_gaps(row)) and any(count > 1 for count in terms)
        return has_sum or self.is_subtotal(row)

    def is_subtotal(self, row: int) -> bool:
        """Tests a row inside the table. Each number must sum its section or all rows above."""
        starts = sorted({*self._section_starts, 0} - {row}, reverse=True)
        has_gaps = self.has_gaps(row)
        # Even if this subtotal is wrong, the next section may start after it.
        self._section_starts = {min(self._section_starts), row + 1}
        if any(self._all_add_up(row, start) >= (1 if has_gaps else 2) for start in starts):
            return True
        # The subtotal of a single row repeats its numbers.
        if not has_gaps or row - 1 not in starts:
            return False
        is_repeat = all(self._terms(j, row - 1, row) is not None for j in self._numeric(row))
        return is_repeat and self._nonbinary_numbers(row) > 0

    def is_statistic(self, row: int, name: str) -> bool:
        """Tests a row such as Mean. Each number must be that statistic of the rows above."""
        statistic = next(f for key, f in _STATISTICS.items() if re.fullmatch(f"(?i:{key}):?", name))

        def agrees(j: int, values: np.ndarray) -> bool:
            terms = np.delete(values[:row], self.dropped)
            terms = terms[np.isfinite(terms)]
            slack = _last_digit(self._cell(j, row)) / 2 + 1e-9 * abs(values[row])
            return len(terms) > 1 and any(abs(s - values[row]) <= slack for s in statistic(terms))

        numeric = list(self._numeric(row))
        # A row of data may be called Max and hold one maximum, so that name needs two.
        enough = 1 if self.has_gaps(row) and not fold(name).startswith(("min", "max")) else 2
        is_likely = row - 1 in self.dropped or self._nonbinary_numbers(row) >= enough
        return (
            bool(numeric and is_likely)
            and self._is_new(name, row)
            and all(any(agrees(j, way.values) for way in self._readings(j)) for j in numeric)
        )

    def _is_new(self, name: str, row: int) -> bool:
        """Returns whether no row above has that name in the same column, as a category would."""
        column = self._columns[self._cells(row).index(name)]
        return pc.index(column, name, start=int(self._rows[0])).as_py() == self._rows[row]

    def _all_add_up(self, row: int, start: int) -> int:
        """Returns how many numbers are sums of several terms, or 0 if any number is no sum."""
        sums = 0
        for j in self._numeric(row):
            if (terms := self._terms(j, start, row)) is None:
                return 0
            sums += terms > 1
        return sums

    def _terms(self, j: int, start: int, row: int, tolerance: float = _SUM_TOLERANCE) -> int | None:
        """Returns how many numbers from `start` on add up to the row's, or None if they do not."""
        for values, sums, terms in self._readings(j):
            total = sums[row] - sums[start]
            if start == 0 and self.dropped:
                total -= np.nansum(values[self.dropped])
            if abs(total - values[row]) <= tolerance * abs(values[row]) + 1e-9:
                return int(terms[row] - terms[start]) if values[row] else 0
        return None

    def _nonbinary_numbers(self, row: int) -> int:
        return sum(self._cell(j, row) not in ("0", "1") for j in self._numeric(row))

    def _words(self, row: int) -> list[str]:
        filled = [cell for cell in self._cells(row) if fold(cell) not in NO_NUMBER]
        return [cell for cell in filled if not _NUMERAL.fullmatch(cell)]

    def _numeric(self, row: int) -> Iterator[int]:
        return (j for j in range(len(self._columns)) if _NUMERAL.fullmatch(self._cell(j, row)))

    def _cells(self, row: int) -> list[str]:
        return [self._cell(j, row) for j in range(len(self._columns))]

    def _cell(self, j: int, row: int) -> str:
        return self._columns[j][self._rows[row]].as_py()


def _read_column(grid: Grid, j: int) -> list[_Reading]:
    readings = []
    for values in _by_each_mark(grid.columns[j].take(grid.rows)):
        terms = np.concatenate([[0], np.where(np.isfinite(values), values, 0)])
        readings.append(_Reading(values, terms.cumsum(), (terms != 0).cumsum()))
    return readings


def _by_each_mark(cells: pa.Array) -> Iterator[np.ndarray]:
    """Yields the cells' values by each decimal mark, as the file's own is not yet known."""
    cells = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
    for thousands in ",.":
        plain = pc.replace_substring(without_thousands_separators(cells, thousands), ",", ".")
        values = pc.if_else(matches(plain, NUMBER), plain, "nan").cast(pa.float64()).to_numpy()
        yield np.where(np.isfinite(values), values, np.nan)


def _last_digit(cell: str) -> float:
    """Returns the place value of the last digit: 0.01 for 2.50."""
    decimals = re.search(r"[.,](\d+)$", cell)
    return 10.0 ** -len(decimals[1]) if decimals else 1.0
