"""NumPy archives, which may also name their features, labels and rows."""

import math
import zipfile

import numpy as np
import scipy.sparse

from mlgcn.data import limits
from mlgcn.data.matrix import DenseOrSparse
from mlgcn.data.readers import Arrays
from mlgcn.data.source import Source
from mlgcn.errors import quote

_NAMING_ARRAYS = ("feature_names", "label_names", "ids")
# The arrays in which `scipy.sparse.save_npz` stores a matrix, and the name that we give it.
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


def read(source: Source) -> Arrays:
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

    def load_matrix(name: str) -> DenseOrSparse:
        if name not in sparse_parts:
            return load(name)
        for part in sparse_parts:
            check(part)
        content.seek(0)
        return scipy.sparse.load_npz(content)

    def read_names(name: str, count: int) -> list[str] | None:
        if name not in names:
            return None
        if headers[name][0] != (count,):
            raise source.error(f"{quote(name)} has shape {headers[name][0]}, not ({count},)")
        return load(name).astype(str).tolist()

    shapes = {n: headers[n][0] for n in names if n not in (*_NAMING_ARRAYS, *sparse_parts)}
    if is_sparse:
        shapes[_SPARSE_NAME] = tuple(map(int, load("shape")))
    return Arrays(shapes, load_matrix, sparse=sparse_parts, others={}, read_names=read_names)


def _header(archive: zipfile.ZipFile, name: str) -> tuple[tuple[int, ...], np.dtype]:
    with archive.open(f"{name}.npy") as member:
        if np.lib.format.read_magic(member) == (1, 0):
            shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        else:
            shape, _, dtype = np.lib.format.read_array_header_2_0(member)
    return shape, dtype
