"""One reader for each format, with a function `read(source)`. Readers parse, and do not guess.

A reader returns a `Table` if its format defines one, and otherwise a `Sheet` or `Arrays`, in which
`mlgcn.data.tidy` finds the table.
"""

import importlib
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mlgcn.data.matrix import DenseOrSparse
from mlgcn.data.source import Source
from mlgcn.data.table import Table

if TYPE_CHECKING:
    import pyarrow as pa

# This many non-empty rows are enough to find a sheet's separator and header.
SAMPLE_ROWS = 50
# A part of a file has this many rows, or fewer if they reach this size.
PART_ROWS, PART_BYTES = 2048, 2**22

# A reader is imported only when used, because each needs a library that is slow to import.
_READERS = {
    ".csv": "delimited",
    ".tsv": "delimited",
    ".tab": "delimited",
    ".xlsx": "xlsx",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".jsonl": "json_lines",
    ".ndjson": "json_lines",
    ".json": "json_lines",
    ".arff": "arff",
    ".mat": "matlab",
    ".npz": "npz",
    ".svm": "sparse_text",
    ".libsvm": "sparse_text",
    ".svmlight": "sparse_text",
}
_PLAIN_TEXT = (".txt", ".dat", ".data", ".edges", ".edgelist", "")
# A line of LIBSVM text: optional labels, and then an index:value pair.
_SPARSE_LINE = re.compile(rb"^([\d,+-]*[ \t]+)?\d+:[\d.eE+-]+(\s|$)", re.MULTILINE)
_FASTTEXT_TAG = re.compile(rb"(^|\s|\xef\xbb\xbf)__label__\S")


class NeedsWholeFile(Exception):
    """A file cannot be read in parts, because what one part means may depend on the others."""


class Sheet(NamedTuple):
    """Rows of strings, which may include a title, totals and notes. All cells are stripped.

    Attributes:
        first_rows: The first `SAMPLE_ROWS` non-empty rows.
        read_body: Takes the header, if any, and the position in `first_rows` at which the data
            starts. Returns the columns from there on, and each row's number in the file.
        separator: What separates the cells, in delimited text.
        is_start: Whether the body begins the file. If not, it is a later part of it.
        is_end: Whether the body ends the file.
    """

    first_rows: list[list[str]]
    read_body: Callable[[list[str] | None, int], tuple[list["pa.Array"], np.ndarray]]
    separator: str | None = None
    is_start: bool = True
    is_end: bool = True


class Arrays(NamedTuple):
    """Named arrays, which are loaded only once they are known to be needed and to fit.

    Attributes:
        shapes: The shape of each array.
        load: Reads the array with a given name.
        sparse: The names of the sparse matrices.
        others: A description of each variable that is not an array of numbers.
        read_names: Reads "feature_names", "label_names" or "ids", given how many there must be.
            Returns None if the file has none.
    """

    shapes: Mapping[str, tuple[int, ...]]
    load: Callable[[str], DenseOrSparse]
    sparse: Collection[str]
    others: Mapping[str, str]
    read_names: Callable[[str, int], list[str] | None] = lambda name, count: None


def read(source: Source) -> Table | Sheet | Arrays:
    """Reads a DataFrame, or a file in the format that its extension names."""
    return importlib.import_module(f"{__name__}.{_choose_reader(source)}").read(source)


def read_parts(source: Source) -> Iterator[Table | Sheet]:
    """Yields a file's parts, if its reader has a function `read_parts`."""
    reader = importlib.import_module(f"{__name__}.{_choose_reader(source)}")
    if not hasattr(reader, "read_parts"):
        raise NeedsWholeFile
    return reader.read_parts(source)


def _choose_reader(source: Source) -> str:
    if source.frame is not None:
        return "json_lines" if isinstance(source.frame, list) else "frame"
    if source.suffix in _READERS:
        return _READERS[source.suffix]
    if _FASTTEXT_TAG.search(source.start()):
        return "fasttext"
    if not source.raw_columns and _SPARSE_LINE.search(source.start()):
        return "sparse_text"
    if source.suffix in _PLAIN_TEXT:
        return "delimited"
    raise source.error(
        f"{source.suffix} is not a format that can be read; save it as one of "
        f"{', '.join(_READERS)} or .txt"
    )
