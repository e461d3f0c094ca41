"""Converts typed columns, which may hold lists of tags, embeddings or records, to a table."""

import contextlib
import json
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlgcn.data import limits
from mlgcn.data.source import Source
from mlgcn.data.table import (
    CategoryColumn,
    Column,
    NumberColumn,
    StringColumn,
    Table,
    number_columns,
)
from mlgcn.errors import listing, notify, quote
from mlgcn.portable.spelling import normalise

_UNIT_SEPARATOR = "\x1f"
_LISTS = (list, tuple, set, frozenset, np.ndarray)
_ARROW_LISTS = (pa.ListArray, pa.LargeListArray, pa.FixedSizeListArray)
# A float64 holds every whole number of up to 15 digits.
_EXACT_BELOW = 10**15
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def to_table(
    source: Source,
    stored: Sequence[tuple[str, Any]],
    rows: int,
    index: Collection[str] = (),
    categorical: Collection[str] = (),
) -> Table:
    """Returns the columns that can be used. Rows are numbered from 1.

    Args:
        source: The file.
        stored: Each column's name, and its cells as an Arrow array or as Python values.
        rows: How many rows there are.
        index: The columns that pandas used as the index.
        categorical: The columns that pandas declares to be categories.
    """
    arrays, skipped = [], {}
    for name, cells in stored:
        if not _is_nested(cells):
            arrays.append((name, _to_array(source, name, cells)))
        elif parts := _mentioned_parts(source, name, cells):
            arrays += parts
        else:
            fields = listing([f"{name}.{key}" for key in _first_record(cells)])
            skipped[normalise(name)] = "nested data" + (fields and f", with the fields {fields}")
    limits.check_bytes(source.name, sum(_text_bytes(array) for _, array in arrays))

    columns: list[Column] = []
    faults, blocks = {}, {}
    for stored_name, array in arrays:
        name = normalise(stored_name)
        if _is_ragged(array):
            faults[name] = (
                f"the lists of numbers in column {quote(name)} differ in length; pad them"
            )
            columns.append(NumberColumn(name, np.full(len(array), np.nan)))
        elif part := _columns(source, name, array):
            columns += map(_as_categories, part) if stored_name in categorical else part
            if part[0].name != name:
                blocks[name] = [column.name for column in part]
        else:
            skipped[name] = "binary data"
    if skipped:
        notify(f"{source.name}: skipped columns of nested or binary data: {listing(list(skipped))}")
    ids = tuple(map(normalise, index))
    numbers = np.arange(rows) + 1
    return Table(
        source.name,
        columns,
        numbers,
        declared_ids=ids,
        faults=faults,
        skipped=skipped,
        expansions=blocks,
    )


def _is_nested(cells: Any) -> bool:
    """Tells whether the cells hold records, or lists of records or of lists."""
    if isinstance(cells, pa.Array | pa.ChunkedArray):
        kind = getattr(cells.type, "storage_type", cells.type)
        is_list = pa.types.is_nested(kind) and hasattr(kind, "value_type")
        return pa.types.is_nested(kind.value_type if is_list else kind)
    if getattr(cells, "dtype", np.dtype(object)).kind != "O":
        return False
    # The first item tells, and embeddings have too many to look at all.
    kinds = set(map(type, cells))
    firsts = (next(iter(cell), None) for cell in cells if isinstance(cell, _LISTS))
    return any(issubclass(kind, dict) for kind in kinds) or (
        not kinds.isdisjoint(_LISTS) and any(isinstance(item, (dict, *_LISTS)) for item in firsts)
    )


def _mentioned_parts(source: Source, name: str, cells: Any) -> list[tuple[str, pa.Array]]:
    """Returns what the user asks of a nested column: fields such as `data.text`, or all as JSON."""
    parts = []
    for path in sorted(source.mentioned):
        if path.startswith(f"{name}.") or (path == name and name not in source.raw_columns):
            values = cells.to_pylist() if hasattr(cells, "to_pylist") else list(cells)
            for key in path.removeprefix(name).split(".")[1:]:
                values = [value.get(key) if isinstance(value, dict) else None for value in values]
            if _is_nested(values):
                values = list(map(_to_string, values))
            if path == name or any(value is not None for value in values):
                parts.append((path, _to_array(source, path, values)))
    return parts


def _first_record(cells: Any) -> dict[str, Any]:
    first = next(iter(cells), None)
    first = first.as_py() if isinstance(first, pa.Scalar) else first
    return first if isinstance(first, dict) else {}


