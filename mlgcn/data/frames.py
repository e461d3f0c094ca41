"""Reads an estimator's `X` and `y` when they are not matrices of numbers.

DataFrames with words in them, lists of texts and lists of tags are read as a file's columns are.
"""

import dataclasses
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_array, check_consistent_length

from mlgcn.data.edge_sources import may_be_ids
from mlgcn.data.edges import Edges
from mlgcn.data.inference.giveaways import find_giveaways
from mlgcn.data.inference.targets import Targets, read_targets
from mlgcn.data.loading import load_rows, load_training_rows
from mlgcn.data.options import Options, items
from mlgcn.data.raw_columns import embedded, with_encoders
from mlgcn.data.schema import Feature, Schema
from mlgcn.data.source import Source, are_records
from mlgcn.data.table import Column, NumberColumn
from mlgcn.data.tidy import read_table
from mlgcn.errors import InputError, Notice, listing, notify
from mlgcn.features.blocks import Blocks, RawRows
from mlgcn.portable.pictures import SUFFIXES
from mlgcn.portable.spelling import is_id_name
from mlgcn.runtime.memory import densify
from mlgcn.validation import check_labels, in_column_order

_TAGS, _INDEX = "tags", "index_id"
_LABELS_AS_TEXT = {"0", "1", "0.0", "1.0", "nan"}


class TrainingRows(NamedTuple):
    """An estimator's `x`, its `schema`, and any `groups`, `ids` and `edges` read with it."""

    x: RawRows
    schema: Schema
    groups: np.ndarray | None = None
    ids: list[str] | None = None
    edges: Edges | None = None


def read_training_rows(x: Any, y: Any, options: Options) -> TrainingRows | None:
    """Returns the rows, or None if `x` is to be read as numbers.

    A column that gives `y` away is left out of the features.
    """
    if isinstance(x, Blocks):
        x = with_encoders(x, options)
        return TrainingRows(x, x.schema)
    if options.edges is not None and (x is None or getattr(x, "shape", ())[1:] == (0,)):
        n = len(read_labels(y)[0]) if x is None else x.shape[0]
        return TrainingRows(np.zeros((n, 0)), Schema.numeric(0))
    if options.edges is not None:
        x = _with_index_as_ids(x)
        if _is_frame(x) and x.index.name == _INDEX:
            options = dataclasses.replace(options, id=_INDEX)
    if _are_strings(x):
        kind = next(iter(options.raw_columns), None) or _kind_of_list(x, options)
        name = next(iter(items(getattr(options, kind))), "") or str(getattr(x, "name", "") or kind)
        named: dict[str, Any] = {kind: [name]}
        x, options = _as_frame(x, name), dataclasses.replace(options, **named)
    has_raw = bool(options.raw_columns) or bool(options.encoder or options.image_encoder)
    if _is_frame(x) or are_records(x):
        with warnings.catch_warnings(action="ignore", category=Notice):  # `fit` has given them.
            targets = Targets(*read_labels(y), [])
        check_consistent_length(x, targets.y)
        is_plain = _is_frame(x) and not has_raw and _holds_numbers(x)
        if is_plain and options.edges is not None:
            columns = (cells for name, cells in x.items() if isinstance(name, str))
            numbers = (cells.to_numpy(float, na_value=np.nan) for cells in columns)
            is_plain = not (_has_ids(x) or any(map(may_be_ids, numbers)))
        if is_plain and not _gives_away(x, targets):
            return None
        options = dataclasses.replace(options, sparse="auto")
        data = load_training_rows(Source(Path("X"), options, x), targets)
        return TrainingRows(data.x, data.schema, data.groups, data.ids, data.edges)
    if has_raw:
        raise InputError(
            "with text=, images= or an encoder, X must be a DataFrame or a list of strings"
        )
    return None


def read_new_rows(x: Any, schema: Schema) -> tuple[Any, list[str] | None]:
    """Returns the encoded rows, or None if `x` is to be read as numbers; and any ids."""
    if isinstance(x, Blocks):
        if x.schema.features != schema.features:
            raise InputError(
                "these rows were read with other columns or categories than the model's; read "
                "them with mlgcn.data.load_rows(path, model.schema_)"
            )
        return embedded(x, schema), None
    if not schema.features and getattr(x, "shape", ())[1:] == (0,):
        return np.zeros(x.shape), None
    if schema.id_column == _INDEX:
        x = _with_index_as_ids(x)
    raw = schema.raw_features
    if raw and (_are_strings(x) or _are_blanks(x)):
        x = _as_frame(x, raw[0].name)
    is_folder = bool(schema.image_columns) and isinstance(x, str | os.PathLike)
    if is_folder or are_records(x) or (_is_frame(x) and (raw or not _is_encoded(x, schema))):
        rows = load_rows(x, schema, sparse="auto")
        return rows.x, rows.ids
    if raw:
        raise InputError(
            f"this model reads the {raw[0].kind} in {listing([each.name for each in raw])}, so X "
            "must be a DataFrame, a list of dictionaries, or a list of texts or paths"
        )
    return None, None


def are_tags(y: Any) -> bool:
    """Tells whether `y` lists each row's tags, and so only names the labels that its rows have."""
    return _are_tags(_unwrapped(y))


def read_labels(y: Any) -> tuple[np.ndarray, list[str]]:
    """Returns labels [n, c] and their names, from a matrix or from each row's tags."""
    if _are_tags(y := _unwrapped(y)):
        return _read_tags(y)[:2]
    labels = _label_matrix(y)
    names = getattr(y, "columns", [f"label_{j}" for j in range(labels.shape[1])])
    return labels, list(map(str, names))


