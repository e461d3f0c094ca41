"""LIBSVM text, `1,4 7:0.5 9:1`, and Extreme Classification text, which first says `n d c`."""

import io
import re

import numpy as np
import scipy.sparse
from sklearn.datasets import load_svmlight_file

from mlgcn.data import limits
from mlgcn.data.source import Source
from mlgcn.data.table import Table, number_columns
from mlgcn.errors import quote


def read(source: Source) -> Table:
    """Reads sparse text. Rows are numbered by their line; columns are named by their index."""
    lines = enumerate(re.split(r"\r\n?|\n", source.read_text()), start=1)
    rows = {number: line for number, line in lines if line.partition("#")[0].strip()}
    sizes = _pop_sizes(source, rows)
    sparse, label_lists = _parse(source, rows)

    for number, row_labels in zip(rows, label_lists, strict=True):
        if not all(0 <= label < limits.MAX_COLUMNS and label.is_integer() for label in row_labels):
            raise source.error(
                f"row {number}: labels must be whole numbers, from 0 or 1 up to "
                f"{limits.MAX_COLUMNS:,}"
            )
    seen = {int(label) for row_labels in label_lists for label in row_labels}
    features = range(0 if 0 in sparse.indices else 1, sparse.shape[1])
    labels = range(0 if 0 in seen else 1, max(seen, default=0) + bool(seen))
    if sizes:
        n, d, c = sizes
        if len(rows) != n or features.stop > d + features.start or labels.stop > c + labels.start:
            raise source.error(
                f"its first line declares {n} rows, {d} features and {c} labels, but it has "
                f"{len(rows)} rows, and indices up to {features.stop - 1} and {labels.stop - 1}"
            )
        # This format counts from 0, unless the last index shows otherwise.
        features = range(1, d + 1) if features.stop > d else range(d)
        labels = range(1, c + 1) if labels.stop > c else range(c)
    source.check_sparse(len(rows), features.stop + labels.stop, sparse.nnz)

    sparse.resize(len(rows), features.stop)
    sparse.eliminate_zeros()
    y = _label_matrix(label_lists, labels.stop)
    label_names = [f"label{j}" for j in labels]
    columns = number_columns([f"feature{j}" for j in features], sparse[:, features.start :])
    columns += number_columns(label_names, y[:, labels.start :])
    numbers = np.array(list(rows))
    return Table(source.name, columns, numbers, tuple(label_names), named=False, open_ended=True)


def _label_matrix(label_lists: list[tuple[float, ...]], width: int) -> scipy.sparse.csr_array:
    rows = [sorted(set(labels)) for labels in label_lists]
    indices = np.array([label for row in rows for label in row], int)
    ends = np.cumsum([0, *map(len, rows)])
    return scipy.sparse.csr_array((np.ones(len(indices)), indices, ends), (len(rows), width))


def _pop_sizes(source: Source, rows: dict[int, str]) -> tuple[int, int, int] | None:
    """Removes a first line `n d c` and returns its numbers, once they are known to fit."""
    if not rows:
        raise source.error("holds no rows of data")
    first = next(iter(rows))
    if not re.fullmatch(r"\s*\d+\s+\d+\s+\d+\s*", rows[first]):
        return None
    n, d, c = map(int, rows.pop(first).split())
    source.check_sparse(n, d + c)
    return n, d, c


def _parse(
    source: Source, rows: dict[int, str]
) -> tuple[scipy.sparse.csr_matrix, list[tuple[float, ...]]]:
    def load(text: str) -> tuple[scipy.sparse.csr_matrix, list[tuple[float, ...]]]:
        return load_svmlight_file(io.BytesIO(text.encode()), multilabel=True, zero_based=True)

    try:
        return load("\n".join(rows.values()))
    except (ValueError, OverflowError):
        # scikit-learn does not say where the fault is, so look for it row by row.
        for number, line in rows.items():
            try:
                load(line)
            except (ValueError, OverflowError) as error:
                raise source.error(
                    f"row {number} is not labels and then index:value pairs in rising order, "
                    f"like '1,4 7:0.5 9:1': {quote(line)}"
                ) from error
        raise
