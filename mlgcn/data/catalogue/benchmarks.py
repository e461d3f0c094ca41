"""How each data set of the catalogue is read, and which rows are its standard test part."""

import dataclasses
import gzip
import warnings
from importlib import resources
from pathlib import Path

import numpy as np

from mlgcn.data.catalogue.download import fetch
from mlgcn.data.catalogue.graphs import GRAPHS, load_graph
from mlgcn.data.catalogue.sources import BENCHMARKS, Benchmark
from mlgcn.data.catalogue.synthetic import Synthetic
from mlgcn.data.conversion import to_dataset
from mlgcn.data.dataset import Dataset
from mlgcn.data.inference.labels import select_labels
from mlgcn.data.inference.training_rows import infer
from mlgcn.data.matrix import stack, to_sparse
from mlgcn.data.options import Options, SparseChoice
from mlgcn.data.source import Source
from mlgcn.data.table import Column, NumberColumn, Table, expanded, number_columns
from mlgcn.data.tidy import read_table
from mlgcn.errors import InputError, Notice
from mlgcn.settings import split_variant

CATALOGUE_NAMES: tuple[str, ...] = ("yeast", *BENCHMARKS, *GRAPHS, "ar_face", "synthetic")

_BUNDLED = resources.files("mlgcn.data.bundled")


def in_catalogue(source: str) -> bool:
    """Tells whether this is a catalogue name, or `synthetic` with settings, rather than a path."""
    return source in CATALOGUE_NAMES or source.startswith("synthetic:")


def load_benchmark(name: str, data_dir: Path | None, sparse: SparseChoice = False) -> Dataset:
    """Loads a data set of the catalogue, looking for its files in `data_dir` first."""
    if name in BENCHMARKS:
        return _load_published(name, data_dir, sparse)
    data = _load_dense(name, data_dir)
    return data if sparse in (False, "auto") else dataclasses.replace(data, x=to_sparse(data.x))


def _load_dense(name: str, data_dir: Path | None) -> Dataset:
    if name.startswith("synthetic"):
        try:
            return Synthetic.from_text(split_variant(name, "synthetic:rows=50000")[1]).generate()
        except InputError as error:
            raise InputError(f"{name}: {error}") from error
    if name == "yeast":
        return _with_listed_split(_load_yeast())
    if name in GRAPHS:
        return _with_listed_split(load_graph(name, data_dir))
    from mlgcn.data.catalogue.ar_face import load_ar_face  # Imports Pillow.

    return load_ar_face(data_dir)


def _load_published(name: str, data_dir: Path | None, sparse: SparseChoice) -> Dataset:
    benchmark = BENCHMARKS[name]
    paths = [fetch(url, sha256, data_dir) for url, sha256 in benchmark.files.items()]
    with warnings.catch_warnings():
        # The manual says how these files are read, so notices would only be noise.
        warnings.simplefilter("ignore", Notice)
        parts = [_load_part(name, benchmark, path, sparse) for path in paths]
    if len(parts) == 1:
        return _with_listed_split(parts[0])
    train, test = parts
    rows = np.arange(len(train.y) + len(test.y))
    return dataclasses.replace(
        train,
        x=stack([train.x, test.x]),
        y=np.concatenate([train.y, test.y]),
        row_numbers=rows + 1,
        standard_test=rows >= len(train.y),
    )


def _with_listed_split(data: Dataset) -> Dataset:
    """Marks the test rows of a data set that is read whole, though it is also published in parts.

    Reading the parts instead would reorder its rows, and so change every random split.
    """
    test, validation = (_listed_rows(data.name + part, len(data.y)) for part in ("", ":validation"))
    if test is None:
        return data
    return dataclasses.replace(data, standard_test=test, standard_validation=validation)


def _listed_rows(key: str, n: int) -> np.ndarray | None:
    lines = map(str.split, _BUNDLED.joinpath("test_rows.txt").read_text().splitlines())
    runs = [run.split("-") for name, *runs in lines if name == key for run in runs]
    is_listed = np.zeros(n, bool)
    for run in runs:
        is_listed[int(run[0]) - 1 : int(run[-1])] = True
    return is_listed if runs else None


def _load_yeast() -> Dataset:
    # NumPy reads this one clean file in less time than the CSV reader takes to import.
    packed = _BUNDLED.joinpath("yeast.csv.gz").read_bytes()
    header, *rows = gzip.decompress(packed).decode().splitlines()
    columns = number_columns(header.split(","), np.loadtxt(rows, delimiter=","))
    table = Table("yeast", columns, np.arange(len(rows)) + 1)
    return to_dataset("yeast", infer(table, Options(labels=-14)))


def _load_part(name: str, benchmark: Benchmark, path: Path, sparse: SparseChoice) -> Dataset:
    table = read_table(Source(path, Options(sparse=sparse)))
    labels = select_labels(table, benchmark.labels)
    counted = set(labels if benchmark.abundances else ())
    columns = [_presence(column) if column in counted else column for column in table.columns]
    # The catalogue's labels replace the file's own, because medical has a wrong -C option.
    settled = dataclasses.replace(
        table,
        columns=columns,
        row_numbers=np.arange(len(table.row_numbers)) + 1,
        declared_labels=tuple(column.name for column in labels),
        label_fault=None,
    )
    return to_dataset(name, infer(settled, Options()), sparse)


def _presence(column: Column) -> Column:
    dense = expanded(column)
    return (
        NumberColumn(dense.name, dense.values > 0.0) if isinstance(dense, NumberColumn) else dense
    )
