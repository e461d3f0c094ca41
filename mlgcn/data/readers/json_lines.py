"""JSON Lines: one object on each line, whose keys are the columns."""

import dataclasses
import io
import json
from typing import Any

import numpy as np
import pyarrow as pa

from mlgcn.data import limits
from mlgcn.data.readers import arrow
from mlgcn.data.source import Source
from mlgcn.data.table import Table


def read(source: Source) -> Table:
    """Reads the objects, and numbers them by their lines. A missing key is a blank cell."""
    lines = enumerate(io.StringIO(source.read_text(), newline=None), 1)
    records = {number: _record(source, number, line) for number, line in lines if line.strip()}
    names = dict.fromkeys(name for record in records.values() for name in record)
    if not names:
        raise source.error("holds no rows of data")
    limits.check_shape(source.name, len(records), len(names))
    columns = {
        name: arrow.to_array(source, name, [record.get(name) for record in records.values()])
        for name in names
    }
    table = arrow.to_table(source, pa.table(columns))
    return dataclasses.replace(table, row_numbers=np.array(list(records)))


def _record(source: Source, number: int, line: str) -> dict[str, Any]:
    advice = 'JSON Lines has one object on each line, as in {"text": "...", "tags": ["a"]}'
    try:
        record = json.loads(line)
    except json.JSONDecodeError as error:
        raise source.error(f"line {number} is not JSON ({error.msg}); {advice}") from error
    if not isinstance(record, dict):
        raise source.error(f"line {number} is not an object; {advice}")
    if "\\ud" in line.lower():  # A text that was cut short may end in half an emoji.
        return json.loads(json.dumps(record, ensure_ascii=False).encode(errors="replace"))
    return record
