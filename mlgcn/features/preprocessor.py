"""All of a model's transformers, whose columns side by side are a method's input."""

import collections
import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, hstack

from mlgcn.errors import listing, notify
from mlgcn.features.blocks import Blocks, RawRows, blocks_of
from mlgcn.features.counts import Counts
from mlgcn.features.embeddings import Embeddings
from mlgcn.features.numbers import Numbers
from mlgcn.features.pictures import PictureEmbeddings, Pictures
from mlgcn.features.positions import Positions
from mlgcn.features.text import Text
from mlgcn.features.transformer import Pieces, Preprocessing, Transformer, Views
from mlgcn.portable.text import Vocabulary
from mlgcn.validation import Features

# Every transformer, under the name that it is saved by, in the order of its `view`. A block gets
# the first that `suits` its training rows.
TRANSFORMERS: dict[str, type[Transformer]] = {
    "counts": Counts,
    "numbers": Numbers,
    "positions": Positions,
    "pictures": Pictures,
    "picture_embeddings": PictureEmbeddings,
    "embeddings": Embeddings,
    "text": Text,
}


@dataclasses.dataclass(frozen=True, eq=False)
class Preprocessor:
    """The fitted `transformers` by name, and the `settings` that they were fitted with."""

    settings: Preprocessing
    transformers: Mapping[str, Transformer]

    def __str__(self) -> str:
        used = (each for each in self.transformers.values() if each.width)
        return ", ".join(f"{each.width:,} {each.description}" for each in used)

    @classmethod
    def fit(cls, settings: Preprocessing, x: RawRows) -> tuple[Self, Features]:
        """Fits a transformer to each block of the training rows. Also returns them, transformed."""
        transformers, parts = {}, []
        for name, cells in _choose_transformers(x, settings).items():
            transformers[name], part = TRANSFORMERS[name].fit(cells, settings)
            parts.append(part)
        return cls(settings, transformers), _side_by_side(parts)

    def apply(self, x: RawRows) -> Features:
        """Turns m raw rows into float32 [m, width], which is sparse if any block's columns are."""
        return _side_by_side([transformer.apply(cells) for transformer, cells in self._with(x)])

    @property
    def width(self) -> int:
        """How many columns `apply` gives."""
        return sum(transformer.width for transformer in self.transformers.values())

    @property
    def views(self) -> Views | None:
        """Which columns hold what, or None if they are all numbers."""
        widths = dict.fromkeys(Views._fields, 0)
        for transformer in self.transformers.values():
            widths[transformer.view] = widths.get(transformer.view, 0) + transformer.width
        if widths["numbers"] == self.width:
            return None
        return Views(widths["numbers"], widths["embeddings"])

    @property
    def vocabularies(self) -> Sequence[Vocabulary]:
        """The vocabulary of each column of text."""
        text = self.transformers.get("text")
        return text.vocabularies if isinstance(text, Text) else ()

    def blank_row(self) -> Blocks:
        """Returns one raw row in which every cell is missing or empty."""
        return Blocks({each.block: each.blank_row() for each in self.transformers.values()})

    def to_arrays(self) -> dict[str, Any]:
        """Returns what a model saves."""
        return {name: transformer.to_arrays() for name, transformer in self.transformers.items()}

    @classmethod
    def from_arrays(cls, settings: Preprocessing, arrays: Mapping[str, Any]) -> Self:
        """Undoes `to_arrays`."""
        names = sorted(arrays, key=list(TRANSFORMERS).index)
        return cls(settings, {name: TRANSFORMERS[name].from_arrays(arrays[name]) for name in names})

    def squeezed_columns(self, x: RawRows) -> list[int]:
        """Returns the columns in which, under min-max alone, extreme cells squeeze the rest."""
        return sorted(j for each, cells in self._with(x) for j in each.squeezed_columns(cells))

    def wild_counts(self, x: RawRows) -> collections.Counter[int]:
        """Counts the cells of these raw rows that are bounded, by the position of their column."""
        by_block = (collections.Counter(each.wild_counts(cells)) for each, cells in self._with(x))
        return sum(by_block, collections.Counter[int]())

    def notify_of_long_tails(self, column_names: Sequence[str]) -> None:
        """Tells the user which columns are scaled by their quantiles, if any are."""
        for transformer in self.transformers.values():
            if names := [column_names[j] for j in transformer.long_tailed()]:
                notify(f"scaled {listing(names)} by quantiles, because of a very long tail")

    def _with(self, x: RawRows) -> Iterator[tuple[Transformer, Any]]:
        blocks = blocks_of(x)
        return ((each, blocks[each.block]) for each in self.transformers.values())


def estimate_values(x: RawRows, settings: Preprocessing) -> int | None:
    """Estimates how many values these rows will store, or returns None if they will be dense."""
    chosen = _choose_transformers(x, settings)
    sparse = {name: TRANSFORMERS[name].estimate_values(cells) for name, cells in chosen.items()}
    if set(sparse.values()) == {None}:
        return None
    return sum(math.prod(chosen[name].shape) if n is None else n for name, n in sparse.items())


def excerpts(x: RawRows) -> list[str] | None:
    """Returns a line for each row by which a person can recognise it, if any block gives one."""
    blocks = blocks_of(x)
    kinds = (kind for kind in TRANSFORMERS.values() if kind.block in blocks)
    return next(filter(None, (kind.excerpts(blocks[kind.block]) for kind in kinds)), None)


def pieces_of(x: RawRows) -> Pieces:
    """Returns the pieces of the last block that has any, so text counts before numbers."""
    chosen = reversed(_choose_transformers(x, Preprocessing()).items())
    return next(filter(None, (TRANSFORMERS[name].pieces(cells) for name, cells in chosen)))


def copies_in(x: RawRows) -> np.ndarray:
    """Returns the pairs of rows [2, p] that any one block shows to be duplicates."""
    chosen = _choose_transformers(x, Preprocessing()).items()
    return np.hstack([TRANSFORMERS[name].copies(cells) for name, cells in chosen])


def _choose_transformers(x: RawRows, settings: Preprocessing) -> dict[str, Any]:
    """Returns each block under the name of the transformer that suits it."""
    waiting, chosen = dict(blocks_of(x)), {}
    for name, kind in TRANSFORMERS.items():
        if kind.block in waiting and kind.suits(waiting[kind.block], settings):
            chosen[name] = waiting.pop(kind.block)
    return chosen


def _side_by_side(parts: Sequence[Features]) -> Features:
    if len(parts) == 1:
        return parts[0]
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.hstack(parts)
    joined = hstack(list(map(csr_array, parts)), format="csr", dtype=np.float32)
    joined.sort_indices()
    return joined
