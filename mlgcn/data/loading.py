"""The two ways in: a data set to train on, and new rows to predict."""

import os
from pathlib import Path

from mlgcn.data.catalogue import CATALOGUE_NAMES, in_catalogue, load_benchmark
from mlgcn.data.dataset import Dataset, Rows
from mlgcn.data.inference import to_dataset, to_rows
from mlgcn.data.inference.labels import LabelChoice
from mlgcn.data.readers import read_table
from mlgcn.data.schema import Schema
from mlgcn.data.source import Source
from mlgcn.errors import InputError, unknown_name


def load_dataset(
    source: str | os.PathLike[str],
    *,
    labels: LabelChoice | None = None,
    tags: str | None = None,
    id: str | None = None,
    data_dir: str | os.PathLike[str] | None = None,
    tag_delimiter: str | None = None,
) -> Dataset:
    """Loads a data set of the catalogue, or a file.

    Args:
        source: One of `CATALOGUE_NAMES`, a size such as `synthetic:rows=50000`, or a path.
        labels: The label columns: names or globs, in a list or between commas; or a count, 6 for
            the first six columns and -6 for the last six. Not needed if the file marks its labels.
        tags: The one column that holds each row's tags, instead of `labels`.
        id: The column of identifiers. By default an evident one is used.
        data_dir: Where to look for a catalogue file before downloading it. The default is the
            environment variable MLGCN_DATA.
        tag_delimiter: What separates tags, if not a comma, a semicolon or a bar.

    Raises:
        InputError: If the data cannot be read, or could be read in more than one way.
    """
    if isinstance(source, str) and in_catalogue(source):
        if any(option is not None for option in (labels, tags, id)):
            raise InputError(
                f"{source} comes with its labels; labels=, tags= and id= (--labels, --tags, --id) "
                "are for files"
            )
        folder = data_dir or os.environ.get("MLGCN_DATA")
        return load_benchmark(source, Path(folder).expanduser() if folder else None)

    path = Path(source).expanduser()
    if isinstance(source, str) and source == path.stem and not path.is_file():
        raise unknown_name("data set", source, CATALOGUE_NAMES)
    if labels is not None and tags is not None:
        raise InputError(f"{path}: give labels= (--labels) or tags= (--tags), not both")
    file = Source(path, id_column=id, expected_names=frozenset(filter(None, [tags, id])))
    table = read_table(file)
    return to_dataset(
        file.stem, table, labels=labels, tags=tags, id=id, tag_delimiter=tag_delimiter
    )


def load_rows(path: str | os.PathLike[str], schema: Schema, *, id: str | None = None) -> Rows:
    """Loads rows to predict, as the training file that gave `schema` was read.

    Columns are matched by name, or by position where the file or the schema has no names.
    Label columns are not needed, and are ignored.

    Args:
        path: A file in any of the formats that `load_dataset` reads.
        schema: The `schema` of the training data.
        id: The column of identifiers. By default it is the one that the training file had.

    Raises:
        InputError: If the file cannot be read, or lacks a feature.
    """
    file = Source(
        Path(path).expanduser(),
        id_column=id or schema.id_column,
        expected_names=frozenset(feature.name for feature in schema.features),
        expected_width=len(schema.features),
    )
    return to_rows(read_table(file), schema, id)
