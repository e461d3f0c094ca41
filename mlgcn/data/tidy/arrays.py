"""Finds the features and labels among a file's named arrays, and their orientation."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mlgcn.data import limits
from mlgcn.data.matrix import DenseOrSparse, is_sparse, stack
from mlgcn.data.options import items, spelled
from mlgcn.data.readers import Arrays
from mlgcn.data.source import Source
from mlgcn.data.table import CategoryColumn, Table, number_columns
from mlgcn.errors import listing, notify, quote
from mlgcn.portable.spelling import normalise

_FEATURE_NAMES = ("x", "data", "features", "fea")
_LABEL_NAMES = ("y", "target", "targets", "labels", "label", "gnd")
# Patterns for the names of a whole data set, and of its parts in the order of concatenation.
_WHOLE = ("{}",)
_TEST_PARTS = ("test{}", "{}test", "{}te", "{}t")
_PARTS = ("train{}", "{}train", "{}tr", "val{}", "{}val", *_TEST_PARTS)


class _Pair(NamedTuple):
    """The names of the arrays of features and of labels in one part of a data set."""

    x: str
    y: str | None


def to_table(source: Source, arrays: Arrays) -> Table:
    """Returns the table of a file's features and labels. Rows are numbered from 1."""
    pairs = _choose_pairs(source, arrays)
    used = [name for pair in pairs for name in pair if name]
    for name in used:
        _check_size(source, name, arrays.shapes[name], name in arrays.sparse)
    parts = [_load_pair(source, arrays, pair) for pair in pairs]
    x, y = _stack_parts(source, parts, used)
    (n, d), c = x.shape, y.shape[1]

    skipped = {name: "another array" for name in arrays.shapes if name not in used}
    skipped |= arrays.others
    if unexpected := [name for name in skipped if name not in items(source.options.ignore)]:
        notify(f"{source.name}: read {listing(used)}, and skipped {listing(unexpected)}")

    feature_names = arrays.read_names("feature_names", d)
    label_names = arrays.read_names("label_names", c) if c else None
    features = list(map(normalise, feature_names or [f"x{j}" for j in range(d)]))
    labels = list(map(normalise, label_names or [f"label{j}" for j in range(c)]))
    columns = number_columns(features, x) + number_columns(labels, y)
    if ids := arrays.read_names("ids", n):
        columns.append(CategoryColumn("id", tuple(ids), np.arange(n)))

    # A test part without labels cannot be scored, so its rows are just unlabelled rows.
    test_pairs = [pair for pair in _find_pairs(arrays.shapes, _TEST_PARTS) if pair.y]
    is_test = np.repeat([pair in test_pairs for pair in pairs], [x.shape[0] for x, _ in parts])
    return Table(
        source.name,
        columns,
        np.arange(n) + 1,
        declared_labels=tuple(labels),
        declared_ids=("id",) if ids else (),
        named=feature_names is not None,
        skipped=skipped,
        expansions={pair.y: labels for pair in pairs if pair.y},
        is_test=is_test if 0 < is_test.sum() < n else None,
    )


def _check_size(source: Source, name: str, shape: tuple[int, ...], is_sparse: bool) -> None:
    if not 1 <= len(shape) <= 2:
        raise source.error(f"{quote(name)} is not a matrix: its shape is {shape}")
    # The orientation is not known yet, so only the shorter side is checked as the columns.
    longer = max(*shape, 1)
    shorter = math.prod(shape) // longer
    if is_sparse:
        source.check_sparse(longer, shorter)
    else:
        limits.check_shape(source.name, longer, shorter)


def _stack_parts(
    source: Source, parts: "list[tuple[DenseOrSparse, DenseOrSparse | None]]", names: list[str]
) -> "tuple[DenseOrSparse, DenseOrSparse]":
    """Returns the features and labels of all the parts. Missing labels are NaN."""
    d, label_counts = parts[0][0].shape[1], {y.shape[1] for _, y in parts if y is not None}
    if len(label_counts) > 1 or any(x.shape[1] != d for x, _ in parts):
        raise source.error(f"its parts {listing(names)} differ in their numbers of columns")
    n, c = sum(x.shape[0] for x, _ in parts), max(label_counts, default=0)
    if any(is_sparse(x) for x, _ in parts):
        source.check_sparse(n, d + c, sum(x.size for x, _ in parts))
        limits.check_shape(source.name, n, c)
    else:
        limits.check_shape(source.name, n, d + c)
    labels = [np.full((x.shape[0], c), np.nan) if y is None else y for x, y in parts]
    return stack([x for x, _ in parts]), stack(labels)


