"""The files that a command reads, and their protection from what it writes."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

from mlgcn.data import Dataset, load_dataset
from mlgcn.errors import InputError
from mlgcn.runtime.console import working


def add_dataset_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds the file and the flags that `read_dataset` reads."""
    parser.add_argument(
        "file", help="CSV, TSV, xlsx, Parquet, ARFF, .mat, LIBSVM or .npz, or a catalogue name"
    )
    parser.add_argument(
        "--labels", help="label columns: names, a glob, or a count (6: the first six; -6: the last)"
    )
    parser.add_argument("--tags", help="instead, one column of delimited tags")
    parser.add_argument(
        "--tag_delimiter", help="what separates tags, if not a comma, semicolon or bar"
    )
    parser.add_argument("--id", help="an identifier column, which is kept out of the features")
    parser.add_argument("--data_dir", help="where catalogue files are (default: $MLGCN_DATA)")


def read_dataset(options: argparse.Namespace) -> Dataset:
    """Loads the data set that `fit` and `describe` are given."""
    with working(f"Reading {options.file}"):
        return load_dataset(
            options.file,
            labels=options.labels,
            tags=options.tags,
            id=options.id,
            data_dir=options.data_dir,
            tag_delimiter=options.tag_delimiter,
        )


def check_output(path: Path, others: Sequence[Path], suffixes: Sequence[str]) -> None:
    """Raises `InputError`, before any work, unless `path` is writable and none of `others`."""
    for other in others:
        if path.resolve() == other.resolve() or (
            path.exists() and other.exists() and path.samefile(other)
        ):
            raise InputError(f"writing {path} would replace {other}; choose another name")
    if path.is_dir():
        raise InputError(f"{path} is a folder; give a file name")
    if path.suffix.lower() not in suffixes:
        raise InputError(f"the name {path} must end in {' or '.join(suffixes)}")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise InputError(f"cannot write {path}: its folder is missing or read-only")
