import csv
import io
import types
import warnings

import numpy as np
import pytest
import scipy.sparse

from mlgcn.data import load_dataset, load_rows
from mlgcn.errors import InputError, Notice

TREES = ("fern", "oak", "pine")


@pytest.fixture(autouse=True)
def _quiet_notices():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Notice)
        yield


@pytest.fixture
def write(tmp_path):
    """Returns a function that saves text or bytes, exactly, and returns the path."""

    def save(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def refusal():
    """Returns a function that gives the one line with which a file is refused."""

    def message(path, *args, load=load_dataset, **options):
        with pytest.raises(InputError) as caught:
            load(path, *args, **options)
        (line,) = str(caught.value).splitlines()
        assert getattr(path, "stem", path) in line
        return line

    return message


@pytest.fixture
def read_both_ways():
    """Returns a function that reads a file as sparse, and checks it against the dense reading."""

    def load(path, **options):
        with warnings.catch_warnings(record=True, action="always") as notices:
            data = load_dataset(path, **options)
            rows = load_rows(path, data.schema, sparse=options["sparse"])
        told = [str(notice.message) for notice in notices]
        facts = data.schema, data.columns, data.ids, data.missing_by_column(), rows.missing_cells
        return data, rows, (*facts, data.sha256(), told)

    def read(path, **options):
        *dense, dense_facts = load(path, sparse=False, **options)
        *sparse, sparse_facts = load(path, sparse=True, **options)
        assert sparse_facts == dense_facts
        for ours, expected in zip(sparse, dense, strict=True):
            assert (type(ours.x), ours.x.dtype) == (scipy.sparse.csr_array, np.float64)
            np.testing.assert_array_equal(ours.x.toarray(), expected.x)
        return sparse[0]

    return read


@pytest.fixture
def plots():
    """Returns 40 rows of two features, and which of fern, oak and pine each has: at least one."""
    rng = np.random.RandomState(0)
    y = np.array([[(code >> j) & 1 for j in range(3)] for code in rng.randint(1, 8, 40)])
    names = [[name for name, has in zip(TREES, row, strict=True) if has] for row in y]
    return types.SimpleNamespace(x=rng.uniform(size=(40, 2)).round(2), y=y, tags=names)


@pytest.fixture
def write_columns(write):
    """Returns a function that saves columns, given by name, as CSV."""

    def save(file="data.csv", **columns):
        text = io.StringIO()
        csv.writer(text).writerows([columns, *zip(*columns.values(), strict=True)])
        return write(text.getvalue(), file)

    return save
