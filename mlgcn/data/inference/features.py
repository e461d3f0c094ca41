"""Decides what kind of feature each column is."""

import collections
import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mlgcn.data import limits
from mlgcn.data.inference import lists
from mlgcn.data.inference.parts import names_a_split
from mlgcn.data.inference.selection import GivenKind
from mlgcn.data.options import spelled
from mlgcn.data.schema import Feature, Schema
from mlgcn.data.table import (
    CategoryColumn,
    Column,
    NumberColumn,
    SparseColumn,
    StringColumn,
    Table,
    abridged,
    expanded,
    holds_numbers,
    sample,
)
from mlgcn.errors import notify, quote
from mlgcn.portable.list_cells import is_written_as_list
from mlgcn.portable.pictures import SUFFIXES
from mlgcn.portable.spelling import BLANKS, MISSING, NO_YES_PAIRS, category_key, fold, normalise

if TYPE_CHECKING:
    from mlgcn.data.inference.decimal_marks import Marks

FREE_TEXT = "free text, with too many different values to be categories"
PICTURES = "paths of pictures"
PICTURES_ADVICE = f"{spelled('images')} learns from the pictures"
SPLIT = "the names of a split's parts"
TEXT_ADVICE = f"{spelled('text')} learns from a column's words"

# Up to this many values count as categories even if most occur once.
_FEW_CATEGORIES = 20
_BOOLEAN = re.compile("true|false")
_NUMBER_LIST = re.compile(r"[\[({] ?(?=.*\d\.)[-+\d.e]+([,; ]+[-+\d.e]+)+,? ?[\])}]")
_MONTH = r"(\d{1,2}|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)"
_DATE = re.compile(
    rf"(\d{{1,4}}([-/.]|(?= [a-z])) ?{_MONTH}[-/. ]|(?=[a-z]){_MONTH} \d{{1,2}},? )\d{{1,4}}"
    r"([ t]\d{1,2}:\d.*)?"
)


# Seconds since 1970, from 2001 to 2033, and the same in ms, µs or ns.
_TIME_STAMPS = [(10**power, 2 * 10**power) for power in (9, 12, 15, 18)]
_TIME_NAME = re.compile(r"time|date|creat|updat|modif|epoch|(^|[\W_])(utc|ts|at)$")


class Guesses(NamedTuple):
    """What a file's candidate features turned out to be.

    Attributes:
        features: The feature that each usable column is. Columns of numbers are parsed.
        decimal_mark: "." or ",", if the file shows one.
        left_out: Why each of the other columns cannot be used.
    """

    features: dict[Column, Feature]
    decimal_mark: str | None
    left_out: dict[str, str]


def guess_features(
    table: Table, columns: Sequence[Column], kinds: Mapping[str, GivenKind]
) -> Guesses:
    """Decides what each column holds, unless the user gave its kind."""
    known = {c: _given_feature(table, c, kinds[c.name]) for c in columns if c.name in kinds}
    known |= {c: f for c in columns if c not in known and (f := _stored_list_feature(c))}
    undecided = [c for c in columns if c not in known and _may_be_feature(table, c)]
    numbers, marks = read_numbers(table, known, undecided)
    known |= {c: Feature(c.name) for c in undecided if c in numbers or holds_numbers(c)}
    known |= {c: f for c in undecided if c not in known and (f := _guess(table, c))}

    left_out = {column.name: _why_unusable(column) for column in columns if column not in known}
    for column in undecided:
        if column in known and _are_time_stamps(numbers.get(column, column)):
            left_out[column.name] = "dates"
        elif column in known and names_a_split(known[column].categories):
            left_out[column.name] = SPLIT
    features = {numbers.get(c, c): known[c] for c in columns if c.name not in left_out}
    return Guesses(features, marks.decimal if marks else None, left_out)


def names_pictures(column: Column) -> bool:
    """Tells whether the column's first cells all end as the names of pictures do."""
    return bool(cells := sample(column)) and all(cell.endswith(SUFFIXES) for cell in cells)


def read_numbers(
    table: Table,
    features: Mapping[Column, Feature],
    undecided: Sequence[Column] = (),
    trained: Schema | None = None,
) -> tuple[dict[Column, Column], "Marks | None"]:
    """Parses the columns whose numbers are written as strings. Also returns any marks.

    Args:
        table: The file.
        features: Columns whose kinds are known.
        undecided: Columns that are parsed only if they turn out to hold numbers.
        trained: The schema of the training file, if these are new rows.
    """
    # A model that was fitted on a boolean array calls it numbers, but a file has true and false.
    units = {
        column: feature.unit
        for column, feature in features.items()
        if feature.kind == "number" and not _starts_with_only(column, _BOOLEAN)
    }
    for column, unit in units.items():
        if unit and isinstance(dense := expanded(column), NumberColumn):
            table.check_cells(column, ~np.isnan(dense.values), f"lacks the column's unit, {unit!r}")
    if not (strings := [c for c in (*units, *undecided) if isinstance(c, StringColumn)]):
        return {}, None
    from mlgcn.data.inference.numerals import parse_numbers  # Imports pyarrow.

    return parse_numbers(table, strings, units, trained)


def _starts_with_only(column: Column, pattern: re.Pattern[str]) -> bool:
    """Tells whether the column holds strings, of which the first few all match."""
    return bool(cells := sample(column)) and all(map(pattern.fullmatch, cells))


