"""Rows that share an id: a group to keep together, or one row spelled out tag by tag."""

from collections.abc import Sequence

import numpy as np

from mlgcn.data.options import spelled
from mlgcn.data.spelling import BLANKS
from mlgcn.data.table import Column, Table, abridged
from mlgcn.errors import counted, listing, notify, quote


def group_numbers(column: Column) -> np.ndarray:
    """Returns each row's group [n], numbered in order of appearance. A blank is its own group."""
    words = column.words
    is_blank = words.map([word in BLANKS for word in words.distinct])
    # A declared list, such as an array of ids, may hold a word twice.
    code = {word: j for j, word in enumerate(words.distinct)}
    codes = words.map([code[word] for word in words.distinct])
    keys = np.where(is_blank, -1 - np.arange(len(codes)), codes)
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return np.unique(first[inverse], return_inverse=True)[1]


def first_rows(groups: np.ndarray) -> np.ndarray:
    """Returns the position of each group's first row."""
    return np.unique(groups, return_index=True)[1]


def repeats(column: Column) -> bool:
    """Returns whether some rows share a value, but not all of them."""
    groups = group_numbers(abridged(column))
    return bool(0 < groups.max() < len(groups) - 1)


def unite_tags(y: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Returns each group's tags, which are unknown only if those of all its rows are."""
    united = np.full((groups.max() + 1, y.shape[1]), np.nan, y.dtype)
    np.fmax.at(united, groups, y)
    return united


def is_long_format(table: Table, key: Column, y: np.ndarray, columns: Sequence[Column]) -> bool:
    """Returns whether the rows of each id differ in their one tag, and in none of `columns`."""
    leaders = first_rows(groups := group_numbers(key))[groups]
    if (y.sum(axis=1) > 1).any() or np.array_equal(y, y[leaders], equal_nan=True):
        return False
    varying = [column.name for column in columns if not column.equals(column.take(leaders))]
    if 0 < 2 * len(varying) <= len(columns):
        notify(
            f"{table.path}: rows that share their {quote(key.name)} differ in {listing(varying)}; "
            f"if the file has a row for each id and tag, merge them with {spelled('ignore')}"
        )
    return not varying


def merge_rows(table: Table, key: Column, y: np.ndarray) -> tuple[Table, np.ndarray]:
    """Returns one row of each id of a table that `is_long_format`, and its tags."""
    groups = group_numbers(key)
    merged = table.take(first_rows(groups))
    notify(
        f"{table.path}: has a row for each {quote(key.name)} and tag, so its {len(groups):,} rows "
        f"were merged into {len(merged.row_numbers):,}; naming that column with "
        f"{spelled('group')} keeps them apart"
    )
    return merged, unite_tags(y, groups)


def implied_groups(table: Table, key: Column, rivals: list[str], is_guessed: bool) -> np.ndarray:
    """Returns the groups [n] of a column of ids that `repeats`, and names the other choices."""
    groups = group_numbers(key)
    notify(
        f"{table.path}: {quote(key.name)} repeats, so its {len(groups):,} rows are taken as "
        f"{counted(groups.max() + 1, 'group')}; name the column that groups them with "
        + spelled("group")
        + (f", such as {listing(rivals)}" if rivals else "")
        + (f", or make this one a feature with {spelled('kinds')}" if is_guessed else "")
    )
    return groups
