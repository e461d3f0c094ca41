"""Reads rows that are given as dictionaries, as the training file's columns were read."""

import datetime
import decimal
import math
import numbers
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import InputError, listing, quote
from .columns import Categories, Feature, word_value
from .list_cells import split_cell
from .spelling import BLANKS, NO_NUMBER, TRUTH_VALUES, fold, normalise

_BLOCKS = {"text": "texts", "images": "pictures"}
_LISTS = (list, tuple, set, frozenset, np.ndarray)
_NUMBERS = (numbers.Real, decimal.Decimal, np.bool_)
# pandas' missing values, which are known by name so that pandas need not be imported.
_MISSING_TYPES = ("NoneType", "NAType", "NaTType")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_AMOUNT = re.compile(
    r"(?P<sign>[+-]?)(?P<before>[^\d.,+-]*?)\s*(?P<number>[+-]?[\d.,]+(?:[eE][+-]?\d+)?)(?P<after>\D*)"
)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
# A number such as 1.250, which is 1250 in some countries and 1.25 in others.
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")


class RecordReader:
    """Turns rows into the blocks `numbers` [m, d] and any strings `texts` and `pictures` [m, t]."""

    def __init__(
        self,
        features: Sequence[Feature],
        named: bool,
        other_columns: Collection[str],
        decimal_mark: str | None,
        durations_in_ticks: bool = False,
    ) -> None:
        """Takes the fields of the model's schema. Its id and labels are among `other_columns`."""
        self._features, self._named, self._decimal_mark = features, named, decimal_mark
        self._takes_durations = not durations_in_ticks
        self._names = [feature.name for feature in features]
        self._known = set(map(fold, [*self._names, *other_columns]))
        self._categories = {f.name: Categories(f) for f in features if f.categories}
        self._raw_names = [feature.name for feature in features if feature.is_raw]

    def read(self, rows: Sequence[Any], first_number: int) -> dict[str, np.ndarray]:
        """Returns the blocks, or raises `InputError` with the number of the first bad row."""
        encoded, texts = [], []
        for number, row in enumerate(rows, first_number):
            try:
                cells = list(zip(self._features, self._cells(row), strict=True))
                encoded.append([x for f, cell in cells if not f.is_raw for x in self._of(f, cell)])
                texts.append([_text(feature, cell) for feature, cell in cells if feature.is_raw])
            except InputError as error:
                raise InputError(f"row {number} (counting from 0) {error}") from None
        blocks = {"numbers": np.array(encoded, float)}
        kinds = np.array([feature.kind for feature in self._features if feature.is_raw], object)
        raw = {name: np.array(texts, object)[:, kinds == kind] for kind, name in _BLOCKS.items()}
        return blocks | {name: cells for name, cells in raw.items() if cells.shape[1]}

    def _cells(self, row: Any) -> Sequence[Any]:
        """Returns the row's cell for each feature."""
        if isinstance(row, str | os.PathLike) and self._names == self._raw_names[:1]:
            return [row]
        if isinstance(row, list | tuple | np.ndarray) and not self._named:
            if len(row) != len(self._names):
                raise InputError(
                    f"has {len(row):,} values, and the model needs {len(self._names):,}"
                )
            return list(row)
        if not isinstance(row, Mapping):
            kind, keys = type(row).__name__, listing(self._names)
            raise InputError(f"is of type {kind}; give a dictionary with the keys {keys}")
        if all(name in row for name in self._names):
            return [row[name] for name in self._names]
        return self._matched_loosely(row)

    def _matched_loosely(self, row: Mapping[Any, Any]) -> list[Any]:
        """Matches keys in any letter case, nested fields and vectors. An absent cell is missing."""
        found: dict[str, Any] = {}
        unknown = []
        for key, value in row.items():
            parts = {fold(name): part for name, part in _parts(str(key), value)}
            found |= parts
            if self._known.isdisjoint(parts):
                unknown.append(str(key))
        absent = [name for name in self._names if name not in row and fold(name) not in found]
        lacks_raw = self._raw_names and set(absent).issuperset(self._raw_names)
        # Beside an unknown key, an absent one is probably misspelt.
        if lacks_raw or absent == self._names or (absent and unknown):
            instead = f", and has {listing(unknown)}" if unknown else ""
            raise InputError(f"lacks {listing(absent)}{instead}; give None for a missing value")
        return [row[name] if name in row else found.get(fold(name)) for name in self._names]

    def _of(self, feature: Feature, cell: Any) -> list[float]:
        """Returns the values of the feature's encoded columns."""
        if feature.categories:
            return self._indicators(feature, cell)
        if _is_missing(cell):
            return [math.nan]
        if feature.kind == "number":
            return [self._number(feature, cell)]
        value = word_value(_word(feature, cell))
        if value is None or not (value in (0, 1) or math.isnan(value)):
            raise _wrong(feature, cell, "is not yes or no")
        return [value]

    def _indicators(self, feature: Feature, cell: Any) -> list[float]:
        if feature.kind == "list" and isinstance(cell, _LISTS):
            items = [item for part in cell if (item := normalise(_word(feature, part)))]
            word = ";".join(items)
        else:
            word = _word(feature, cell)
            items = split_cell(word, feature.delimiter) if feature.kind == "list" else [word]
        ones = self._categories[feature.name].read(word, items).ones
        return [math.nan if ones is None else float(j in ones) for j in range(feature.width)]

    def _number(self, feature: Feature, cell: Any) -> float:
        if isinstance(cell, datetime.timedelta | np.timedelta64):
            if not self._takes_durations:
                raise _wrong(feature, cell, "is a duration; give it in the training data's unit")
            return float(np.timedelta64(cell) / np.timedelta64(1, "s"))
        if isinstance(cell, _NUMBERS) and not feature.unit:
            value = float(cell) if abs(cell) < 2**1023 else math.inf  # type: ignore[operator]
        else:
            value = self._parsed(feature, cell)
        if math.isinf(value):
            raise _wrong(feature, value, "is not finite")
        return value

    def _parsed(self, feature: Feature, cell: Any) -> float:
        """Reads a number that is written as text."""
        text = _word(feature, cell).replace("\N{MINUS SIGN}", "-")
        if fold(text) in NO_NUMBER:
            return math.nan
        if fold(text) in ("false", "true"):
            return TRUTH_VALUES[fold(text)]
        parts = _AMOUNT.fullmatch(text)
        if parts and (parts["before"] + parts["after"]).strip() == feature.unit:
            number = parts["sign"] + parts["number"]
        elif feature.unit:
            raise _wrong(feature, cell, f"is not a number in the unit {quote(feature.unit)}")
        else:
            number = text
        if self._decimal_mark == ",":
            if _AMBIGUOUS.fullmatch(number):
                raise _wrong(feature, cell, "may have a decimal point or a thousands separator")
            number = number.replace(",", ".")
        elif _GROUPED.fullmatch(number) and (self._decimal_mark or "." in number):
            number = number.replace(",", "")
        if not _NUMBER.fullmatch(number):
            raise _wrong(feature, cell, "is not a plain number")
        return float(number)


