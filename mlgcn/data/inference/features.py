"""Features: what kind each column is, and the matrix that the columns encode to."""

import re
from collections.abc import Sequence

import numpy as np

from mlgcn.data import limits
from mlgcn.data.schema import Feature
from mlgcn.data.spelling import (
    BLANKS,
    MISSING,
    NO_YES_PAIRS,
    TRUTH_VALUES,
    as_number,
    fold,
    listing,
    quote,
    tidy,
)
from mlgcn.data.table import CategoryColumn, Column, NumberColumn, Table, TextColumn
from mlgcn.errors import notify

# Up to this many values count as categories even if most occur once.
_FEW_CATEGORIES = 20
_BOOLEAN = re.compile("true|false")
_NUMBER_LIST = re.compile(r"[\[({] ?(?=.*\d\.)[-+\d.e]+([,; ]+[-+\d.e]+)+,? ?[\])}]")
_MONTH = r"(\d{1,2}|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)"
_DATE = re.compile(
    rf"(\d{{1,4}}([-/.]|(?= [a-z])) ?{_MONTH}[-/. ]|(?=[a-z]){_MONTH} \d{{1,2}},? )\d{{1,4}}"
    r"([ t]\d{1,2}:\d.*)?"
)


def learn_features(
    table: Table, columns: Sequence[Column]
) -> tuple[dict[Column, Feature], np.ndarray, str | None]:
    """Decides what each column holds, and encodes it.

    Returns:
        The feature that each usable column is, the matrix [n, d], and the decimal mark. Names,
        free text, dates and empty columns are not usable.
    """
    if lists := [c for c in columns if _starts_with_only(c, _NUMBER_LIST)]:
        raise table.error(
            f"column {quote(lists[0].name)} holds lists of numbers as text; give each number a "
            "column, save the lists as Parquet, or remove the column"
        )
    # Without names a column is known by its position, so even an empty one must stay.
    columns = [c for c in columns if not (table.named and _is_empty(c))]
    columns = [c for c in columns if not _starts_with_only(c, _DATE)]
    numbers, decimal_mark = _numbers(table, columns, all_numeric=False)
    inferred = {c: Feature(c.name) if c in numbers else _word_feature(c) for c in columns}
    features = {column: feature for column, feature in inferred.items() if feature}
    if not features:
        raise table.error("has no feature columns, with numbers or categories, beside the labels")
    if encoded := [feature.name for feature in features.values() if feature.kind != "number"]:
        notify(f"{table.path}: encoded the categories of {listing(encoded)} as columns of 0 and 1")
    return features, _encode(table, features, numbers), decimal_mark


def why_unusable(column: Column) -> str:
    """Says what a column holds that `learn_features` left out."""
    if set(column.words.distinct) <= set(BLANKS):
        return "empty"
    if _starts_with_only(column, _DATE):
        return "dates"
    return "free text, with too many different values to be categories"


def encode_features(
    table: Table, features: dict[Column, Feature], decimal_mark: str | None
) -> np.ndarray:
    """Returns the matrix [m, d] of new rows, given the feature that each column must be."""
    numeric = [column for column, feature in features.items() if feature.kind == "number"]
    # A model fitted in Python knows a boolean column as numbers; a file spells it out.
    numeric = [column for column in numeric if not _starts_with_only(column, _BOOLEAN)]
    numbers, _ = _numbers(table, numeric, all_numeric=True, trained_mark=decimal_mark)
    return _encode(table, features, numbers)


def _numbers(
    table: Table, columns: Sequence[Column], *, all_numeric: bool, trained_mark: str | None = None
) -> tuple[dict[Column, np.ndarray], str | None]:
    numbers: dict[Column, np.ndarray] = {
        column: column.values for column in columns if isinstance(column, NumberColumn)
    }
    if text := [column for column in columns if isinstance(column, TextColumn)]:
        from mlgcn.data.inference.numerals import parse_numbers  # Imports pyarrow.

        parsed, mark = parse_numbers(
            table, text, all_numeric=all_numeric, trained_mark=trained_mark
        )
        return numbers | parsed, mark
    return numbers, None


def _starts_with_only(column: Column, pattern: re.Pattern[str]) -> bool:
    sample = column.sample if isinstance(column, TextColumn) else []
    return bool(sample) and all(map(pattern.fullmatch, sample))


