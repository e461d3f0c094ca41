"""NumPy archives, which may also name their features, labels and rows."""

import dataclasses
import math
import zipfile

import numpy as np
import scipy.sparse

from mlgcn.data import limits
from mlgcn.data.inference import matrices
from mlgcn.data.matrix import Matrix
from mlgcn.data.source import Source
from mlgcn.data.spelling import tidy
from mlgcn.data.table import CategoryColumn, Table
from mlgcn.errors import quote

_NAMING_ARRAYS = ("feature_names", "label_names", "ids")
# The arrays in which `scipy.sparse.save_npz` keeps one matrix, and what that matrix is called here.
_SPARSE_PARTS = (
    "format",
    "shape",
    "data",
    "indices",
    "indptr",
    "row",
    "col",
    "coords",
    "offsets",
    "_is_array",
)
_SPARSE_NAME = "data"


def read(source: Source) -> Table:
    """Reads an .npz file. Nothing in it is unpickled."""
    content = source.read_archive()
    archive = zipfile.ZipFile(content)
    names = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
    headers = {name: _header(archive, name) for name in names}
    is_sparse = {"format", "shape", "data"} <= set(names)
    sparse_parts = [name for name in names if is_sparse and name in _SPARSE_PARTS]

    def check(name: str) -> None:
        shape, dtype = headers[name]
        if dtype.hasobject:
            raise source.error(
                f"{quote(name)} is pickled; save it as an array of numbers or str, or a sparse "
                "matrix with scipy.sparse.save_npz"
            )
        limits.check_bytes(source.name, math.prod(shape) * dtype.itemsize)

    def load(name: str) -> np.ndarray:
        check(name)
        with archive.open(f"{name}.npy") as member:
            return np.lib.format.read_array(member)

    def load_matrix(name: str) -> Matrix:
        if name not in sparse_parts:
            return load(name)
        for part in sparse_parts:
            check(part)
        content.seek(0)
        return scipy.sparse.load_npz(content)

    def texts(name: str, count: int) -> list[str]:
        if headers[name][0] != (count,):
            raise source.error(f"{quote(name)} has shape {headers[name][0]}, not ({count},)")
        return load(name).astype(str).tolist()

    shapes = {n: headers[n][0] for n in names if n not in (*_NAMING_ARRAYS, *sparse_parts)}
    if is_sparse:
        shapes[_SPARSE_NAME] = tuple(map(int, load("shape")))
    table = matrices.to_table(source, shapes, load_matrix, others={}, sparse=sparse_parts)
    width = len(table.columns) - len(table.declared_labels)
    features, labels = table.names[:width], table.names[width:]
    if "feature_names" in names:
        features = list(map(tidy, texts("feature_names", width)))
    if "label_names" in names and labels:
        labels = list(map(tidy, texts("label_names", len(labels))))
    columns = [
        column if column.name == name else dataclasses.replace(column, name=name)
        for column, name in zip(table.columns, features + labels, strict=True)
    ]
    if "ids" in names:
        rows = len(table.row_numbers)
        columns.append(CategoryColumn("id", tuple(texts("ids", rows)), np.arange(rows)))
    return dataclasses.replace(
        table,
        columns=columns,
        declared_labels=tuple(labels),
        blocks=dict.fromkeys(table.blocks, labels),
        named="feature_names" in names,
        declared_ids=("id",) if "ids" in names else (),
    )


def _header(archive: zipfile.ZipFile, name: str) -> tuple[tuple[int, ...], np.dtype]:
    with archive.open(f"{name}.npy") as member:
        if np.lib.format.read_magic(member) == (1, 0):
            shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        else:
            shape, _, dtype = np.lib.format.read_array_header_2_0(member)
    return shape, dtype
