"""The ways in: a data set to train on, new rows to predict, and labelled ones to score on."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np

from mlgcn.data import limits
from mlgcn.data.catalogue import CATALOGUE_NAMES, in_catalogue, load_benchmark
from mlgcn.data.dataset import Dataset, Rows
from mlgcn.data.inference import (
    to_dataset,
    to_labelled_rows,
    to_rows,
    to_split_dataset,
    to_unlabelled_dataset,
)
from mlgcn.data.inference.labelled_rows import LabelledRows
from mlgcn.data.inference.texts import embedded
from mlgcn.data.options import (
    KindChoice,
    LabelChoice,
    Names,
    Options,
    SparseChoice,
    UnknownValues,
    items,
    spelled,
)
from mlgcn.data.readers import read_table
from mlgcn.data.schema import Schema
from mlgcn.data.source import Source
from mlgcn.data.table import Table
from mlgcn.errors import InputError, unknown_name
from mlgcn.features.encoder import Encoder

if TYPE_CHECKING:
    import pandas as pd

FileOrFrame: TypeAlias = "str | os.PathLike[str] | pd.DataFrame"
_Loaded = TypeVar("_Loaded", Dataset, Rows)


def load_dataset(
    source: FileOrFrame,
    *,
    labels: LabelChoice | None = None,
    tags: str | None = None,
    id: str | None = None,
    data_dir: str | os.PathLike[str] | None = None,
    tag_delimiter: str | None = None,
    ignore: Names | None = None,
    group: str | None = None,
    kinds: KindChoice | None = None,
    labels_file: str | os.PathLike[str] | None = None,
    unknown: UnknownValues | None = None,
    test_file: str | os.PathLike[str] | None = None,
    split_column: str | None = None,
    sparse: SparseChoice = False,
    text: Names | None = None,
    encoder: str | os.PathLike[str] | None = None,
) -> Dataset:
    """Loads a data set of the catalogue, a file or a DataFrame.

    Args:
        source: One of `CATALOGUE_NAMES`, a size such as `synthetic:rows=50000`, a path, or a
            DataFrame.
        labels: The label columns: names or globs, in a list or between commas; or a count, 6 for
            the first six columns and -6 for the last six. Not needed if the file marks its labels.
        tags: The one column that holds each row's tags, instead of `labels`.
        id: The column of identifiers. By default an evident one is used.
        data_dir: Where to look for a catalogue file before downloading it. The default is the
            environment variable MLGCN_DATA.
        tag_delimiter: What separates tags, if not a comma, a semicolon or a bar.
        ignore: Columns to leave out: names or globs, in a list or between commas.
        group: A column, such as the patient, that gives `groups` and is no feature.
        kinds: What columns hold, in place of a guess: `{"zip": "category"}` or "zip:category".
            A kind is "number", "category" or "list", and a name may be a glob.
        labels_file: A second file that holds the labels or tags, joined on the id.
        unknown: Label values that mean unknown, such as -1, in a list or between commas.
        test_file: A second file of labelled rows, read as the first was. They follow its rows,
            and `standard_test` marks them.
        split_column: Instead, a column that says train or test for each row, and is no feature.
        sparse: True gives `x` as a SciPy `csr_array`, with the same values. "auto" does so only
            for large data that the file or its categories make sparse.
        text: Columns of free text: names or globs. `x` is then `TextRows`, which estimators take.
        encoder: A sentence-transformers model that also embeds the text: a hub name or a folder.

    Raises:
        InputError: If the data cannot be read, or could be read in more than one way.
    """
    _check_sparse_choice(sparse)
    options = Options(
        labels=labels,
        tags=tags,
        tag_delimiter=tag_delimiter,
        id=id,
        ignore=ignore,
        group=group,
        kinds=kinds,
        labels_file=labels_file,
        unknown=unknown,
        test_file=test_file,
        split_column=split_column,
        sparse=sparse,
        text=text,
        encoder=encoder,
    )
    if isinstance(source, str) and in_catalogue(source):
        given = [name for name, value in vars(options).items() if value is not None]
        if refused := [spelled(name) for name in given if name not in ("tag_delimiter", "sparse")]:
            raise InputError(
                f"{source} comes with its labels and features; options such as {refused[0]} are "
                "for files"
            )
        folder = data_dir or os.environ.get("MLGCN_DATA")
        with limits.enough_memory(source):
            return load_benchmark(source, Path(folder).expanduser() if folder else None, sparse)

    path, frame = _located(source)
    if isinstance(source, str) and source == path.stem and not path.is_file():
        raise unknown_name("data set", source, CATALOGUE_NAMES)
    for one, other in (("labels", "tags"), ("test_file", "split_column")):
        if getattr(options, one) is not None and getattr(options, other) is not None:
            raise InputError(f"{path}: give {spelled(one)} or {spelled(other)}, not both")
    return _with_encoder(_load_file(path, frame, options), encoder)


def load_features(frame: "pd.DataFrame", options: Options) -> Dataset:
    """Loads a DataFrame that holds no labels."""
    with limits.enough_memory("X"):
        table = read_table(Source(Path("X")), frame)
        return _with_encoder(to_unlabelled_dataset("X", table, options), options.encoder)


def _with_encoder(data: Dataset, name: str | os.PathLike[str] | None) -> Dataset:
    """Returns the data set with its text embedded by the encoder of this name, if there is one."""
    if name is None:
        return data
    schema = dataclasses.replace(data.schema, encoder=Encoder.find(name))
    return _embedded(dataclasses.replace(data, schema=schema), schema)


def _embedded(loaded: _Loaded, schema: Schema) -> _Loaded:
    return dataclasses.replace(loaded, x=embedded(loaded.x, schema))


def _located(source: FileOrFrame) -> tuple[Path, Any]:
    """Returns the path, or what messages call a DataFrame, and that DataFrame."""
    if isinstance(source, str | os.PathLike):
        return Path(source).expanduser(), None
    if not hasattr(source, "iloc") or source.ndim != 2:
        raise InputError(f"give a path or a pandas DataFrame, not a {type(source).__name__}")
    return Path("DataFrame"), source


def _check_sparse_choice(sparse: object) -> None:
    if not isinstance(sparse, bool | np.bool_) and not (
        isinstance(sparse, str) and sparse == "auto"
    ):
        raise InputError(f"sparse= takes True, False or 'auto', not {sparse!r}")


def _load_file(path: Path, frame: Any, options: Options) -> Dataset:
    def source(path: Path, *names: str | None) -> Source:
        return Source(
            path,
            id_column=options.id,
            expected_names=frozenset(filter(None, [options.id, *names])),
            label_variable=options.labels if isinstance(options.labels, str) else None,
            ignored_variables=frozenset(items(options.ignore)),
            text_columns=tuple(items(options.text)),
            may_stay_sparse=bool(options.sparse),
        )

    own_tags = options.tags if options.labels_file is None else None
    file = source(path, options.group, options.split_column, own_tags)
    with limits.enough_memory(file.name):
        table, label_table, test = read_table(file, frame), None, None
        if options.labels_file is not None:
            label_table = read_table(source(Path(options.labels_file).expanduser(), options.tags))
        if options.test_file is not None:
            test_path = Path(options.test_file).expanduser()
            if test_path.resolve() == path.resolve():
                raise InputError(f"{path}: {spelled('test_file')} is the training file itself")
            test = _read_alike(test_path, file, table)
        if test is None and options.split_column is None:
            return to_dataset(file.stem, table, options, label_table)
        return to_split_dataset(file.stem, table, options, label_table, test)


def _read_alike(path: Path, model: Source, table: Table) -> Table:
    """Reads a file that is expected to have the columns of `table`, which came from `model`."""
    beside_features = {*table.declared_labels, *table.declared_ids}
    return read_table(
        dataclasses.replace(
            model,
            path=path,
            expected_names=model.expected_names or frozenset(table.names),
            expected_width=len(table.columns) - len(beside_features),
        )
    )


def load_rows(
    path: FileOrFrame,
    schema: Schema,
    *,
    id: str | None = None,
    sparse: SparseChoice = False,
) -> Rows:
    """Loads rows to predict, as the training file that gave `schema` was read.

    Columns are matched by name, or by position where the file or the schema has no names.
    Label columns are not needed, and are ignored.

    Args:
        path: A file in any of the formats that `load_dataset` reads, or a DataFrame.
        schema: The `schema` of the training data.
        id: The column of identifiers. By default it is the one that the training file had.
        sparse: Whether `x` is a SciPy `csr_array`, as in `load_dataset`.

    Raises:
        InputError: If the file cannot be read, or lacks a feature.
    """
    _check_sparse_choice(sparse)
    path, frame = _located(path)
    file = _source_like(path, schema, Options(id=id, sparse=sparse))
    with limits.enough_memory(file.name):
        return _embedded(to_rows(read_table(file, frame), schema, id, sparse), schema)


def load_labelled_rows(
    source: FileOrFrame, schema: Schema, label_names: Sequence[str], options: Options
) -> LabelledRows:
    """Loads rows to score a model on. What `options` leaves out is as in the training file."""
    if options.labels is not None and options.tags is not None:
        raise InputError(f"give {spelled('labels')} or {spelled('tags')}, not both")
    had_tags = len(schema.label_columns) == 1 and list(schema.label_columns) != list(label_names)
    options = dataclasses.replace(
        options,
        tags=options.tags or (schema.label_columns[0] if had_tags and not options.labels else None),
        tag_delimiter=options.tag_delimiter or schema.tag_delimiter,
        unknown=(schema.unknown or None) if options.unknown is None else options.unknown,
    )
    path, frame = _located(source)
    file, label_table = _source_like(path, schema, options), None
    with limits.enough_memory(file.name):
        if options.labels_file is not None:
            names = frozenset(filter(None, [file.id_column, options.tags]))
            labels_path = Path(options.labels_file).expanduser()
            label_table = read_table(Source(labels_path, file.id_column, names))
        found = to_labelled_rows(read_table(file, frame), schema, label_names, options, label_table)
        return found._replace(rows=_embedded(found.rows, schema))


def _source_like(path: Path, schema: Schema, options: Options) -> Source:
    own_tags = [options.tags] if options.tags and options.labels_file is None else []
    return Source(
        path,
        id_column=options.id or schema.id_column,
        expected_names=frozenset([*(feature.name for feature in schema.features), *own_tags]),
        expected_width=len(schema.features),
        text_columns=schema.text_columns,
        label_variable=options.labels if isinstance(options.labels, str) else None,
        may_stay_sparse=bool(options.sparse),
    )