def _is_empty(column: Column) -> bool:
    return isinstance(column, TextColumn) and not column.sample


def _is_yes_no(column: Column) -> bool:
    """Returns whether the column holds yes and no, in some spelling, and nothing else."""
    words = set(map(fold, column.words.distinct)) - set(MISSING)
    pairs = [{"no", "yes", "false", "true"}, *map(set, NO_YES_PAIRS)]
    return bool(words) and any(words <= pair for pair in pairs)


def _word_feature(column: Column) -> Feature | None:
    if _is_yes_no(column):
        return Feature(column.name, "yes_no")
    words = [tidy(word) for word in column.words.distinct if word not in BLANKS]
    declared = isinstance(column, CategoryColumn)
    if declared and set(words) <= {"0", "1"}:
        return Feature(column.name)
    # Of the spellings of one category the last in this order stays: the shortest, in lower case.
    ordered = words if declared else sorted(words, key=lambda w: (_category_key(w), -len(w), w))
    categories = tuple({_category_key(word): word for word in ordered}.values())
    counts = [declared or word not in BLANKS for word in column.words.distinct]
    count, rows = len(categories), int(column.words.map(counts).sum())
    if count > max(_FEW_CATEGORIES, min(rows // 2, limits.MAX_CATEGORIES)):
        return None
    if not declared and count == rows > 2:
        return None
    return Feature(column.name, "category", categories) if categories else None


def _encode(
    table: Table, features: dict[Column, Feature], numbers: dict[Column, np.ndarray]
) -> np.ndarray:
    widths = [len(feature.encoded_names) for feature in features.values()]
    limits.check_shape(table.path, len(table.row_numbers), sum(widths))
    x = np.empty((len(table.row_numbers), sum(widths)))
    unseen = []
    for (column, feature), end, width in zip(
        features.items(), np.cumsum(widths), widths, strict=True
    ):
        if feature.kind == "category":
            x[:, end - width : end], new_words = _indicators(column, feature)
            unseen += [f"{column.name}={word}" for word in new_words]
            continue
        values = numbers[column] if column in numbers else _word_values(table, column, feature)
        if (infinite := np.isinf(values)).any():
            raise table.cell_error(column, infinite, "is not finite; correct it or leave it blank")
        x[:, end - 1] = values
    if unseen:
        notify(f"{table.path}: categories not seen in training match none: {listing(unseen)}")
    return x


def _word_values(table: Table, column: Column, feature: Feature) -> np.ndarray:
    """Returns the values [n] of a column of declared numbers, or of yes and no."""
    words = map(fold, column.words.distinct)
    values = [np.nan if w in MISSING else TRUTH_VALUES.get(w, as_number(w)) for w in words]
    if feature.kind == "yes_no":
        values = [v if v is not None and (v in (0, 1) or np.isnan(v)) else None for v in values]
    if (wrong := column.words.map([value is None for value in values])).any():
        expected = "a number" if feature.kind == "number" else "yes or no"
        raise table.cell_error(column, wrong, f"is not {expected}, as this column was in training")
    return column.words.map(np.array(values, dtype=float))


def _indicators(column: Column, feature: Feature) -> tuple[np.ndarray, list[str]]:
    """Returns the 0/1 columns [n, width] of a categorical feature, and the unseen categories."""
    known = set(map(_category_key, feature.categories))
    position = {_category_key(category): j for j, category in enumerate(feature.indicated)}
    row_of_word = np.zeros((len(column.words.distinct), len(position)))
    unseen = []
    for row, word in zip(row_of_word, column.words.distinct, strict=True):
        if (key := _category_key(word)) in position:
            row[position[key]] = 1
        elif word in BLANKS:
            row[:] = np.nan
        elif key not in known:
            unseen.append(word)
            if len(known) == 2:
                row[:] = np.nan  # Here 0 would mean the first category.
    return column.words.map(row_of_word), unseen


def _category_key(word: str) -> str:
    """Returns a key that is equal for "Red" and "red.", and for 2 and 2.0."""
    return re.sub(r"(?<=\w)\.$|(?<=\d)\.0+$", "", fold(word))
