"""From columns whose kinds are known to the matrix of features."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from mlgcn.data import limits
from mlgcn.data.inference.lists import split_cells
from mlgcn.data.schema import Feature
from mlgcn.data.spelling import BLANKS, MISSING, TRUTH_VALUES, as_number, fold
from mlgcn.data.table import Column, NumberColumn, Table, TextColumn
from mlgcn.errors import listing, notify

_BOOLEAN = re.compile("true|false")


def read_numbers(
    table: Table,
    features: Mapping[Column, Feature],
    undecided: Sequence[Column] = (),
    *,
    are_new_rows: bool = False,
    trained_mark: str | None = None,
) -> tuple[dict[Column, np.ndarray], str | None]:
    """Returns the values [n] of each column of numbers, and the file's decimal mark.

    Args:
        table: The file.
        features: Columns whose kinds are known.
        undecided: Columns that are read only if they prove to hold numbers.
        are_new_rows: Whether a model needs these columns, so that none can be left out.
        trained_mark: The decimal mark of that model's training file.
    """
    # A model fitted in Python knows a boolean column as numbers; a file spells it out.
    units = {
        column: feature.unit
        for column, feature in features.items()
        if feature.kind == "number" and not starts_with_only(column, _BOOLEAN)
    }
    columns = [*units, *undecided]
    numbers: dict[Column, np.ndarray] = {
        column: column.values for column in columns if isinstance(column, NumberColumn)
    }
    for column in numbers:
        if units.get(column) and (bare := ~np.isnan(numbers[column])).any():
            raise table.cell_error(column, bare, f"lacks the column's unit, {units[column]!r}")
    if not (text := [column for column in columns if isinstance(column, TextColumn)]):
        return numbers, None
    from mlgcn.data.inference.numerals import parse_numbers  # Imports pyarrow.

    parsed, mark = parse_numbers(table, text, units, are_new_rows, trained_mark)
    return numbers | parsed, mark


def encode(
    table: Table, features: Mapping[Column, Feature], numbers: Mapping[Column, np.ndarray]
) -> tuple[np.ndarray, int]:
    """Returns the matrix [n, d], and how many of the columns' cells are missing."""
    widths = [len(feature.encoded_names) for feature in features.values()]
    limits.check_shape(table.path, len(table.row_numbers), sum(widths))
    x = np.empty((len(table.row_numbers), sum(widths)))
    unseen, missing = [], 0
    for (column, feature), end, width in zip(
        features.items(), np.cumsum(widths), widths, strict=True
    ):
        if feature.categories:
            row_of_word, is_missing, new_words = _indicators(column, feature)
            x[:, end - width : end] = column.words.map(row_of_word)
            missing += int(column.words.map(is_missing).sum())
            unseen += [f"{column.name}={word}" for word in new_words]
            continue
        values = numbers[column] if column in numbers else _word_values(table, column, feature)
        if (infinite := np.isinf(values)).any():
            raise table.cell_error(column, infinite, "is not finite; correct it or leave it blank")
        x[:, end - 1] = values
        missing += int(np.isnan(values).sum())
    if unseen:
        notify(f"{table.path}: categories not seen in training match none: {listing(unseen)}")
    return x, missing


def category_key(word: str) -> str:
    """Returns a key that is equal for "Red" and "red.", and for 2 and 2.0."""
    return re.sub(r"(?<=\w)\.$|(?<=\d)\.0+$", "", fold(word))


def starts_with_only(column: Column, pattern: re.Pattern[str]) -> bool:
    """Returns whether the column is text whose first filled cells all match."""
    sample = column.sample if isinstance(column, TextColumn) else []
    return bool(sample) and all(map(pattern.fullmatch, sample))


def _word_values(table: Table, column: Column, feature: Feature) -> np.ndarray:
    """Returns the values [n] of a column of declared numbers, or of yes and no."""
    words = map(fold, column.words.distinct)
    values = [np.nan if w in MISSING else TRUTH_VALUES.get(w, as_number(w)) for w in words]
    if feature.kind == "yes_no":
        values = [v if v is not None and (v in (0, 1) or np.isnan(v)) else None for v in values]
    if (wrong := column.words.map([value is None for value in values])).any():
        expected = "a number" if feature.kind == "number" else "yes or no"
        raise table.cell_error(column, wrong, f"is not {expected}, as this column must be")
    return column.words.map(np.array(values, dtype=float))


def _indicators(column: Column, feature: Feature) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Returns each distinct cell's 0/1 row and whether it is missing, and the unseen categories."""
    cells = column.words.distinct
    known = set(map(category_key, feature.categories))
    position = {category_key(category): j for j, category in enumerate(feature.indicated)}
    is_list = feature.kind == "list"
    item_lists = split_cells(column, feature.delimiter) if is_list else ([cell] for cell in cells)

    rows = np.zeros((len(cells), len(position)))
    is_missing = np.zeros(len(cells), bool)
    unseen = []
    for i, (cell, items) in enumerate(zip(cells, item_lists, strict=True)):
        if cell in BLANKS and category_key(cell) not in known:
            is_missing[i] = cell != "" or not is_list  # A blank list is an empty one.
            continue
        for item in items:
            if (key := category_key(item)) in position:
                rows[i, position[key]] = 1
            elif key not in known:
                unseen.append(item)
                if len(position) < len(known):
                    rows[i] = np.nan  # Here 0 would mean the first category.
    rows[is_missing] = np.nan
    return rows, is_missing, list(dict.fromkeys(unseen))