def known_labels(y: Any, names: Sequence[str]) -> np.ndarray:
    """Reads labels in the order of a model's `names`, and drops tags that it does not know."""
    if not _are_tags(y := _unwrapped(y)):
        return _label_matrix(in_column_order(y, "y", names))
    targets = _read_tags(y)
    if targets.names == [f"{_TAGS}_{j}" for j in range(len(names))]:
        return targets.y  # Each row was a list of 0 and 1, which names no label.
    if unseen := targets.names_not_in(names):
        notify(f"the model never saw {listing(unseen)}, which no score counts")
    return targets.aligned(names)


def _gives_away(numbers: Any, targets: Targets) -> bool:
    """Tells whether a DataFrame of numbers has a named column that gives the labels away."""
    features: dict[Column, Feature] = {
        NumberColumn(name, cells.to_numpy(float, na_value=np.nan)): Feature(name)
        for name, cells in numbers.items()
        if isinstance(name, str) and not hasattr(cells, "sparse")
    }
    return bool(find_giveaways(features, targets))


def _has_ids(frame: Any) -> bool:
    """Tells whether a DataFrame has a column of ids or a named index, for edges to refer to."""
    return frame.index.name is not None or any(is_id_name(str(name)) for name in frame.columns)


def _with_index_as_ids(x: Any) -> Any:
    """Names an index that is not the row numbers, as after a shuffle, since edges refer to it."""
    if not _is_frame(x) or _has_ids(x) or x.index.nlevels > 1:
        return x
    return x if x.index.tolist() == list(range(len(x))) else x.rename_axis(_INDEX)


def _unwrapped(y: Any) -> Any:
    """Takes a column of tags out of its DataFrame."""
    y = y.iloc[:, 0] if _is_frame(y) and y.shape[1] == 1 and not _holds_numbers(y) else y
    return list(y) if getattr(y, "ndim", None) == 1 and y.dtype.kind == "O" else y


def _label_matrix(y: Any) -> np.ndarray:
    if isinstance(y, list) and len({len(row) for row in y if isinstance(row, list)}) > 1:
        raise InputError("the rows of y differ in length; if they are tags, give them as strings")
    labels = check_array(
        densify(y, "y"), dtype=float, ensure_2d=False, ensure_all_finite=False, input_name="y"
    )
    if labels.ndim == 1:
        raise InputError(
            "Unknown label type: y must have one 0/1 column per label, or each row's tags, but is "
            "a vector of numbers"
        )
    return check_labels(labels)


def _read_tags(y: Any) -> Targets:
    source = Source(Path("y"), frame=_as_frame(y, _TAGS), expected_names=frozenset([_TAGS]))
    table = read_table(source)
    return read_targets(table, [table.require(_TAGS, "tags")], Options(tags=_TAGS))


def _are_tags(y: Any) -> bool:
    """Tells tags from the rows of a matrix, which are equally long and hold numbers."""
    if not _is_sequence(y):
        return False
    rows = [row for row in y if isinstance(row, list | tuple | np.ndarray)]
    words = (word for row in rows for word in row if isinstance(word, str))
    return (
        any(isinstance(row, str | set | frozenset | dict) for row in y)
        or any(word not in _LABELS_AS_TEXT for word in words)
        or (len(set(map(len, rows))) > 1 and not _are_indicators(rows))
    )


def _are_indicators(rows: Sequence[Any]) -> bool:
    """Tells whether the rows hold only 0 and 1, and so are a ragged matrix rather than tags."""
    return all(len(row) > 0 and all(value in (0, 1) for value in row) for row in rows)


def _kind_of_list(strings: Any, options: Options) -> str:
    """Returns the kind of column that a plain list of strings is, where no option names one."""
    if options.image_encoder:
        return "images"
    if all(str(cell).lower().endswith(SUFFIXES) for cell in strings):
        raise InputError('X holds the paths of pictures; to learn from those, give images="file"')
    return "text"


def _are_strings(x: Any) -> bool:
    return _is_sequence(x) and any(isinstance(cell, str | os.PathLike) for cell in x)


def _are_blanks(x: Any) -> bool:
    import pandas as pd

    return _is_sequence(x) and all(pd.isna(cell) is True for cell in x)


def _is_sequence(values: Any) -> bool:
    return isinstance(values, list | tuple) or getattr(values, "ndim", None) == 1


def _is_frame(x: Any) -> bool:
    return hasattr(x, "iloc") and x.ndim == 2


def _as_frame(values: Any, name: str) -> Any:
    import pandas as pd

    return pd.DataFrame({name: pd.Series(list(values), dtype=object)})


def _holds_numbers(frame: Any) -> bool:
    """Tells whether scikit-learn would take every column for numbers."""
    if _has_durations(frame):
        return False
    try:
        frame.select_dtypes(exclude=["number", "bool"]).astype(float)
    except (TypeError, ValueError):
        return False
    return True


def _has_durations(frame: Any) -> bool:
    """pandas counts them as numbers, in whichever unit they happen to have."""
    return any(dtype.kind == "m" for dtype in frame.dtypes)


def _is_encoded(frame: Any, schema: Schema) -> bool:
    """Tells whether a DataFrame already holds the encoded features, not the file's columns."""
    is_plain = not (schema.unused_columns or schema.id_column or _has_durations(frame)) and all(
        feature.kind == "number" and not feature.unit for feature in schema.features
    )
    is_named_so = list(frame.columns) == schema.feature_names
    is_named_so &= schema.id_column is None or frame.index.name != schema.id_column
    has_no_names = not schema.named or not any(isinstance(name, str) for name in frame.columns)
    return (is_plain or is_named_so or has_no_names) and (is_plain or _holds_numbers(frame))
