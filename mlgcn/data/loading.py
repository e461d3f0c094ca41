"""Loads a data set to train on, new rows to predict, or labelled rows to score a model on.

All take the same steps. `readers` parse the file, and `tidy` finds the `Table` in it. `inference`
makes a `Schema` from training rows, or matches new rows with one. `encoding` applies the schema.
"""

import dataclasses
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from mlgcn.data import limits
from mlgcn.data.catalogue import CATALOGUE_NAMES, in_catalogue, load_benchmark
from mlgcn.data.conversion import LabelledRows, to_dataset, to_labelled_rows, to_rows
from mlgcn.data.dataset import Dataset, Rows
from mlgcn.data.edge_sources import load_edges, refuse_unnamed_ids, with_encoding
from mlgcn.data.folders import holds_pictures, list_pictures
from mlgcn.data.inference.roles import assign_roles
from mlgcn.data.inference.targets import Targets
from mlgcn.data.inference.training_rows import infer
from mlgcn.data.options import (
    ColumnNames,
    KindChoice,
    LabelChoice,
    Options,
    SparseChoice,
    UnknownValues,
    items,
    spelled,
)
from mlgcn.data.raw_columns import embedded, with_encoders
from mlgcn.data.schema import Schema
from mlgcn.data.source import Source, are_records
from mlgcn.data.splits import to_split_dataset
from mlgcn.data.table import Table
from mlgcn.data.tidy import read_table
from mlgcn.errors import InputError, unknown_name
from mlgcn.portable.spelling import matching

if TYPE_CHECKING:
    import pandas as pd

FileOrFrame: TypeAlias = "str | os.PathLike[str] | pd.DataFrame | list[dict[str, Any]]"

_FOR_ANY_DATA = ("tag_delimiter", "sparse", "edges", "directed")


def load_dataset(
    source: FileOrFrame,
    *,
    labels: LabelChoice | None = None,
    tags: str | None = None,
    id: str | None = None,
    data_dir: str | os.PathLike[str] | None = None,
    tag_delimiter: str | None = None,
    ignore: ColumnNames | None = None,
    group: str | None = None,
    kinds: KindChoice | None = None,
    labels_file: str | os.PathLike[str] | None = None,
    unknown: UnknownValues | None = None,
    test_file: str | os.PathLike[str] | None = None,
    split_column: str | None = None,
    sparse: SparseChoice = False,
    text: ColumnNames | None = None,
    encoder: str | os.PathLike[str] | None = None,
    encoding: str | None = None,
    header: bool = True,
    encoder_prompt: str | None = None,
    images: ColumnNames | None = None,
    image_encoder: str | os.PathLike[str] | None = None,
    edges: Any = None,
    directed: bool = False,
) -> Dataset:
    """Loads a data set of the catalogue, a file or a DataFrame.

    Args:
        source: One of `CATALOGUE_NAMES`, a size such as `synthetic:rows=50000`, a path, or a
            DataFrame.
        labels: The label columns: names or globs, in a list or between commas; or a count, 6 for
            the first six columns and -6 for the last six. Not needed if the file marks its labels.
            One column may hold them all, as [1, 0, 0] or {"oak": 1, "elm": 0}.
        tags: The one column that holds each row's tags, instead of `labels`.
        id: The column of identifiers. By default it is inferred.
        data_dir: Where to look for a catalogue file before downloading it. The default is the
            environment variable MLGCN_DATA.
        tag_delimiter: What separates tags, if not a comma, a semicolon or a bar.
        ignore: Columns to leave out: names or globs, in a list or between commas.
        group: A column, such as the patient, that gives `groups` and is not a feature.
        kinds: What columns hold, in place of a guess: `{"zip": "category"}` or "zip:category".
            A kind is "number", "category" or "list", and a name may be a glob.
        labels_file: A second file that holds the labels or tags, joined on the id.
        unknown: Label values that mean unknown, such as -1, in a list or between commas.
        test_file: A second file of labelled rows, read as the first was. They follow its rows,
            and `standard_test` marks them.
        split_column: Instead, a column that says train or test for each row.
        sparse: True gives `x` as a SciPy `csr_array`, with the same values. "auto" does so only
            for large data that the file or its categories make sparse.
        text: Columns of free text: names or globs. `x` is then `Blocks`, which estimators take.
        encoder: A sentence-transformers model that also embeds the text: a hub name or a folder.
        encoding: The encoding of a text file that is not UTF-8, such as "cp1252".
        header: False says that the first row is data, as naming a column `column2` does.
        encoder_prompt: What the encoder puts before each text, such as "query: ".
        images: Columns of pictures' paths, relative to the file's folder or, for a DataFrame, to
            the working directory. `x` is then `Blocks` too.
        image_encoder: A pretrained model that also embeds the pictures: a hub name or a folder.
        edges: A graph over the rows, in any form that `load_edges` takes, such as a file with the
            columns source and target. Those hold ids, or else row numbers from 0.
        directed: Whether an edge informs only its target.

    Raises:
        InputError: If the data cannot be read, or could be read in more than one way.
    """
    arguments = locals()
    options = Options(**{f.name: arguments[f.name] for f in dataclasses.fields(Options)})
    if isinstance(source, str) and in_catalogue(source):
        about_files = (name for name in vars(options) if name not in _FOR_ANY_DATA)
        if refused := [spelled(n) for n in about_files if arguments[n] != getattr(Options, n)]:
            raise InputError(
                f"{source} comes with its labels and features; options such as {refused[0]} are "
                "for files"
            )
        folder = data_dir or os.environ.get("MLGCN_DATA")
        with limits.enough_memory(source):
            data = load_benchmark(source, Path(folder).expanduser() if folder else None, sparse)
        return _with_edges(data, options)

    file = _locate(source, options)
    if isinstance(source, str) and source == file.path.stem and not file.path.is_file():
        raise unknown_name("data set", source, CATALOGUE_NAMES)
    return load_training_rows(file)


