"""The records that loading returns."""

import dataclasses
import hashlib
import json
from typing import Any, NamedTuple

import numpy as np

from mlgcn.data import matrix
from mlgcn.data.edges import Edges
from mlgcn.data.raw_columns import raw_contents
from mlgcn.data.schema import Schema
from mlgcn.features.blocks import blocks_of


class ColumnUse(NamedTuple):
    """What a column of a file became.

    Attributes:
        name: The column's name.
        role: "feature", "label", "tags", "id", "group", "split" or "left out".
        detail: The kind of a feature, or why the column was left out. It may be empty.
    """

    name: str
    role: str
    detail: str


@dataclasses.dataclass(frozen=True, eq=False)
class Dataset:
    """Rows with features and labels.

    Attributes:
        name: The catalogue name, or the file's name without its extensions.
        x: Features [n, d], float64, with NaN for missing cells: an array or a `csr_array`. With
            raw columns, such as text, it is `Blocks`.
        y: Labels [n, c], float32: 0, 1, or NaN where unknown.
        feature_names: The d names, with categories encoded.
        label_names: The c names.
        ids: The n identifiers as written, if the file has any.
        row_numbers: [n], where each row is in its file, counted from 1.
        schema: How to read new rows as these were read.
        groups: [n], each row's group, numbered from 0, if rows must stay together in a split.
        named_group: Whether the groups came from `group=`, rather than from repeated ids.
        columns: What each column of the file became.
        standard_test: [n], True for the test rows of its own standard split, if it has one.
        standard_validation: [n], True for the rows that this split neither trains nor tests on.
        edges: The graph over the rows, if one is given.
    """

    name: str
    x: Any = dataclasses.field(repr=False)
    y: np.ndarray = dataclasses.field(repr=False)
    feature_names: list[str] = dataclasses.field(repr=False)
    label_names: list[str]
    ids: list[str] | None = dataclasses.field(repr=False)
    row_numbers: np.ndarray = dataclasses.field(repr=False)
    schema: Schema = dataclasses.field(repr=False)
    groups: np.ndarray | None = dataclasses.field(default=None, repr=False)
    named_group: bool = dataclasses.field(default=False, repr=False)
    columns: tuple[ColumnUse, ...] = dataclasses.field(default=(), repr=False)
    standard_test: np.ndarray | None = dataclasses.field(default=None, repr=False)
    standard_validation: np.ndarray | None = dataclasses.field(default=None, repr=False)
    edges: Edges | None = dataclasses.field(default=None, repr=False)

    @property
    def missing_cells(self) -> int:
        """How many of the file's feature cells are missing. An encoded category counts once."""
        return sum(self.missing_by_column().values())

    def missing_by_column(self) -> dict[str, int]:
        """Returns the number of missing cells in each of the file's feature columns."""
        return self.schema.missing_by_column(self.x)

    def sha256(self) -> str:
        """Returns a hash of `x`, `y` and `edges`, the same for a dense and a sparse `x`."""
        digest = matrix.sha256(blocks_of(self.x)["numbers"], self.y)
        if self.edges is not None:
            listed = (part.tobytes() for part in self.edges[:3])
            digest = hashlib.sha256(b"".join([digest.encode(), *listed])).hexdigest()
        if not (raw := raw_contents(self.x)):
            return digest
        revision = "".join(e.revision + e.prompt for e in self.schema.encoders.values()) or None
        content = json.dumps([digest, revision, *(block.tolist() for block in raw)])
        return hashlib.sha256(content.encode()).hexdigest()


@dataclasses.dataclass(frozen=True, eq=False)
class Rows:
    """New rows, encoded as the training rows were.

    Attributes:
        x: Features [m, d], float64, with NaN for missing cells: an array or a `csr_array`. With
            raw columns, such as text, it is `Blocks`.
        ids: The m identifiers as written, if the file has any.
        id_column: The name of the column that they came from.
        row_numbers: [m], where each row is in its file, counted from 1.
        missing_cells: How many feature cells the file leaves missing.
    """

    x: Any
    ids: list[str] | None
    id_column: str | None
    row_numbers: np.ndarray
    missing_cells: int = 0
