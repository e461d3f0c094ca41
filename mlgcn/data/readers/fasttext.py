"""fastText's format: a text on each line, with its tags among its words as `__label__oak`."""

import dataclasses
import io
import re

from mlgcn.data.readers import json_lines
from mlgcn.data.source import Source
from mlgcn.data.table import Table

_TAG = re.compile(r"(?<!\S)__label__(\S+?),?(?:\s+|$)")


def read(source: Source) -> Table:
    """Reads the columns `text` and `tags`. Rows are numbered by their line."""
    lines = enumerate(io.StringIO(source.read_text(), newline=None), 1)
    records = {
        number: {"text": _TAG.sub("", line), "tags": _TAG.findall(line)}
        for number, line in lines
        if line.strip()
    }
    table = json_lines.to_table(source, records)
    return dataclasses.replace(table, implied={"text": "text", "tags": "tags"})
