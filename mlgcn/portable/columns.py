"""What a column of the training file holds, and what one of its cells means."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..errors import listing, quote
from .spelling import BLANKS, MISSING, TRUTH_VALUES, as_number, category_key, fold

_ENCODED_KINDS = ("number", "yes_no", "category", "list")


@dataclasses.dataclass(frozen=True)
class Feature:
    """A column of the file that gives one or more columns of `x`.

    Attributes:
        name: The column's name.
        kind: What its cells hold: "number", "yes_no", "category", "list", or a raw kind, such as
            "text".
        categories: The values of a "category" column, or the items of a "list" column, in the
            order of their encoding.
        unit: What is written beside each cell of a "number" column, such as "kg".
        delimiter: What separates the items of a "list", if it is none of the usual marks.
    """

    name: str
    kind: str = "number"
    categories: tuple[str, ...] = ()
    unit: str = ""
    delimiter: str | None = None

    @property
    def is_raw(self) -> bool:
        """Whether its cells stay unencoded, in a block of their own."""
        return self.kind not in _ENCODED_KINDS

    @property
    def indicated(self) -> tuple[str, ...]:
        """The categories that get a 0/1 column: all of them, or only the second of a pair."""
        is_pair = self.kind == "category" and len(self.categories) == 2
        return self.categories[1:] if is_pair else self.categories

    @property
    def width(self) -> int:
        """How many columns of `x` it gives."""
        return len(self.indicated) if self.categories else 1

    @property
    def encoded_names(self) -> list[str]:
        """The names of its columns in `x`."""
        return [f"{self.name}={category}" for category in self.indicated] or [self.name]

    @property
    def description(self) -> str:
        """Its kind, in words."""
        if self.categories:
            return f"{self.kind} of {len(self.categories):,}: {listing(self.categories, most=4)}"
        if self.unit:
            return f"number, in {quote(self.unit)}"
        return "yes or no" if self.kind == "yes_no" else self.kind

    def spelled(self, values: np.ndarray) -> str:
        """Returns a cell that is not missing in words, given its encoded `values` [width]."""
        if self.kind == "number":
            return f"{values[0]:.6g}{self.unit}"
        if self.kind == "yes_no":
            return "yes" if values[0] else "no"
        if len(self.indicated) < len(self.categories):
            return self.categories[int(values[0])]
        return ";".join(itertools.compress(self.categories, values))


class Indicators(NamedTuple):
    """What a cell of a category or a list holds.

    Attributes:
        ones: The places of its 0/1 columns that are 1, or None if all of them are unknown.
        unseen: Its items that training never saw.
    """

    ones: set[int] | None
    unseen: list[str]


class Categories:
    """Reads the cells of a feature that is a category or a list."""

    def __init__(self, feature: Feature) -> None:
        self._is_list = feature.kind == "list"
        self._known = set(map(category_key, feature.categories))
        self._places = {category_key(each): j for j, each in enumerate(feature.indicated)}

    def read(self, cell: str, items: Iterable[str]) -> Indicators:
        """Takes a cell and its `items`. A category's cell is its only item."""
        if cell in BLANKS and category_key(cell) not in self._known:
            is_empty_list = self._is_list and cell == ""
            return Indicators(set() if is_empty_list else None, [])
        keys = {item: category_key(item) for item in items}
        unseen = [item for item, key in keys.items() if key not in self._known]
        if unseen and len(self._places) < len(self._known):  # Here 0 would mean the first category.
            return Indicators(None, unseen)
        return Indicators({self._places[k] for k in keys.values() if k in self._places}, unseen)


@functools.lru_cache(maxsize=256)  # The columns of a wide file declare the same few words.
def word_value(word: str) -> float | None:
    """Returns the value of a number, a yes or a no; NaN if it is missing; and otherwise None."""
    word = fold(word)
    return math.nan if word in MISSING else TRUTH_VALUES.get(word, as_number(word))
