"""An encoder's embeddings, which have length 1 already and enter a method as they are."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np

from mlgcn.features.transformer import Preprocessing, Transformer, View


@dataclasses.dataclass(frozen=True)
class Embeddings(Transformer):
    """Puts a row's embeddings side by side. Their `shape` is (embedded columns, length of one)."""

    shape: tuple[int, ...]

    block = "embeddings"
    view: ClassVar[View] = "embeddings"
    description = "from the encoder"

    @classmethod
    def fit(cls, cells: np.ndarray, settings: Preprocessing) -> tuple[Self, np.ndarray]:
        fitted = cls(cells.shape[1:])
        return fitted, fitted.apply(cells)

    def apply(self, cells: np.ndarray) -> np.ndarray:
        return np.asarray(cells, np.float32).reshape(len(cells), self.width)

    @property
    def width(self) -> int:
        return math.prod(self.shape)

    def blank_row(self) -> np.ndarray:
        return np.zeros((1, *self.shape))

    def to_arrays(self) -> dict[str, Any]:
        return {"shape": np.array(self.shape)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        return cls(tuple(arrays["shape"].tolist()))