def load_rows(
    path: FileOrFrame,
    schema: Schema,
    *,
    id: str | None = None,
    sparse: SparseChoice = False,
    encoding: str | None = None,
    header: bool = True,
) -> Rows:
    """Loads rows to predict, as the training file that gave `schema` was read.

    Columns are matched by name, or by position where the file or the schema has no names.
    Label columns are not needed, and are ignored.

    Args:
        path: A file in any of the formats that `load_dataset` reads, a DataFrame, or a list of
            dictionaries. For a model of pictures, also a folder of them, or one picture.
        schema: The `schema` of the training data.
        id: The column of identifiers. By default it is the one that the training file had.
        sparse: Whether `x` is a SciPy `csr_array`, as in `load_dataset`.
        encoding: The encoding of a text file that is not UTF-8.
        header: False says that the first row is data.

    Raises:
        InputError: If the file cannot be read, or lacks a feature.
    """
    options = Options(id=id, sparse=sparse, encoding=encoding, header=header)
    file = locate_new_rows(path, schema, options)
    with limits.enough_memory(file.name):
        return with_embeddings(to_rows(read_table(file), schema, id, sparse), schema)


def load_labelled_rows(
    source: FileOrFrame, schema: Schema, label_names: Sequence[str], options: Options
) -> LabelledRows:
    """Loads rows to score a model on. Options that are not given are the training file's."""
    had_tags = len(schema.label_columns) == 1 and list(schema.label_columns) != list(label_names)
    options = dataclasses.replace(
        options,
        tags=options.tags or (schema.label_columns[0] if had_tags and not options.labels else None),
        tag_delimiter=options.tag_delimiter or schema.tag_delimiter,
        unknown=(schema.unknown or None) if options.unknown is None else options.unknown,
    )
    file = locate_new_rows(source, schema, options)
    with limits.enough_memory(file.name):
        table, label_table = read_table(file), _read_labels_file(file)
        found = to_labelled_rows(table, schema, label_names, options, label_table)
        return found._replace(rows=with_embeddings(found.rows, schema))


