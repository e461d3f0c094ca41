"""What the user can say about a file's columns, in Python and on a command line."""

import dataclasses
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from mlgcn.errors import InputError

# Names and globs, in a list or between commas.
ColumnNames = Sequence[str] | str
LabelChoice = ColumnNames | int
KindChoice = Mapping[str, str] | str
UnknownValues = Iterable[str | float] | str | float
SparseChoice = bool | Literal["auto"]

# The flags that name raw columns. Each is the `option` of a transformer in `mlgcn.features`.
RAW_FLAGS = {
    "text": "columns of free text to learn from: names or globs",
    "images": "columns of pictures' paths, relative to the table's folder: names or globs",
}
# The flag that names an encoder for each of those kinds.
ENCODER_FLAGS = {"text": "encoder", "images": "image_encoder"}
# The help of each flag. Its value, as typed, is `load_dataset`'s argument of the same name.
DATA_FLAGS = {
    "labels": "label columns: names, a glob, or a count (6: the first six; -6: the last)",
    "tags": "instead of --labels, one column of delimited tags",
    "tag_delimiter": "what separates tags, if not a comma, semicolon or bar",
    "id": "an identifier column, which is kept out of the features",
    **RAW_FLAGS,
    "encoder": "a sentence-transformers model that also embeds the text: NAME[@COMMIT] or a folder",
    "encoder_prompt": "what the encoder puts before each text, such as 'query: '",
    "image_encoder": "a pretrained model that also embeds the pictures: NAME[@COMMIT] or a folder",
    "ignore": "columns to leave out: names or globs",
    "group": "a column, such as the patient, whose rows stay together in every split",
    "kinds": "what columns hold, in place of a guess: age:number,zip:category,soils:list",
    "labels_file": "a second file that holds the labels or tags, joined on the id",
    "edges": "a file of edges between the rows: columns source, target and perhaps weight",
    "unknown": "label values that mean unknown, such as -1",
    "encoding": "the encoding of a text file that is not UTF-8, such as cp1252, latin-1 or utf-16",
    "test_file": "a second file of labelled rows, which are the test part of the standard split",
    "split_column": "instead of --test_file, a column that says train or test for each row",
}
NO_HEADER_HELP = "the file has no header, so its columns are column1, column2 and so on"
DIRECTED_HELP = "an edge informs only its target, and not both its ends"
DATA_SWITCHES = ("header", "directed")
LABEL_FLAGS = ("labels", "tags", "tag_delimiter", "labels_file", "unknown")
SPLIT_FLAGS = ("test_file", "split_column")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """The arguments of `load_dataset` that are about a file."""

    labels: LabelChoice | None = None
    tags: str | None = None
    text: ColumnNames | None = None
    encoder: str | os.PathLike[str] | None = None
    encoder_prompt: str | None = None
    images: ColumnNames | None = None
    image_encoder: str | os.PathLike[str] | None = None
    tag_delimiter: str | None = None
    id: str | None = None
    ignore: ColumnNames | None = None
    group: str | None = None
    kinds: KindChoice | None = None
    labels_file: str | os.PathLike[str] | None = None
    unknown: UnknownValues | None = None
    test_file: str | os.PathLike[str] | None = None
    split_column: str | None = None
    sparse: SparseChoice = False
    encoding: str | None = None
    header: bool = True
    edges: Any = None
    directed: bool = False

    def __post_init__(self) -> None:
        is_auto = isinstance(self.sparse, str) and self.sparse == "auto"
        if not (is_auto or isinstance(self.sparse, bool | np.bool_)):
            raise InputError(f"sparse= takes True, False or 'auto', not {self.sparse!r}")
        if self.directed and self.edges is None:
            raise InputError(f"{spelled('directed')} needs {spelled('edges')}")

    @property
    def raw_columns(self) -> dict[str, ColumnNames]:
        """The names or globs that were given for each kind of raw column."""
        return {kind: names for kind in RAW_FLAGS if (names := getattr(self, kind)) is not None}


def spelled(option: str) -> str:
    """Returns an option as messages name it, for Python and for the commands: `id= (--id)`."""
    return f"{option}= (--{option})"


def items(choice: object) -> list[str]:
    """Returns the items of a list, of a comma-separated string, or of a single value."""
    if choice is None:
        return []
    if isinstance(choice, str):
        choice = choice.split(",")
    values = choice if isinstance(choice, Iterable) else [choice]
    return [str(value).strip() for value in values]
