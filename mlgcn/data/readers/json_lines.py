"""JSON objects whose keys are the columns: one on each line, or all in one array."""

import collections
import dataclasses
import io
import itertools
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from mlgcn.data import limits
from mlgcn.data.readers import PART_BYTES, PART_ROWS, NeedsWholeFile, arrow
from mlgcn.data.source import Source, are_records
from mlgcn.data.table import Table
from mlgcn.portable.spelling import fold

_ADVICE = 'give an array of objects, or one on each line, as in {"text": "...", "tags": ["a"]}'


def read(source: Source) -> Table:
    """Reads the objects, and numbers them by their lines, or by their places in an array."""
    if source.frame is not None:
        return to_table(source, dict(enumerate(source.frame, 1)))
    text = source.read_text()
    lines = {n: line for n, line in enumerate(io.StringIO(text, newline=None), 1) if line.strip()}
    if len(lines) > 1 and _is_an_object(next(iter(lines.values()))):
        records = {number: _parse(source, number, line) for number, line in lines.items()}
    else:
        records = dict(enumerate(_rows(source, _parse(source, 1, text)), 1))
    return to_table(source, records)


def read_parts(source: Source) -> Iterator[Table]:
    """Like `read`, in parts, for a file with an object on each line."""
    names: dict[str, None] = {}
    with source.open_text() as text:
        lines = ((number, line) for number, line in enumerate(text, 1) if line.strip())
        first = list(itertools.islice(lines, 2))
        if len(first) < 2 or not _is_an_object(first[0][1]):
            raise NeedsWholeFile
        for part in _parts(itertools.chain(first, lines)):
            records = {number: _parse(source, number, line) for number, line in part}
            table = to_table(source, records, names)
            # A later part may lack a key, as any one row may.
            names |= dict.fromkeys(name for record in records.values() for name in record)
            yield table


def _parts(lines: Iterable[tuple[int, str]]) -> Iterator[list[tuple[int, str]]]:
    part, size = [], 0
    for number, line in lines:
        part.append((number, line))
        if (size := size + len(line)) >= PART_BYTES or len(part) == PART_ROWS:
            yield part
            part, size = [], 0
    if part:
        yield part


def _is_an_object(line: str) -> bool:
    return line.strip().startswith("{") and line.strip().endswith("}")


def to_table(source: Source, records: Mapping[int, Any], known: Iterable[str] = ()) -> Table:
    """Returns the table of these records, by row number, with the `known` columns in any case.

    A missing key is a blank cell.
    """
    for number, record in records.items():
        if not isinstance(record, dict):
            raise source.error(f"row {number} is not an object; {_ADVICE}")
    names = dict.fromkeys(itertools.chain(known, *records.values()))
    if not names:
        raise source.error("holds no rows of data")
    limits.check_shape(source.name, len(records), len(names))
    columns = _in_one_spelling(source, {n: [r.get(n) for r in records.values()] for n in names})
    table = arrow.to_table(source, columns, len(records))
    return dataclasses.replace(table, row_numbers=np.array(list(records)), absent_is_blank=True)


def _in_one_spelling(source: Source, cells: dict[Any, list[Any]]) -> list[tuple[str, list[Any]]]:
    """Joins keys such as `Text` and `text`, if they spell one expected column in different rows."""
    expected = collections.Counter(
        map(fold, {*source.mentioned, *filter(None, [source.options.id])})
    )
    columns: list[tuple[str, list[Any]]] = []
    by_spelling: dict[str, list[Any]] = {}
    for name, own in cells.items():
        key = fold(str(name))
        first = by_spelling.setdefault(key, own) if expected[key] == 1 else own
        pairs = zip(first, own, strict=True)
        if first is own or any(a is not None and b is not None for a, b in pairs):
            columns.append((str(name), own))
        else:
            first[:] = [b if a is None else a for a, b in zip(first, own, strict=True)]
    return columns


def _rows(source: Source, document: Any) -> list[Any]:
    """Returns the rows of an array, of a single object, or of one such as {"data": [...]}."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    parts = list(document.values())
    if parts and all(isinstance(part, dict) and "0" in part for part in parts):  # From pandas.
        return [{name: cells.get(row) for name, cells in document.items()} for row in parts[0]]
    arrays = list(filter(are_records, parts))
    is_wrapper = len(arrays) == 1 and source.mentioned & arrays[0][0].keys()
    return arrays[0] if is_wrapper and source.mentioned.isdisjoint(document) else [document]


def _parse(source: Source, first_line: int, text: str) -> Any:
    too_deep = f"is nested over the limit of {limits.MAX_DEPTH} levels; flatten or remove that part"
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + min(error.lineno, text.rstrip().count("\n") + 1) - 1
        raise source.error(f"line {line} is not JSON ({error.msg}); {_ADVICE}") from error
    except RecursionError:
        raise source.error(f"line {first_line} {too_deep}") from None
    if text.count("{") + text.count("[") > limits.MAX_DEPTH and _is_too_deep(value):
        raise source.error(f"line {first_line} {too_deep}")
    if "\\ud" in text.lower():  # A text that was cut short may end in half an emoji.
        halves = json.dumps(value, ensure_ascii=False).encode("utf-16", "surrogatepass")
        return json.loads(halves.decode("utf-16", "replace"))
    return value


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(limits.MAX_DEPTH + 1):
        parts = [part for part in level if isinstance(part, dict | list)]
        level = [v for part in parts for v in (part.values() if isinstance(part, dict) else part)]
    return bool(parts)
