"""MATLAB files up to version 7, with dense or sparse matrices."""

import io
import re
import struct
import zlib

import scipy.io

from mlgcn.data import limits
from mlgcn.data.matrix import DenseOrSparse
from mlgcn.data.readers import Arrays
from mlgcn.data.source import Source

try:
    from scipy.io.matlab import varmats_from_mat
except ImportError:  # SciPy 1.14 does not export it.
    from scipy.io.matlab._mio5 import varmats_from_mat

_NUMERIC = re.compile(r"double|single|u?int\d+|logical|sparse")
# Where MATLAB keeps the contents of its strings and tables.
_WORKSPACE = "__function_workspace__"
# In version 5 of the format: the header's length, and the codes for zlib and for sparse data.
_HEADER_BYTES, _COMPRESSED, _SPARSE_CLASS = 128, 15, 5


def read(source: Source) -> Arrays:
    """Lists the variables of a .mat file."""
    files, shapes, others = {}, {}, {}
    sparse_bytes: dict[str, int] = {}
    for file in _one_file_per_variable(source):
        try:
            variables = scipy.io.whosmat(file)
        except TypeError:
            others[_object_name(file)] = "a MATLAB string, table or other object"
            continue
        for name, shape, kind in variables:
            if name == _WORKSPACE:
                continue
            if _NUMERIC.fullmatch(kind):
                files[name], shapes[name] = file, shape
                if (size := _sparse_bytes(file, kind)) is not None:
                    sparse_bytes[name] = size
            else:
                others[name] = f"a MATLAB {kind}, not a matrix of numbers"

    def load(name: str) -> DenseOrSparse:
        limits.check_bytes(source.name, sparse_bytes.get(name, 0))
        return scipy.io.loadmat(files[name], variable_names=[name])[name]

    return Arrays(shapes, load, sparse=sparse_bytes, others=others)


def _sparse_bytes(file: io.BytesIO, kind: str) -> int | None:
    """Returns the unpacked size of a sparse variable, or None for a dense one.

    SciPy lists neither that size, nor whether a logical matrix is sparse.
    """
    content = file.getbuffer()
    if scipy.io.matlab.matfile_version(file)[0] == 0:
        return len(content) if kind == "sparse" else None
    order = "<" if content[_HEADER_BYTES - 2 : _HEADER_BYTES] == b"IM" else ">"
    start = bytes(content[_HEADER_BYTES : _HEADER_BYTES + 4096])
    if struct.unpack_from(f"{order}I", start)[0] == _COMPRESSED:
        start = zlib.decompressobj().decompress(start[8:], 20)
    _, size, _, _, flags = struct.unpack_from(f"{order}5I", start)
    return size if flags & 0xFF == _SPARSE_CLASS else None


def _one_file_per_variable(source: Source) -> list[io.BytesIO]:
    """Separates the variables, because SciPy cannot list a file in which one is an object."""
    content = io.BytesIO(source.read_bytes())
    version = scipy.io.matlab.matfile_version(content)[0]
    if version == 2:
        raise source.error("is in MATLAB's version 7.3 format; save it again with the option -v7")
    if version == 0:  # MATLAB 4 had no objects.
        return [content]
    return [file for _, file in varmats_from_mat(content)]


def _object_name(file: io.BytesIO) -> str:
    name, value = scipy.io.loadmat(file).popitem()
    return value["s0"].item().decode("latin-1") if name == "None" else name
