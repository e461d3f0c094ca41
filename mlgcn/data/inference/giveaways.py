"""Finds the columns that give the labels away: a model would learn them, and nothing else.

Such a column is a copy of the labels in some spelling, or the position of each row in a file that
is sorted by them. A column that only says much about some labels is a good feature, and stays.
"""

import collections
import re
from collections.abc import Collection, Mapping

import numpy as np

from mlgcn.data.inference.groups import group_numbers
from mlgcn.data.inference.lists import split_cells, unusual_delimiter
from mlgcn.data.inference.targets import Targets
from mlgcn.data.schema import Feature
from mlgcn.data.table import Column, NumberColumn, SparseColumn, expanded
from mlgcn.portable.spelling import category_key, fold
from mlgcn.validation import labelled_rows

COPY = "a copy of the labels"
POSITION = "a count of the rows, which are sorted by their labels"

# In fewer different rows a column may agree with the labels by chance, so its names must agree too.
_FEWEST_ROWS = 20
# A label is compared only if this many rows have it, and this many lack it.
_FEWEST_EXAMPLES = 5
# A copy covers this share of the labels.
_NEARLY_ALL = 0.9
# An old copy may lack a few corrections, as a share of a label's examples.
_CORRECTIONS = 0.02
# More two-valued columns than this are words or motifs, of which one may well equal a label.
_MOST_FLAGS = 100
# Along sorted rows, a label changes at most this share of the times that it would by chance.
_SORTED_CHANGES = 0.25
# Whole numbers that would have had this many ties by chance, and have none, count the rows.
_EXPECTED_TIES = 5
_SAMPLED_TEXTS, _FEWEST_CODES = 200, 3


def find_giveaways(
    features: Mapping[Column, Feature],
    targets: Targets,
    wanted: Collection[str] = (),
    headings: Collection[str] = (),
) -> dict[str, str]:
    """Returns the names of the features that give the labels away, each with the reason.

    Args:
        features: What each column would become.
        targets: The labels.
        wanted: The columns that the user made features, which stay.
        headings: The columns of a labels file, which are labels even if they were not chosen.
    """
    guessed = [c for c, feature in features.items() if not feature.is_raw and c.name not in wanted]
    copies = set(map(fold, headings))
    found = {column.name: COPY for column in guessed if fold(column.name) in copies}
    rows = np.flatnonzero(labelled_rows(targets.y))
    if len(features) > 1 and len(rows):  # A glob such as text="*" may have taken in the tags.
        raw = (column for column, feature in features.items() if feature.is_raw)
        found |= {c.name: COPY for c in raw if _lists_the_tags(c, targets, rows)}
    if sum(isinstance(c, SparseColumn) for c in features) > _MOST_FLAGS or len(rows) < 2:
        return found
    suspects = {dense: features[c] for c in guessed if _is_discrete(dense := expanded(c))}
    if not suspects:
        return found
    labels = _Labels(targets.y[rows], targets.names)
    # Rows that repeat one another always agree with their labels, and so prove nothing.
    distinct = _distinct_rows(list(features), rows)
    evidence = labels if len(distinct) == len(rows) else _Labels(targets.y[distinct], targets.names)
    flags = {c for c, f in suspects.items() if not f.categories and len(_values(c, rows)) <= 2}

    for column, feature in suspects.items():
        if column in flags:
            is_copy = labels.equal_to(column, rows, by_name=True)
            is_copy |= len(flags) <= _MOST_FLAGS and evidence.equal_to(column, distinct)
        else:
            is_copy = evidence.are_paired_with(column, distinct)
            is_copy |= evidence.have_one_each_in(column, distinct)
        if feature.categories and not is_copy:
            items = _items(column, feature.delimiter)
            is_copy = labels.are_named_in(_places(items, column.words.codes[rows]))
            is_copy |= evidence.are_coded_in(_places(items, column.words.codes[distinct]))
        if is_copy:
            found[column.name] = COPY
        elif isinstance(column, NumberColumn) and labels.are_sorted_by(column.values[rows]):
            found[column.name] = POSITION
    return found