def _parts(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yields a cell, and its parts under the names that a file gives them: `data.text`, `x_0`."""
    yield name, value
    if isinstance(value, Mapping):
        for key, field in value.items():
            yield from _parts(f"{name}.{key}", field)
    elif isinstance(value, list | tuple | np.ndarray):
        yield from ((f"{name}_{place}", item) for place, item in enumerate(value))


def _is_missing(cell: Any) -> bool:
    is_nan = isinstance(cell, float | np.floating | decimal.Decimal) and math.isnan(cell)
    return is_nan or type(cell).__name__ in _MISSING_TYPES


def _word(feature: Feature, cell: Any) -> str:
    """Returns one value as a file would spell it."""
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, os.PathLike):
        return str(cell)
    if _is_missing(cell):
        return ""
    if isinstance(cell, (*_NUMBERS, datetime.date, datetime.time)):
        return str(cell).removesuffix(".0")
    raise InputError(
        f"has a value of type {type(cell).__name__} for {quote(feature.name)}; give a string or a "
        "number"
    )


def _text(feature: Feature, cell: Any) -> str:
    parts = cell if isinstance(cell, list | tuple) else [cell]
    text = " ".join(_word(feature, part) for part in parts)
    return "" if text in BLANKS else text


def _wrong(feature: Feature, cell: Any, problem: str) -> InputError:
    return InputError(f"has {quote(str(cell))} for {quote(feature.name)}, which {problem}")
