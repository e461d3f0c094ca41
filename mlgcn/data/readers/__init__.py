"""One reader for each format. Each has a function `read(source: Source) -> Table`."""

import importlib
import re
from typing import Any

from mlgcn.data.source import Source
from mlgcn.data.table import Table
from mlgcn.errors import InputError

# Readers are named rather than imported, because each brings a library that is slow to import.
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
_PLAIN_TEXT = (".txt", ".dat", ".data", "")
# Perhaps some labels, and then a first index:value.
_SPARSE_LINE = re.compile(rb"^([\d,+-]*[ \t]+)?\d+:[\d.eE+-]+(\s|$)", re.MULTILINE)


def read_table(source: Source, frame: Any = None) -> Table:
    """Reads a file by the format that its extension names, or a DataFrame in its place."""
    if frame is not None:
        return importlib.import_module(f"{__name__}.frame").read(source, frame)
    reader = importlib.import_module(f"{__name__}.{_choose_reader(source)}")
    try:
        return reader.read(source)
    except InputError:
        raise
    except Exception as error:
        # Parsers answer damaged input with nearly every kind of exception, and document none.
        raise source.unreadable(error) from error


def _choose_reader(source: Source) -> str:
    if source.suffix in _READERS:
        return _READERS[source.suffix]
    start = source.start()
    if _SPARSE_LINE.search(start):
        return "sparse_text"
    if source.suffix in _PLAIN_TEXT:
        return "delimited"
    raise source.error(
        f"{source.suffix} is not a format that can be read; save it as one of "
        f"{', '.join(_READERS)} or .txt"
    )