class _Labels:
    """The labels [n, c] of some rows, and the ways in which a column may repeat them."""

    def __init__(self, y: np.ndarray, names: list[str]) -> None:
        self._has, self._lacks = y == 1, y == 0
        self._names = list(map(category_key, names))
        self._spaced_names = list(map(_words, names))
        self._positives, negatives = self._has.sum(axis=0), self._lacks.sum(axis=0)
        self._rarer = np.minimum(self._positives, negatives)
        self._is_common = (len(y) >= _FEWEST_ROWS) & (self._rarer >= _FEWEST_EXAMPLES)
        sets = group_numbers(map(bytes, np.packbits(self._has, axis=1)))
        # Each row's set of labels, how many it has, and whether it has any.
        summaries = (sets, self._has.sum(axis=1), self._has.any(axis=1))
        self._summaries = [(each, len(np.unique(each))) for each in summaries if _varies(each)]

    def equal_to(self, column: Column, rows: np.ndarray, by_name: bool = False) -> bool:
        """Tests a two-valued column against each label, or against those that its name holds."""
        chosen = self._is_common
        if by_name:
            name = _words(column.name)
            chosen = (self._rarer > 0) & np.array([label in name for label in self._spaced_names])
        if not chosen.any() or len(values := _values(column, rows)) != 2:
            return False
        codes = column.words.codes[rows]
        return any(np.any(chosen & self._are_on(np.flatnonzero(codes == v))) for v in values)

    def are_named_in(self, items: Mapping[str, list[int]]) -> bool:
        """Tells whether nearly every item is the name of a label that its row has."""
        named = (self._has[items[n], j].sum() for j, n in enumerate(self._names) if n in items)
        return int(sum(named)) >= _NEARLY_ALL * sum(len(rows) for rows in items.values()) > 1

    def are_coded_in(self, items: Mapping[str, list[int]]) -> bool:
        """Tells whether nearly every label is on the same rows as some item."""
        is_coded = np.any([np.zeros(len(self._names), bool), *map(self._are_on, items.values())], 0)
        is_whole = self._rarer[is_coded].sum() >= _NEARLY_ALL * self._rarer.sum()
        return bool(is_whole and self._is_common.any())

    def are_paired_with(self, column: Column, rows: np.ndarray) -> bool:
        """Tells whether a column has one value for each set of labels, or each count of them."""
        cells = column.words.codes[rows].astype(np.int64)
        count = np.count_nonzero(np.bincount(cells + 1))
        # Only a row whose value occurred before could have broken the pairing.
        is_tested = len(rows) >= _FEWEST_ROWS and len(rows) - count >= _FEWEST_ROWS / 2
        return bool(is_tested) and any(
            count == different == len(np.unique(summary * (cells.max() + 2) + cells))
            for summary, different in self._summaries
        )

    def have_one_each_in(self, column: Column, rows: np.ndarray) -> bool:
        """Tells whether each value stands for its own label, which all of its rows have."""
        _, cells, counts = np.unique(column.words.codes[rows], False, True, True)
        tested = np.flatnonzero(counts >= _FEWEST_EXAMPLES)
        if not _FEWEST_CODES <= len(tested) <= len(self._names) or len(counts) > len(self._names):
            return False
        shares = np.array([self._has[cells == value].mean(axis=0) for value in tested])
        is_implied = (shares >= 1 - _CORRECTIONS) & self._is_common
        labels = set(np.where(is_implied, self._positives, np.inf).argmin(axis=1).tolist())
        return bool(is_implied.any(axis=1).all() and len(labels) >= _NEARLY_ALL * len(tested))

    def are_sorted_by(self, values: np.ndarray) -> bool:
        """Tells whether the values count the rows, and some label is in long runs along them."""
        steps = np.diff(np.sort(values).astype(float))
        is_dense = len(values) / 2 >= _EXPECTED_TIES * steps.mean()
        if not (steps.min() > 0 and (is_dense or steps.min() == steps.max())):
            return False
        has = self._has[np.argsort(values)]
        changes = (has[1:] != has[:-1]).sum(axis=0)
        by_chance = 2 * self._positives * (1 - self._positives / len(has))
        return bool(np.any(self._is_common & (changes <= _SORTED_CHANGES * by_chance)))

    def _are_on(self, rows: list[int] | np.ndarray) -> np.ndarray:
        """Returns the mask [c] of the labels that these rows have, and no others."""
        errors = self._positives - self._has[rows].sum(axis=0) + self._lacks[rows].sum(axis=0)
        return errors <= _CORRECTIONS * self._rarer


def _lists_the_tags(column: Column, targets: Targets, rows: np.ndarray) -> bool:
    rows = rows[:: len(rows) // _SAMPLED_TEXTS + 1]
    texts = expanded(column).take(rows)
    labels = _Labels(targets.y[rows], targets.names)
    return labels.are_named_in(_places(_items(texts), texts.words.codes))


def _varies(summary: np.ndarray) -> bool:
    return bool(len(summary) - np.bincount(summary).max() >= _FEWEST_EXAMPLES)


def _words(name: str) -> str:
    """Returns " is oak " for "is_Oak", so that " oak " is found in it, and not in "soak"."""
    return f" {re.sub(r'[ _.:=-]+', ' ', fold(name))} "


def _is_discrete(column: Column) -> bool:
    return not isinstance(column, NumberColumn) or not np.any(
        column.values > np.floor(column.values)
    )


def _values(column: Column, rows: np.ndarray) -> list[int]:
    """Returns the codes of the values in these rows. A blank counts only beside a single value."""
    codes = (np.flatnonzero(np.bincount(column.words.codes[rows].astype(int) + 1)) - 1).tolist()
    filled = [code for code in codes if column.words.distinct[code]]
    return filled if len(filled) > 1 else codes


def _distinct_rows(columns: list[Column], rows: np.ndarray) -> np.ndarray:
    """Returns `rows` without those whose features equal an earlier one's."""
    groups = np.zeros(len(rows), np.int64)
    for column in columns:
        cells = np.unique(column.words.codes[rows], return_inverse=True)[1]
        _, first, groups = np.unique(groups * len(rows) + cells, True, True)
        if len(first) == len(rows):
            break
    return rows[np.sort(first)]


def _items(column: Column, delimiter: str | None = None) -> list[set[str]]:
    """Returns the items in each of the column's distinct cells, whatever joins them."""
    cells = split_cells(column, delimiter or unusual_delimiter(column))
    return [set(map(category_key, items)) for items in cells]


def _places(items: list[set[str]], codes: np.ndarray) -> dict[str, list[int]]:
    """Returns the rows that have each item, given which distinct cell each row holds."""
    places = collections.defaultdict(list)
    for row, code in enumerate(codes.tolist()):
        for item in items[code]:
            places[item].append(row)
    return places