def _to_array(source: Source, name: str, values: Any) -> pa.Array:
    """Converts Python values to Arrow. Values of mixed types become strings, as in a CSV file."""
    array = values if isinstance(values, pa.Array | pa.ChunkedArray) else None
    try:
        if array is None and not _mixes_lists_and_text(values):
            with contextlib.suppress(pa.ArrowException, OverflowError, TypeError):
                array = pa.array(values, from_pandas=True)
        if array is None:
            array = pa.array(list(map(_to_string, values)), pa.string())
    except UnicodeError as error:
        raise source.error(f"column {quote(name)} holds an invalid Unicode character") from error
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    return array.storage if isinstance(array, pa.ExtensionArray) else array


def _mixes_lists_and_text(values: Any) -> bool:
    """Detects strings among lists, which Arrow would read as lists of letters."""
    if getattr(values, "dtype", object) != object:  # noqa: E721
        return False
    kinds = set(map(type, values))
    return str in kinds and not kinds.isdisjoint(_LISTS)


def _to_string(value: Any) -> str:
    import pandas as pd

    if not isinstance(value, (dict, *_LISTS)):
        return "" if pd.isna(value) else str(value)
    return json.dumps(value, ensure_ascii=False, default=_to_plain) if len(value) else ""


def _to_plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return list(value) if isinstance(value, _LISTS) else str(value)


def _text_bytes(array: pa.Array) -> int:
    if _is_list(array):
        return _text_bytes(array.flatten())
    if not pa.types.is_dictionary(array.type) or not _is_text(array):
        return 0
    return pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0


def _columns(source: Source, name: str, array: pa.Array) -> list[Column]:
    if pa.types.is_floating(array.type) or _is_short_integers(array):
        return [NumberColumn(name, array.to_numpy(zero_copy_only=False))]
    if pa.types.is_duration(array.type):
        ticks = array.cast(pa.int64()).to_numpy(zero_copy_only=False)
        unit = 1 if source.durations_in_ticks else _TICKS_PER_SECOND[array.type.unit]
        return [NumberColumn(name, ticks / unit)]
    if _is_list(array):
        items, lengths = array.flatten(), _lengths(array)
        is_whole = pa.types.is_integer(items.type) or pa.types.is_boolean(items.type)
        is_vector = pa.types.is_floating(items.type) or (is_whole and len(lengths) == 1)
        if is_vector and name not in source.expected_names:
            return _vector_columns(source, name, array, max(lengths, default=0))
        return [] if "binary" in str(items.type) else [_list_column(name, array, items)]
    if pa.types.is_nested(array.type) or "binary" in str(array.type):
        return []
    # Long integers become strings too, because a float64 would round an identifier.
    return [StringColumn(name, pc.utf8_trim_whitespace(array.cast(pa.string())).fill_null(""))]


def _as_categories(column: Column) -> Column:
    """Keeps declared categories that are numbers from being read as amounts."""
    if not isinstance(column, NumberColumn):
        return column
    categories = tuple(filter(None, column.words.distinct))  # A blank sorts last.
    codes = np.where(np.isnan(column.values), -1, column.words.codes.astype(int))
    return CategoryColumn(column.name, categories, codes)


def _list_column(name: str, array: pa.Array, items: pa.Array) -> StringColumn:
    lengths = pc.list_value_length(array).fill_null(0).to_numpy()
    offsets = pa.array(np.concatenate([[0], lengths.cumsum()]), pa.int32())
    # One null item would make the whole joined cell null.
    lists = pa.ListArray.from_arrays(offsets, items.cast(pa.string()).fill_null(""))
    return StringColumn(name, pc.binary_join(lists, _UNIT_SEPARATOR), _UNIT_SEPARATOR)


def _vector_columns(source: Source, name: str, array: pa.Array, length: int) -> list[Column]:
    limits.check_shape(source.name, len(array), length)
    matrix = np.full((len(array), length), np.nan)
    present = array.is_valid().to_numpy(zero_copy_only=False)
    items = array.flatten().cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    matrix[present] = items.reshape(present.sum(), length)
    return number_columns([f"{name}_{j}" for j in range(length)], matrix)


def _is_short_integers(array: pa.Array) -> bool:
    if not pa.types.is_integer(array.type) or array.null_count == len(array):
        return False
    return all(abs(extreme) < _EXACT_BELOW for extreme in pc.min_max(array).as_py().values())


def _is_list(array: pa.Array) -> bool:
    return isinstance(array, _ARROW_LISTS)


def _lengths(lists: pa.Array) -> list[int]:
    return pc.list_value_length(lists).drop_null().unique().to_pylist()


def _is_ragged(array: pa.Array) -> bool:
    is_vectors = _is_list(array) and pa.types.is_floating(array.type.value_type)
    return is_vectors and len(_lengths(array)) > 1


def _is_text(array: pa.Array) -> bool:
    kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)
