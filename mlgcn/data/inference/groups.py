"""Rows that share an id, which are either a group or one row in long format (a line per tag)."""

from collections.abc import Iterable, Sequence

import numpy as np

from mlgcn.data.options import spelled
from mlgcn.data.spelling import BLANKS
from mlgcn.data.table import Column, NumberColumn, StringColumn, Table, abridged, expanded
from mlgcn.errors import listing, notify, quote


def group_numbers(cells: Iterable[object]) -> np.ndarray:
    """Numbers the groups [n] in order of appearance. Each blank is a group of its own."""
    numbers: dict[object, int] = {}
    blanks = set(BLANKS)
    keys = (object() if cell in blanks else cell for cell in cells)
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def first_rows(groups: np.ndarray) -> np.ndarray:
    """Returns the position of each group's first row."""
    return np.unique(groups, return_index=True)[1]


def repeats(column: Column) -> bool:
    """Returns whether some rows share a value, but not all of them."""
    groups = group_numbers(abridged(column).words.tolist())
    return bool(0 < groups.max() < len(groups) - 1)


def merge_tags(y: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Returns the union of each group's tags. It is unknown only if no row in it is labelled."""
    united = np.full((groups.max() + 1, y.shape[1]), np.nan, y.dtype)
    np.fmax.at(united, groups, y)
    return united


def merge_long_format(
    table: Table, key: Column, y: np.ndarray, columns: Sequence[Column]
) -> tuple[Table, np.ndarray] | None:
    """Returns one row for each id, with its tags, or None if the table is not in long format.

    In long format, the rows that share an id have one tag each, and agree in all the `columns`.
    """
    groups = group_numbers(key.words.tolist())
    first = first_rows(groups)
    leaders = first[groups]
    if (y.sum(axis=1) > 1).any() or np.array_equal(y, y[leaders], equal_nan=True):
        return None
    varying = [column.name for column in columns if _varies(expanded(column), leaders)]
    if 0 < 2 * len(varying) <= len(columns):
        notify(
            f"{table.path}: rows that share their {quote(key.name)} differ in {listing(varying)}; "
            f"if the file has a row for each id and tag, leave those out with {spelled('ignore')}"
        )
    if varying:
        return None
    notify(
        f"{table.path}: has a row for each {quote(key.name)} and tag, so its {len(groups):,} rows "
        f"were merged into {len(first):,}; naming that column with "
        f"{spelled('group')} keeps them apart"
    )
    return table.take(first), merge_tags(y, groups)


def _varies(column: Column, leaders: np.ndarray) -> bool:
    """Tells whether any row differs from the first row of its group, which `leaders` [n] gives."""
    if isinstance(column, StringColumn):
        return not column.cells.equals(column.cells.take(leaders))
    cells = column.values if isinstance(column, NumberColumn) else column.words.codes
    return not np.array_equal(cells, cells[leaders], equal_nan=True)
