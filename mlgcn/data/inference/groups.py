"""Rows that share an id, which are either a group or one row in long format (a line per tag)."""

from collections.abc import Iterable, Sequence

import numpy as np

from mlgcn.data.options import spelled
from mlgcn.data.table import Column, NumberColumn, StringColumn, Table, abridged, expanded
from mlgcn.errors import listing, notify, quote
from mlgcn.portable.spelling import BLANKS

# A file in long format may hold a few of its lines twice.
_FEW_REPEATS = 0.1
# Up to this share of the rows may repeat a text with another tag, as "thanks" does in any file.
_STRAY_SHARE = 0.05
# Texts that have more rows than this on average are stock messages.
_MOST_ANNOTATORS = 10
_KEY_COLUMNS, _MANY_VALUES = 16, 20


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
    if not _count_further_tags(groups, y):
        return None
    varying = _varying(columns, groups)
    if 0 < 2 * len(varying) <= len(columns):
        notify(
            f"{table.path}: rows that share their {quote(key.name)} differ in {listing(varying)}; "
            f"if the file has a row for each id and tag, leave those out with {spelled('ignore')}"
        )
    return None if varying else _merged(table, key, y, groups)


def merge_repeated_rows(
    table: Table, texts: Sequence[Column], y: np.ndarray, columns: Sequence[Column], strict: bool
) -> tuple[Table, np.ndarray] | None:
    """As `merge_long_format`, where only the `texts`, or else all `columns`, identify a row.

    Annotators also give a text several rows, but they repeat one another's tags, or have a column
    of their own. If many texts may be either, that is refused if `strict`.
    """
    keys = texts or [expanded(column) for column in columns[:_KEY_COLUMNS]]
    if not keys or _has_tag_lists(y) or any(len(each.words.distinct) == len(y) for each in keys):
        return None
    cells = zip(*(column.words.tolist() for column in keys), strict=True)
    groups = group_numbers("" if set(row) <= set(BLANKS) else row for row in cells)
    if not (further := _count_further_tags(groups, y)):
        return None
    key, count = max(keys, key=lambda column: len(column.words.distinct)), groups.max() + 1
    varying, repeated = _varying(columns, groups), len(groups) - count - further
    is_stray = further <= _STRAY_SHARE * len(groups)
    if not texts and (is_stray or len(key.words.distinct) < max(count / 2, _MANY_VALUES)):
        return None  # A few categories may be equal by chance.
    if not varying and repeated <= _FEW_REPEATS * further:
        return _merged(table, key, y, groups)
    if strict and texts and not is_stray and len(groups) <= _MOST_ANNOTATORS * count:
        ignoring = f" --ignore={','.join(varying)!r}" if varying else ""
        raise table.error(
            f"its {len(groups):,} rows have {count:,} different texts, and one tag each; if a text "
            f"has all of its rows' tags, give --id={key.name!r}{ignoring}, and if each row is one "
            f"opinion of it, --group={key.name!r} (in Python, id= or group=)"
        )
    return None


def _count_further_tags(groups: np.ndarray, y: np.ndarray) -> int:
    """Counts the tags that groups have beyond their first, or none if many rows have several."""
    if groups.max() + 1 == len(groups) or _has_tag_lists(y):
        return 0
    tags = np.where(np.isnan(y).all(axis=1), -1, np.nan_to_num(y) @ np.arange(1, y.shape[1] + 1))
    return len(set(zip(groups.tolist(), tags.tolist(), strict=True))) - int(groups.max()) - 1


def _has_tag_lists(y: np.ndarray) -> bool:
    return bool(np.mean(y.sum(axis=1) > 1) > _STRAY_SHARE)


def _merged(
    table: Table, key: Column, y: np.ndarray, groups: np.ndarray
) -> tuple[Table, np.ndarray]:
    first = first_rows(groups)
    notify(
        f"{table.path}: has a row for each {quote(key.name)} and tag, so its {len(groups):,} rows "
        f"were merged into {len(first):,}; naming that column with "
        f"{spelled('group')} keeps them apart"
    )
    return table.take(first), merge_tags(y, groups)


def _varying(columns: Sequence[Column], groups: np.ndarray) -> list[str]:
    leaders = first_rows(groups)[groups]
    return [column.name for column in columns if _varies(expanded(column), leaders)]


def _varies(column: Column, leaders: np.ndarray) -> bool:
    """Tells whether any row differs from the first row of its group, which `leaders` [n] gives."""
    if isinstance(column, StringColumn):
        return not column.cells.equals(column.cells.take(leaders))
    cells = column.values if isinstance(column, NumberColumn) else column.words.codes
    return not np.array_equal(cells, cells[leaders], equal_nan=True)