def _given_feature(table: Table, column: Column, kind: GivenKind) -> Feature:
    if kind == "number":
        if not isinstance(column, StringColumn):
            return Feature(column.name)
        from mlgcn.data.inference.units import usual_unit  # Imports pyarrow.

        return Feature(column.name, unit=usual_unit(column.cells))
    if kind == "list":
        delimiter = lists.unusual_delimiter(column)
        cells: Iterable[list[str]] = lists.split_cells(column, delimiter)
    else:
        delimiter, cells = None, (_filled([cell]) for cell in column.words.distinct)
    words, uses = [], collections.Counter[str]()
    for items, rows in zip(cells, column.words.counts().tolist(), strict=True):
        words += items
        uses.update(dict.fromkeys(map(category_key, items), rows))
    if not uses:
        raise table.column_error(
            column.name,
            f"column {quote(column.name)} is empty; leave it out with {spelled('ignore')}",
        )
    kept = set(sorted(uses, key=lambda key: (-uses[key], key))[: limits.MAX_CATEGORIES])
    if len(kept) < len(uses):
        notify(
            f"{table.path}: kept the {len(kept):,} commonest of the {len(uses):,} values in "
            + quote(column.name)
        )
    categories = _categories(word for word in words if category_key(word) in kept)
    return Feature(column.name, kind, categories, delimiter=delimiter)


def _may_be_feature(table: Table, column: Column) -> bool:
    if _starts_with_only(column, _NUMBER_LIST):
        raise table.column_error(
            column.name,
            f"column {quote(column.name)} holds lists of numbers as text; give each number a "
            f"column, save the lists as Parquet, or leave it out with {spelled('ignore')}",
        )
    # Without names a column is known by its position, so even an empty one must stay.
    is_empty = table.named and isinstance(column, StringColumn) and not column.sample
    return not (is_empty or _starts_with_only(column, _DATE) or names_pictures(column))


def _are_time_stamps(column: Column) -> bool:
    if not isinstance(column, NumberColumn) or not _TIME_NAME.search(fold(column.name)):
        return False
    values = column.values[~np.isnan(column.values)].astype(float)
    return len(values) > 0 and any(a <= values.min() <= values.max() < b for a, b in _TIME_STAMPS)


def _why_unusable(column: Column) -> str:
    if not _filled_words(column):
        return "empty"
    if _starts_with_only(column, _DATE):
        return "dates"
    return PICTURES if names_pictures(column) else FREE_TEXT


def _guess(table: Table, column: Column) -> Feature | None:
    """Returns the feature that a column of words is, or None for free text."""
    if isinstance(column, CategoryColumn | SparseColumn):
        nameless = _declared_feature(column.categories, len(table.row_numbers))
        return nameless and Feature(column.name, nameless.kind, nameless.categories)
    if _are_yes_no(column.words.distinct):
        return Feature(column.name, "yes_no")
    if feature := _list_feature(column):
        return feature
    categories, rows = _categories(_filled_words(column)), _filled_rows(column)
    if len(categories) == rows > 2 or not 0 < len(categories) <= _most_categories(rows):
        return None
    return Feature(column.name, "category", categories)


@functools.lru_cache(maxsize=16)  # The columns of a wide file declare the same few lists.
def _declared_feature(declared: tuple[str, ...], rows: int) -> Feature | None:
    if _are_yes_no(declared):
        return Feature("", "yes_no")
    words = _filled(declared)
    if set(words) <= {"0", "1"}:
        return Feature("")
    categories = tuple({category_key(word): word for word in words}.values())
    is_free_text = len(categories) > _most_categories(rows)
    return None if is_free_text else Feature("", "category", categories)


def _stored_list_feature(column: Column) -> Feature | None:
    """Recognises a format's own lists early, because a list of one number looks like a number."""
    return _list_feature(column) if isinstance(column, StringColumn) and column.delimiter else None


def _list_feature(column: Column) -> Feature | None:
    cells, most = [], _most_categories(_filled_rows(column))
    keys: set[str] = set()
    for items in lists.split_cells(column, None):
        cells.append(items)
        keys.update(map(category_key, items))
        if len(keys) > most:
            return None
    several = [w for w, items in zip(column.words.distinct, cells, strict=True) if len(items) > 1]
    if not several:
        return None
    is_stored = isinstance(column, StringColumn) and column.delimiter
    is_evident = is_stored or all(map(is_written_as_list, several))
    if not is_evident and not lists.are_lists(cells, column.words.counts().tolist()):
        return None
    return Feature(column.name, "list", _categories(item for items in cells for item in items))


def _are_yes_no(cells: Iterable[str]) -> bool:
    """Returns whether the cells hold yes and no, in some spelling, and nothing else."""
    words = set(map(fold, cells)) - set(MISSING)
    pairs = [{"no", "yes", "false", "true"}, *map(set, NO_YES_PAIRS)]
    return bool(words) and any(words <= pair for pair in pairs)


def _categories(words: Iterable[str]) -> tuple[str, ...]:
    # Each category keeps its last spelling in this order: the shortest, preferring lower case.
    ordered = sorted(set(words), key=lambda word: (category_key(word), -len(word), word))
    return tuple({category_key(word): word for word in ordered}.values())


def _most_categories(filled_rows: int) -> int:
    return max(_FEW_CATEGORIES, min(filled_rows // 2, limits.MAX_CATEGORIES))


def _filled_words(column: Column) -> list[str]:
    return _filled(abridged(column).words.distinct)


def _filled(cells: Iterable[str]) -> list[str]:
    return [normalise(word) for word in cells if word not in BLANKS]


def _filled_rows(column: Column) -> int:
    return int(column.words.map([word not in BLANKS for word in column.words.distinct]).sum())
