"""MATLAB files up to version 7, with dense or sparse matrices."""

import io
import re

import numpy as np
import scipy.io
import scipy.sparse

from mlgcn.data.inference import matrices
from mlgcn.data.source import Source
from mlgcn.data.table import Table

try:
    from scipy.io.matlab import varmats_from_mat
except ImportError:  # SciPy 1.14 does not export it.
    from scipy.io.matlab._mio5 import varmats_from_mat

_NUMERIC = re.compile(r"double|single|u?int\d+|logical|sparse")
# Where MATLAB keeps the contents of its strings and tables.
_WORKSPACE = "__function_workspace__"


def read(source: Source) -> Table:
    """Reads the features and labels of a .mat file."""
    files, shapes, others = {}, {}, {}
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
            else:
                others[name] = f"a MATLAB {kind}, not a matrix of numbers"

    def load(name: str) -> np.ndarray:
        matrix = scipy.io.loadmat(files[name], variable_names=[name])[name]
        if not scipy.sparse.issparse(matrix):
            return matrix
        matrix = matrix.tocsc()
        matrix.check_format()  # Making it dense trusts the indices.
        return matrix.toarray()

    return matrices.to_table(source, shapes, load, others)


def _one_file_per_variable(source: Source) -> list[io.BytesIO]:
    """Parts the variables, because SciPy cannot list a file in which one is an object."""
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
