"""The files that a command reads."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from mlgcn.data import DATA_FLAGS, Dataset, load_dataset
from mlgcn.data.options import DATA_SWITCHES, DIRECTED_HELP, NO_HEADER_HELP, SPLIT_FLAGS
from mlgcn.errors import InputError, notify
from mlgcn.runtime.console import working


def add_dataset_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds the file and the flags that `read_dataset` reads."""
    parser.add_argument(
        "file",
        help="CSV, xlsx, JSON, Parquet, fastText, ARFF, .mat, LIBSVM, .npz or a catalogue name",
    )
    for name, help_text in DATA_FLAGS.items():
        note = " (not for fit or audit)" if name in SPLIT_FLAGS else ""
        parser.add_argument(f"--{name}", help=help_text + note)
    parser.add_argument("--noheader", dest="header", action="store_false", help=NO_HEADER_HELP)
    parser.add_argument("--directed", action="store_true", help=DIRECTED_HELP)
    parser.add_argument("--data_dir", help="where catalogue files are (default: $MLGCN_DATA)")


def add_reading_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds the flags of a command that reads rows for a saved model."""
    parser.add_argument("--id", help="the identifier column, if it is not the training file's")
    parser.add_argument(
        "--edges", type=Path, help="edges to add to the model's graph, if it has one"
    )
    parser.add_argument("--encoding", help=DATA_FLAGS["encoding"])
    parser.add_argument("--noheader", dest="header", action="store_false", help=NO_HEADER_HELP)


def read_dataset(options: argparse.Namespace) -> Dataset:
    """Loads a data set whose every row is to be trained on."""
    for name in SPLIT_FLAGS:
        if getattr(options, name) is not None:
            raise InputError(
                f"this command trains on every row, so it takes no --{name}; give it the training "
                "rows alone, or score the split with mlgcn-experiment --split=standard"
            )
    data = read_with_split(options)
    if data.standard_test is not None:
        notify(
            f"{data.name}: training uses all {len(data.y):,} rows, including the "
            f"{data.standard_test.sum():,} of its standard test part"
        )
    return data


def read_with_split(options: argparse.Namespace) -> Dataset:
    """Loads a data set, which may have a test part."""
    typed = {name: getattr(options, name) for name in (*DATA_FLAGS, *DATA_SWITCHES)}
    with working(f"Reading {options.file}"):
        return load_dataset(options.file, data_dir=options.data_dir, sparse="auto", **typed)


def dataset_paths(options: argparse.Namespace) -> list[Path]:
    """Returns the files that `read_dataset` reads, which no output may replace."""
    names = (options.file, options.labels_file, options.test_file, options.edges)
    return [Path(name).expanduser() for name in names if name]


def encoder_advice(data: Dataset) -> Iterator[str]:
    """Yields a line on what an encoder would add, if the data has pictures and none."""
    if data.schema.image_columns and not data.schema.image_encoder:
        yield (
            "Colour moments say only where the colours lie. An encoder also recognises things, and "
            "is far more accurate: add --image_encoder=facebook/dinov2-small, which needs the "
            "extra `encoder`"
        )
