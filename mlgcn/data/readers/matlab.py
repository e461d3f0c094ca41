"""MATLAB files up to version 7, with dense or sparse matrices."""

import io

import numpy as np
import scipy.io
import scipy.sparse

from mlgcn.data.inference import matrices
from mlgcn.data.source import Source
from mlgcn.data.spelling import quote
from mlgcn.data.table import Table


def read(source: Source) -> Table:
    """Reads the features and labels of a .mat file."""
    content = io.BytesIO(source.read_bytes())
    if scipy.io.matlab.matfile_version(content)[0] == 2:
        raise source.error("is in MATLAB's version 7.3 format; save it again with the option -v7")
    variables = scipy.io.whosmat(content)
    kinds = {name: kind for name, _, kind in variables}

    def load(name: str) -> np.ndarray:
        # The shape of a container does not tell how much it holds.
        if kinds[name] in ("cell", "struct", "object"):
            raise source.error(f"{quote(name)} is a {kinds[name]}; save it as a matrix of numbers")
        matrix = scipy.io.loadmat(content, variable_names=[name])[name]
        if not scipy.sparse.issparse(matrix):
            return matrix
        matrix = matrix.tocsc()
        matrix.check_format()  # Making it dense trusts the indices.
        return matrix.toarray()

    return matrices.to_table(source, {name: shape for name, shape, _ in variables}, load)