def load_training_rows(file: Source, given: Targets | None = None) -> Dataset:
    """Loads a file or a DataFrame, whose labels are `given` or else where its options say."""
    options = file.options
    raw_columns = [name for names in options.raw_columns.values() for name in items(names)]
    file = _expecting(file, [options.id, options.group, options.split_column], raw_columns)
    with limits.enough_memory(file.name):
        table, label_table = read_table(file), _read_labels_file(file)
        implied = {k: name for k, name in table.implied.items() if getattr(options, k) is None}
        options = dataclasses.replace(options, **implied)  # type: ignore[arg-type]
        test = _read_test_file(file, table)
        if test is None and options.split_column is None:
            roles = assign_roles(table, options, label_table, has_labels=given is None)
            inferred = infer(table, options, roles, label_table, given)
            data = to_dataset(file.stem, inferred, options.sparse)
        else:
            data = to_split_dataset(file.stem, table, options, label_table, test)
        data = _with_edges(data, options)
        if data.edges is not None and not data.ids:
            ignored = [
                name for each in items(options.ignore) for name in matching(table.names, each)
            ]
            refuse_unnamed_ids(table, options.edges, data.edges, ignored)
        if not data.schema.raw_features:
            return data
        x = with_encoders(data.x, options)
        return dataclasses.replace(data, x=x, schema=x.schema)


def _with_edges(data: Dataset, options: Options) -> Dataset:
    if options.edges is None:
        return data
    if options.id is None and data.schema.id_column is None:
        data = dataclasses.replace(data, ids=None)  # The model would keep the pictures' paths.
    source = with_encoding(options.edges, options.encoding)
    edges = load_edges(source, data.ids or len(data.y), directed=options.directed)
    return dataclasses.replace(data, edges=edges)


def _locate(source: FileOrFrame, options: Options) -> Source:
    """Returns the file or DataFrame with its options, and refuses options that clash."""
    if isinstance(source, str | os.PathLike):
        file = Source(Path(source).expanduser(), options)
    elif hasattr(source, "iloc") and getattr(source, "ndim", None) == 2:
        file = Source(Path("DataFrame"), options, source)
    elif are_records(source):
        file = Source(Path("records"), options, source)
    else:
        raise InputError(f"give a path or a pandas DataFrame, not a {type(source).__name__}")
    for one, other in (("labels", "tags"), ("test_file", "split_column")):
        if getattr(options, one) is not None and getattr(options, other) is not None:
            raise file.error(f"give {spelled(one)} or {spelled(other)}, not both")
    return file


def _expecting(file: Source, names: Iterable[str | None], raw_columns: Iterable[str]) -> Source:
    """Tells the readers which columns the file should have, besides its tags."""
    tags = file.options.tags if file.options.labels_file is None else None
    expected = frozenset(filter(None, [*names, tags]))
    return dataclasses.replace(file, expected_names=expected, raw_columns=tuple(raw_columns))


def locate_new_rows(source: FileOrFrame, schema: Schema, options: Options) -> Source:
    """Returns the file or DataFrame, with the hint that it has the training file's columns."""
    names, raw_names = ([f.name for f in each] for each in (schema.features, schema.raw_features))
    file = _expecting(_locate(source, options), names, raw_names)
    if schema.image_columns and file.frame is None and holds_pictures(file.path):
        file = dataclasses.replace(file, frame=list_pictures(file.path, schema))
    options = dataclasses.replace(file.options, id=file.options.id or schema.id_column)
    return dataclasses.replace(
        file,
        options=options,
        expected_width=len(schema.features),
        durations_in_ticks=schema.durations_in_ticks,
    )


def _read_labels_file(file: Source) -> Table | None:
    options = file.options
    if options.labels_file is None:
        return None
    names = frozenset(filter(None, [options.id, options.tags]))
    own = dataclasses.replace(options, labels_file=None)
    return read_table(Source(Path(options.labels_file).expanduser(), own, expected_names=names))


def _read_test_file(file: Source, training: Table) -> Table | None:
    if file.options.test_file is None:
        return None
    path = Path(file.options.test_file).expanduser()
    if path.resolve() == file.path.resolve():
        raise file.error(f"{spelled('test_file')} is the training file itself")
    names = file.expected_names or frozenset(training.names)
    width = len(training.columns) - len({*training.declared_labels, *training.declared_ids})
    return read_table(Source(path, file.options, None, names, width, file.raw_columns))


def with_embeddings(rows: Rows, schema: Schema) -> Rows:
    """Adds the embeddings of the schema's encoders, if it has any."""
    return dataclasses.replace(rows, x=embedded(rows.x, schema)) if schema.encoders else rows
