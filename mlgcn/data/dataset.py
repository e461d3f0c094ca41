"""The records that loading returns."""

import dataclasses
import hashlib

import numpy as np

from mlgcn.data.schema import Schema


@dataclasses.dataclass(frozen=True, eq=False)
class Dataset:
    """Rows with features and labels.

    Attributes:
        name: The catalogue name, or the file's name without its extensions.
        x: Features [n, d], float64, with NaN for missing cells.
        y: Labels [n, c], float32: 0, 1, or NaN where unknown.
        feature_names: The d names, with categories encoded.
        label_names: The c names.
        ids: The n identifiers as written, if the file has any.
        row_numbers: [n], where each row is in its file, counted from 1.
        schema: How to read new rows as these were read.
    """

    name: str
    x: np.ndarray = dataclasses.field(repr=False)
    y: np.ndarray = dataclasses.field(repr=False)
    feature_names: list[str] = dataclasses.field(repr=False)
    label_names: list[str]
    ids: list[str] | None = dataclasses.field(repr=False)
    row_numbers: np.ndarray = dataclasses.field(repr=False)
    schema: Schema = dataclasses.field(repr=False)

    def sha256(self) -> str:
        """Returns a hash of the shapes and values of `x` and `y`."""
        digest = hashlib.sha256(repr((self.x.shape, self.y.shape)).encode())
        digest.update(np.ascontiguousarray(self.x, "<f8").data)
        digest.update(np.ascontiguousarray(self.y, "<f4").data)
        return digest.hexdigest()


@dataclasses.dataclass(frozen=True, eq=False)
class Rows:
    """New rows, encoded as the training rows were.

    Attributes:
        x: Features [m, d], float64, with NaN for missing cells.
        ids: The m identifiers as written, if the file has any.
        id_column: The name of the column that they came from.
        row_numbers: [m], where each row is in its file, counted from 1.
    """

    x: np.ndarray
    ids: list[str] | None
    id_column: str | None
    row_numbers: np.ndarray
