"""The labels of a file's rows: from its own columns, or from a second file joined on the id."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from mlgcn.data import limits
from mlgcn.data.inference.groups import first_rows, group_numbers, merge_tags
from mlgcn.data.inference.identifiers import find_identifiers
from mlgcn.data.inference.labels import Unknowns, read_labels, select_labels, spread_labels
from mlgcn.data.inference.tags import read_tags
from mlgcn.data.options import Options, items, spelled
from mlgcn.data.table import Column, ColumnError, Table, abridged
from mlgcn.errors import InputError, counted, listing, notify, quote
from mlgcn.portable.spelling import BLANKS, fold, is_id_name


class Targets(NamedTuple):
    """The labels of some rows.

    Attributes:
        y: 0, 1 or NaN [n, c].
        names: The c names.
        columns: The columns that they were read from.
        unused: The other columns of a labels file.
    """

    y: np.ndarray
    names: list[str]
    columns: list[str]
    unused: Sequence[str] = ()

    def names_not_in(self, names: Sequence[str], key: Callable[[str], str] = fold) -> list[str]:
        """Returns its names that are not among `names`, when both are compared by `key`."""
        known = set(map(key, names))
        return [name for name in self.names if key(name) not in known]

    def aligned(self, names: Sequence[str], key: Callable[[str], str] = fold) -> np.ndarray:
        """Returns a column for each of `names`. A label that it lacks is 0 in labelled rows."""
        y = np.zeros((len(self.y), len(names)), np.float32)
        y[np.isnan(self.y).all(axis=1)] = np.nan
        position = {key(name): j for j, name in enumerate(self.names)}
        found = [j for j, name in enumerate(names) if key(name) in position]
        y[:, found] = self.y[:, [position[key(names[j])] for j in found]]
        return y


def choose_targets(table: Table, options: Options, excluded: Collection[str]) -> list[Column]:
    """Returns the column of tags, or the label columns. Globs and counts skip the `excluded`."""
    if options.tags is not None:
        return [table.require(options.tags, "tags")]
    needs_features = options.labels_file is None and not options.raw_columns
    needs_features &= options.edges is None
    return select_labels(table, options.labels, excluded, needs_features)


def read_targets(table: Table, columns: list[Column], options: Options) -> Targets:
    """Reads the columns that `choose_targets` gave."""
    unknowns, names = Unknowns(options.unknown), [column.name for column in columns]
    spread = spread_labels(columns[0]) if len(columns) == 1 else None
    columns = spread or columns
    for value in items(options.unknown):
        marked = Unknowns([value])
        if not any(
            word in marked for column in columns for word in abridged(column).words.distinct
        ):
            notify(
                f"{table.path}: no label is {quote(value)}, which {spelled('unknown')} names; "
                "it does not apply to features"
            )
    try:
        if options.tags is None or spread:
            return Targets(read_labels(table, columns, unknowns), [c.name for c in columns], names)
        return Targets(*read_tags(table, columns[0], options.tag_delimiter, unknowns), names)
    except ColumnError as error:
        raise InputError(str(error)) from None  # Leaving out a label would mend nothing.


def shared_id(table: Table, label_table: Table) -> Column:
    """Returns the column on which to join the two files, if only one is plausible."""
    shared = [column for column in table.columns if label_table.find(column.name)]
    if len(shared) > 1:
        shared = [column for column in shared if is_id_name(column.name)]
    # A row index cannot join them, because the other file may be in another order.
    if len(shared) == 1 and table.named and shared[0].name not in table.declared_ids:
        return shared[0]
    raise table.error(f"name the column that joins it to {label_table.path} with {spelled('id')}")


def join_targets(
    table: Table, id_column: str, label_table: Table, options: Options, ignored: Collection[str]
) -> Targets:
    """Returns the labels that `label_table` gives the rows of `table`, joined on `id_column`.

    Unless the options or the file say otherwise, every column beside the id is a label.
    """
    key = table.require(id_column, "id")
    label_key = label_table.require(key.name, "id")
    excluded = {label_key.name, *ignored, *(c.name for c in find_identifiers(label_table))}
    columns = [column for column in label_table.columns if column.name not in excluded]
    is_chosen = options.labels is not None or options.tags is not None
    if is_chosen or label_table.declared_labels or not columns:
        columns = choose_targets(label_table, options, excluded)
    if label_key in columns:
        raise label_table.error(f"column {quote(key.name)} cannot be both the id and a label")
    targets = read_targets(label_table, columns, options)
    used = {label_key.name, *targets.columns}
    unused = [name for name in label_table.names if name not in used]
    if skipped := [name for name in unused if name not in ignored]:
        notify(f"{label_table.path}: read only the id and the labels, and not {listing(skipped)}")
    y, label_ids = _one_row_per_id(label_table, label_key, targets.y, options.tags is not None)

    ids = key.words.tolist()
    position = {name: row for row, name in enumerate(label_ids) if name not in BLANKS}
    rows = np.array([position.get(name, -1) for name in ids])
    if (rows < 0).all():
        raise table.error(
            f"none of its ids in {quote(key.name)}, such as {quote(ids[0])}, is in "
            f"{label_table.path}, which has {listing(label_ids, most=2)}"
        )
    if absent := [name for name in ids if name not in position]:
        notify(
            f"{table.path}: read {counted(len(absent), 'row')} as not labelled, because "
            f"{label_table.path} lacks {listing(absent)}"
        )
    known = set(ids)
    if surplus := [name for name in label_ids if name not in known or name in BLANKS]:
        notify(f"{label_table.path}: skipped the ids that {table.path} lacks: {listing(surplus)}")
    limits.check_shape(table.path, len(rows), y.shape[1])
    joined = y[rows]
    joined[rows < 0] = np.nan
    return targets._replace(y=joined, unused=unused)


def _one_row_per_id(
    table: Table, key: Column, y: np.ndarray, are_tags: bool
) -> tuple[np.ndarray, list[str]]:
    groups = group_numbers(cells := key.words.tolist())
    first = first_rows(groups)
    ids = [cells[row] for row in first]
    if len(first) == len(y):
        return y, ids
    if are_tags:
        notify(f"{table.path}: merged the tags of the rows that share their {quote(key.name)}")
        return merge_tags(y, groups), ids
    expected = y[first[groups]]
    differs = ~np.isclose(y, expected, equal_nan=True).all(axis=1)
    table.check_cells(key, differs, "has other labels in an earlier row; keep one row")
    return y[first], ids