def _choose_pairs(source: Source, arrays: Arrays) -> list[_Pair]:
    """Chooses the features and labels of each part: by their usual names, or else by shape."""
    ignored, choice = items(source.options.ignore), source.options.labels
    shapes = {name: shape for name, shape in arrays.shapes.items() if name not in ignored}
    usual = _find_pairs(shapes, _WHOLE) or _find_pairs(shapes, _PARTS)
    labels = choice if isinstance(choice, str) and choice in shapes else None
    if usual and (labels is None or labels in [pair.y for pair in usual]):
        return usual
    candidates = [name for name in shapes if name != labels]
    if labels is not None and len(usual) == 1 and usual[0].x != labels:
        candidates = [usual[0].x]
    elif len(candidates) > 1:
        # Features share their number of rows with the labels, and their width with the model.
        sizes = set(shapes[labels]) - {1} if labels else {source.expected_width}
        candidates = [n for n in candidates if sizes & set(shapes[n]) and _is_matrix(shapes[n])]
    if len(candidates) == 1:
        return [_Pair(candidates[0], labels)]

    others = "".join(f"; {quote(name)} is {kind}" for name, kind in list(arrays.others.items())[:3])
    advice = f"name the variable of labels with {spelled('labels')}"
    if labels:
        advice = f"leave out all but the features and labels with {spelled('ignore')}"
    raise source.error(
        f"has no matrix of features named {listing(_FEATURE_NAMES)}, whole or as train and "
        f"test parts; its variables are {listing(list(arrays.shapes)) or 'none'}{others}"
        + (f"; {advice}" if len(arrays.shapes) > 1 and not source.expected_width else "")
    )


def _is_matrix(shape: tuple[int, ...]) -> bool:
    return len(shape) == 2 and min(shape) > 1


def _find_pairs(variables: Iterable[str], patterns: tuple[str, ...]) -> list[_Pair]:
    """Returns the names of the features and labels of each part, ignoring case and underscores."""
    names = {name.lower().replace("_", ""): name for name in variables}

    def find(pattern: str, usual: tuple[str, ...]) -> str | None:
        return next((names[key] for key in map(pattern.format, usual) if key in names), None)

    pairs = [(find(pattern, _FEATURE_NAMES), find(pattern, _LABEL_NAMES)) for pattern in patterns]
    return [_Pair(x, y) for x, y in pairs if x]


def _load_pair(
    source: Source, arrays: Arrays, pair: _Pair
) -> "tuple[DenseOrSparse, DenseOrSparse | None]":
    """Returns features [n, d] and labels [n, c], transposed as needed to agree on n."""
    x = _load_matrix(source, arrays, pair.x)
    if x.shape[0] == source.expected_width != x.shape[1]:
        x = x.T
    if pair.y is None:
        return x, None
    y = _load_matrix(source, arrays, pair.y)
    if x.shape == y.shape and 1 < x.shape[0] < x.shape[1] != source.expected_width:
        notify(
            f"{source.name}: {quote(pair.x)} and {quote(pair.y)} have the same shape, so their "
            f"longer side was read as {x.shape[1]:,} rows"
        )
        return x.T, y.T
    for features, labels in ((x, y), (x, y.T), (x.T, y.T), (x.T, y)):
        if features.shape[0] == labels.shape[0]:
            return features, labels
    raise source.error(
        f"{quote(pair.x)} {x.shape} and {quote(pair.y)} {y.shape} differ in their numbers of rows"
    )


def _load_matrix(source: Source, arrays: Arrays, name: str) -> DenseOrSparse:
    array = arrays.load(name)
    if array.dtype.kind not in "biuf":
        raise source.error(f"{quote(name)} does not hold real numbers")
    if isinstance(array, np.ndarray):
        return np.atleast_2d(array)
    if hasattr(array, "check_format"):
        array.check_format(full_check=True)  # SciPy's conversions trust the indices.
    array = (array.reshape(1, -1) if array.ndim == 1 else array).tocsc()
    array.sum_duplicates()
    array.eliminate_zeros()
    return array
