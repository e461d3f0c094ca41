"""Converts Arrow's typed columns, which may hold lists of tags or embeddings, to a table."""

import contextlib
import json
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlgcn.data import limits
from mlgcn.data.source import Source
from mlgcn.data.spelling import normalise
from mlgcn.data.table import Column, NumberColumn, StringColumn, Table, number_columns
from mlgcn.errors import listing, notify, quote

_LISTS = (list, tuple, set, frozenset, np.ndarray)
_UNIT_SEPARATOR = "\x1f"
_PANDAS_INDEX = re.compile(r"__index_level_\d+__")
# A float64 holds every whole number of up to 15 digits.
_EXACT_BELOW = 10**15


def to_table(source: Source, stored: pa.Table) -> Table:
    """Returns the columns that can be used. Rows are numbered from 1."""
    arrays = [chunks.combine_chunks() for chunks in stored.columns]
    arrays = [array.storage if isinstance(array, pa.ExtensionArray) else array for array in arrays]
    limits.check_bytes(source.name, sum(map(_text_bytes, arrays)))

    columns: list[Column] = []
    skipped, faults, blocks = {}, {}, {}
    for name, array in zip(map(normalise, stored.column_names), arrays, strict=True):
        if _is_ragged(array):
            faults[name] = (
                f"the lists of numbers in column {quote(name)} differ in length; pad them"
            )
            columns.append(NumberColumn(name, np.full(len(array), np.nan)))
        elif part := _columns(source, name, array):
            columns += part
            if part[0].name != name:
                blocks[name] = [column.name for column in part]
        else:
            skipped[name] = "nested or binary data"
    if skipped:
        notify(f"{source.name}: skipped columns of nested or binary data: {listing(list(skipped))}")
    return Table(
        source.name,
        columns,
        np.arange(stored.num_rows) + 1,
        declared_ids=tuple(filter(_PANDAS_INDEX.fullmatch, stored.column_names)),
        faults=faults,
        skipped=skipped,
        expansions=blocks,
    )


def to_array(source: Source, name: str, values: Any) -> pa.Array:
    """Converts Python values to Arrow. Values of mixed types become strings, as in a CSV file."""
    try:
        if not _mixes_lists_and_text(values):
            with contextlib.suppress(pa.ArrowException, OverflowError, TypeError):
                return pa.array(values, from_pandas=True)
        return pa.array(list(map(_to_string, values)), pa.string())
    except UnicodeError as error:
        raise source.error(f"column {quote(name)} holds an invalid Unicode character") from error


def _mixes_lists_and_text(values: Any) -> bool:
    """Detects strings among lists, which Arrow would read as lists of letters."""
    if getattr(values, "dtype", object) != object:  # noqa: E721
        return False
    kinds = set(map(type, values))
    return str in kinds and not kinds.isdisjoint(_LISTS)


def _to_string(value: Any) -> str:
    import pandas as pd

    if isinstance(value, _LISTS):
        return json.dumps(list(map(str, value)), ensure_ascii=False) if len(value) else ""
    return "" if pd.isna(value) else str(value)


def _text_bytes(array: pa.Array) -> int:
    if _is_list(array):
        return _text_bytes(array.flatten())
    if pa.types.is_struct(array.type):
        return sum(map(_text_bytes, array.flatten()))
    if not pa.types.is_dictionary(array.type) or not _is_text(array):
        return 0
    return pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0


def _columns(source: Source, name: str, array: pa.Array) -> list[Column]:
    if pa.types.is_floating(array.type) or _is_short_integers(array):
        return [NumberColumn(name, array.to_numpy(zero_copy_only=False))]
    if _is_list(array):
        items = array.flatten()
        lengths = _lengths(array)
        if name in source.expected_names and _has_names(items):
            return [_list_column(name, array, pc.struct_field(items, "name"))]
        is_whole = pa.types.is_integer(items.type) or pa.types.is_boolean(items.type)
        is_vector = is_whole and len(lengths) == 1 and name not in source.expected_names
        if pa.types.is_floating(items.type) or is_vector:
            return _vector_columns(source, name, array, max(lengths, default=0))
        return [_list_column(name, array, items)] if is_whole or _is_text(items) else []
    if pa.types.is_nested(array.type) or "binary" in str(array.type):
        return []
    # Long integers become strings too, because a float64 would round an identifier.
    return [StringColumn(name, pc.utf8_trim_whitespace(array.cast(pa.string())).fill_null(""))]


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
    is_list = isinstance(array, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray)
    return is_list and not isinstance(array, pa.MapArray)


def _lengths(lists: pa.Array) -> list[int]:
    return pc.list_value_length(lists).drop_null().unique().to_pylist()


def _is_ragged(array: pa.Array) -> bool:
    is_vectors = _is_list(array) and pa.types.is_floating(array.type.value_type)
    return is_vectors and len(_lengths(array)) > 1


def _has_names(items: pa.Array) -> bool:
    """Returns whether the items are records with a text called "name"."""
    is_record = pa.types.is_struct(items.type) and items.type.get_field_index("name") >= 0
    return is_record and _is_text(pc.struct_field(items, "name"))


def _is_text(array: pa.Array) -> bool:
    kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)
