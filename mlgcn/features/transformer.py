"""What every kind of block provides: a transformer that can fit, apply and save."""

import abc
import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from mlgcn.portable.sparse import Csr
from mlgcn.settings import Settings, setting
from mlgcn.validation import Features

View = Literal["numbers", "embeddings", "terms"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Preprocessing(Settings):
    """How numbers are scaled. `maps_tails` is off for a method with the trait `long_tails`."""

    robust: bool = setting(
        True, "Bound wild values and long tails before scaling; False scales by min-max alone."
    )
    scaling: str = setting(
        "auto",
        "'dense' scales each column to [0, 1], and 'sparse' divides all by one factor, which keeps "
        "zeros at zero; 'auto' takes 'sparse' for over 2,000 columns that are at least 90% zeros.",
        choices=("auto", "dense", "sparse"),
    )
    maps_tails: bool = True


class Views(NamedTuple):
    """Which columns of a method's input hold what, if it is more than numbers.

    Attributes:
        numbers: How many columns come first, and hold scaled numbers.
        embeddings: How many follow them, and hold embeddings. All the rest hold TF-IDF.
    """

    numbers: int
    embeddings: int


class Pieces(NamedTuple):
    """What a duplicate of a row would share with it, such as its words or its cells.

    Attributes:
        of_rows: Stores a value [n, v] for each piece that a row has.
        can_grow: Whether a duplicate may have many more, as a reply or a signed text does.
    """

    of_rows: csr_array
    can_grow: bool = False


class Transformer(abc.ABC):
    """Turns one block of raw rows into columns of a method's input.

    Attributes:
        block: The name of the block that it reads.
        view: What its columns are to a method: numbers, embeddings, or TF-IDF terms. See `Views`.
        description: What they are to a user, in a few words that follow their number.
        option: The option with which users name its columns, such as "text", if it reads raw cells.
    """

    block: ClassVar[str]
    view: ClassVar[View]
    description: ClassVar[str]
    option: ClassVar[str | None] = None

    @classmethod
    @abc.abstractmethod
    def fit(cls, cells: Any, settings: Preprocessing) -> tuple[Self, Features]:
        """Learns from the training rows' block. Also returns those rows, transformed."""

    @abc.abstractmethod
    def apply(self, cells: Any) -> Features:
        """Transforms the block of m rows into float32 [m, width]."""

    @property
    @abc.abstractmethod
    def width(self) -> int:
        """How many columns `apply` gives."""

    @abc.abstractmethod
    def blank_row(self) -> Any:
        """Returns the block of one row in which every cell is missing or empty."""

    @abc.abstractmethod
    def to_arrays(self) -> dict[str, Any]:
        """Returns what a model saves: arrays, in nested dictionaries and named tuples."""

    @classmethod
    @abc.abstractmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        """Undoes `to_arrays`."""

    @classmethod
    def read_cells(cls, cells: np.ndarray, folder: Path) -> np.ndarray:
        """Makes its block [n, t] from the strings [n, t] in a file that lies in `folder`."""
        return cells

    @classmethod
    def contents(cls, cells: Any) -> np.ndarray:
        """Returns a string for each raw cell [n, t], which depends only on what the cell holds."""
        return cells

    @classmethod
    def suits(cls, cells: Any, settings: Preprocessing) -> bool:
        """Tells whether to use this transformer, where a block has several to choose from."""
        return True

    @classmethod
    def estimate_values(cls, cells: Any) -> int | None:
        """Estimates how many values a sparse result will store, or is None for a dense one."""
        return None

    @classmethod
    def excerpts(cls, cells: Any) -> list[str] | None:
        """Returns a line for each row by which a person can recognise it, if the block has any."""
        return None

    @classmethod
    def pieces(cls, cells: Any) -> Pieces | None:
        """Cuts the rows into the pieces by which duplicates are found, if the block has any."""
        return None

    @classmethod
    def copies(cls, cells: Any) -> np.ndarray:
        """Returns the pairs of rows [2, p] that this block alone shows to be duplicates."""
        return np.zeros((2, 0), int)

    def wild_counts(self, cells: Any) -> Mapping[int, int]:
        """Counts the cells that `apply` will bound, by the position of their column."""
        return {}

    def long_tailed(self) -> Sequence[int]:
        """Returns the positions of the columns that are scaled by their quantiles."""
        return ()

    def squeezed_columns(self, cells: Any) -> set[int]:
        """Returns the columns in which, under min-max alone, extreme cells squeeze the rest."""
        return {*self.wild_counts(cells), *self.long_tailed()}


def to_scipy(x: Csr) -> csr_array:
    """Returns the same matrix as SciPy's, with its indices in 32 bits if they fit."""
    kind = np.int32 if len(x.data) < 2**31 else np.int64
    indices, starts = (part.astype(kind, copy=False) for part in (x.indices, x.indptr))
    return csr_array((x.data, indices, starts), shape=x.shape)


def nonzero_counts(counts: np.ndarray) -> dict[int, int]:
    """Returns the counts [d] that are not 0, by their position."""
    return {column: int(counts[column]) for column in np.flatnonzero(counts).tolist()}
