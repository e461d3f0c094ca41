"""Files of named arrays: which are the features and the labels, and which way round they lie."""

import math
from collections.abc import Callable, Collection, Mapping

import numpy as np

from mlgcn.data import limits
from mlgcn.data.matrix import Matrix, is_sparse, stack
from mlgcn.data.options import spelled
from mlgcn.data.source import Source
from mlgcn.data.table import Table, number_columns
from mlgcn.errors import listing, notify, quote

_FEATURE_NAMES = ("x", "data", "features", "fea")
_LABEL_NAMES = ("y", "target", "targets", "labels", "label", "gnd")
# The whole data set, or else its parts in the order in which they are joined.
_WHOLE = ("{}",)
_TEST_PARTS = ("test{}", "{}test", "{}te", "{}t")
_PARTS = ("train{}", "{}train", "{}tr", "val{}", "{}val", *_TEST_PARTS)

Shapes = Mapping[str, tuple[int, ...]]


def to_table(
    source: Source,
    shapes: Shapes,
    load: Callable[[str], Matrix],
    others: Mapping[str, str],
    sparse: Collection[str],
) -> Table:
    """Returns the table of a file's features and labels. Rows are numbered from 1.

    Args:
        source: The file.
        shapes: The shape of each array in it, by name.
        load: Reads one array. It is called only once the sizes are known to fit.
        others: What each variable that is no array of numbers holds, by name.
        sparse: The names of the arrays that are sparse matrices.
    """
    if not (pairs := _choose_pairs(source, shapes)):
        odd = "".join(f"; {quote(name)} is {kind}" for name, kind in list(others.items())[:3])
        advice = f"name that of the labels with {spelled('labels')}"
        if source.label_variable in shapes:
            advice = f"leave out all but the features and labels with {spelled('ignore')}"
        raise source.error(
            f"has no matrix of features named {listing(_FEATURE_NAMES)}, whole or as train and "
            f"test parts; its variables are {listing(list(shapes)) or 'none'}{odd}"
            + (f"; {advice}" if len(shapes) > 1 and not source.expected_width else "")
        )
    used = [name for pair in pairs for name in pair if name]
    for name in used:
        if not 1 <= len(shapes[name]) <= 2:
            raise source.error(f"{quote(name)} is not a matrix: its shape is {shapes[name]}")
        longer = max(*shapes[name], 1)
        shorter = math.prod(shapes[name]) // longer
        # Which side is the rows is not known yet, so only the shorter can be too many columns.
        if name in sparse:
            source.check_sparse(longer, shorter)
        else:
            limits.check_shape(source.name, longer, shorter)

    parts = [_load_pair(source, load, *pair) for pair in pairs]
    width, label_counts = parts[0][0].shape[1], {y.shape[1] for _, y in parts if y is not None}
    if len(label_counts) > 1 or any(x.shape[1] != width for x, _ in parts):
        raise source.error(f"its parts {listing(used)} differ in their numbers of columns")
    count = max(label_counts, default=0)
    sizes = [x.shape[0] for x, _ in parts]
    rows = sum(sizes)
    if any(is_sparse(x) for x, _ in parts):
        source.check_sparse(rows, width + count, sum(x.size for x, _ in parts))
        limits.check_shape(source.name, rows, count)
    else:
        limits.check_shape(source.name, rows, width + count)
    x = stack([x for x, _ in parts])
    y = stack([np.full((x.shape[0], count), np.nan) if y is None else y for x, y in parts])
    skipped = dict.fromkeys([name for name in shapes if name not in used], "another array")
    skipped |= others
    if unexpected := [name for name in skipped if name not in source.ignored_variables]:
        notify(f"{source.name}: read {listing(used)}, and skipped {listing(unexpected)}")

    labels = [f"label{j}" for j in range(count)]
    columns = number_columns([f"x{j}" for j in range(width)], x)
    columns += number_columns(labels, y)
    blocks = {name: labels for _, name in pairs if name}
    # A test part without labels can score nothing, so it is only unlabelled rows.
    test_pairs = [pair for pair in _find_pairs(shapes, _TEST_PARTS) if pair[1]]
    is_test = np.repeat([pair in test_pairs for pair in pairs], sizes)
    return Table(
        source.name,
        columns,
        np.arange(rows) + 1,
        tuple(labels),
        named=False,
        skipped=skipped,
        blocks=blocks,
        is_test=is_test if 0 < is_test.sum() < rows else None,
    )


def _choose_pairs(source: Source, shapes: Shapes) -> list[tuple[str, str | None]]:
    """Returns the names of the features and labels of each part, if they are evident."""
    shapes = {n: shape for n, shape in shapes.items() if n not in source.ignored_variables}
    usual = _find_pairs(shapes, _WHOLE) or _find_pairs(shapes, _PARTS)
    labels = source.label_variable if source.label_variable in shapes else None
    if usual and (labels is None or labels in [name for _, name in usual]):
        return usual
    candidates = [name for name in shapes if name != labels]
    if labels is not None and len(usual) == 1 and usual[0][0] != labels:
        candidates = [usual[0][0]]
    elif len(candidates) > 1:
        # Features share their number of rows with the labels, and their width with the model.
        sizes = set(shapes[labels]) - {1} if labels else {source.expected_width}
        candidates = [n for n in candidates if sizes & set(shapes[n]) and _is_matrix(shapes[n])]
    return [(candidates[0], labels)] if len(candidates) == 1 else []


def _is_matrix(shape: tuple[int, ...]) -> bool:
    return len(shape) == 2 and min(shape) > 1


def _find_pairs(shapes: Shapes, patterns: tuple[str, ...]) -> list[tuple[str, str | None]]:
    """Returns the names of the features and labels of each part, ignoring case and underscores."""
    names = {name.lower().replace("_", ""): name for name in shapes}

    def find(pattern: str, usual: tuple[str, ...]) -> str | None:
        return next((names[key] for key in map(pattern.format, usual) if key in names), None)

    pairs = [(find(pattern, _FEATURE_NAMES), find(pattern, _LABEL_NAMES)) for pattern in patterns]
    return [(x_name, y_name) for x_name, y_name in pairs if x_name]


def _load_pair(
    source: Source, load: Callable[[str], Matrix], x_name: str, y_name: str | None
) -> "tuple[Matrix, Matrix | None]":
    """Returns features [n, d] and labels [n, c], turned so that they agree on n."""
    x = _load_matrix(source, load, x_name)
    if x.shape[0] == source.expected_width != x.shape[1]:
        x = x.T
    if y_name is None:
        return x, None
    y = _load_matrix(source, load, y_name)
    if x.shape == y.shape and 1 < x.shape[0] < x.shape[1] != source.expected_width:
        notify(
            f"{source.name}: {quote(x_name)} and {quote(y_name)} have the same shape, so their "
            f"longer side was read as {x.shape[1]:,} rows"
        )
        return x.T, y.T
    for features, labels in ((x, y), (x, y.T), (x.T, y.T), (x.T, y)):
        if features.shape[0] == labels.shape[0]:
            return features, labels
    raise source.error(
        f"{quote(x_name)} {x.shape} and {quote(y_name)} {y.shape} differ in their numbers of rows"
    )


def _load_matrix(source: Source, load: Callable[[str], Matrix], name: str) -> Matrix:
    array = load(name)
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
