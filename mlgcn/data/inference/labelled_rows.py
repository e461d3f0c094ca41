"""The labels of rows that are to test a model, read as those of its training file were."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from mlgcn.data.dataset import Rows
from mlgcn.data.inference import groups
from mlgcn.data.inference.identifiers import find_identifiers
from mlgcn.data.inference.new_rows import to_rows
from mlgcn.data.inference.targets import Targets, choose_targets, join_targets, read_targets
from mlgcn.data.options import Options, spelled
from mlgcn.data.schema import Schema
from mlgcn.data.spelling import fold
from mlgcn.data.table import Column, Table
from mlgcn.errors import counted, listing, notify, quote


class LabelledRows(NamedTuple):
    """New `rows`, their labels `y` [m, c] in a model's order, and the uses of each `unseen` tag."""

    rows: Rows
    y: np.ndarray
    unseen: dict[str, int]


def to_labelled_rows(
    table: Table, schema: Schema, names: Sequence[str], options: Options, label_table: Table | None
) -> LabelledRows:
    """Returns the rows of `table`, with the labels of a model whose labels have these `names`."""
    if label_table is None:
        targets = read_targets(table, _label_columns(table, names, options), options)
    elif key := options.id or schema.id_column:
        targets = join_targets(table, table.require(key, "id"), label_table, options, ())
    else:
        raise table.error(f"name the column that joins it to the labels file with {spelled('id')}")
    if options.tags is None and not table.open_ended:
        targets = _named_as_in_training(label_table or table, targets, names)
    if options.tags is not None and label_table is None:
        table, targets = merge_like_training(schema, table, targets)
    require_positives(table, targets)

    key_of = fold if len(set(map(fold, names))) == len(names) else str
    known = set(map(key_of, names))
    if known.isdisjoint(map(key_of, targets.names)):
        raise table.error(f"has none of the model's tags, which are {listing(names)}")
    uses = zip(targets.names, np.sum(targets.y == 1, axis=0).tolist(), strict=True)
    unseen = {name: count for name, count in uses if count and key_of(name) not in known}
    y = aligned(targets, [*names, *(n for n in targets.names if key_of(n) not in known)], key_of)
    table = dataclasses.replace(table, declared_labels=(*table.declared_labels, *targets.columns))
    rows = to_rows(table, schema, options.id, options.sparse)
    return LabelledRows(rows, y[:, : len(names)], unseen)


def require_positives(test: Table, targets: Targets) -> None:
    """Refuses labels that can score nothing."""
    if np.isnan(targets.y).all():
        raise test.error("no test row is labelled, so there is nothing to score")
    if not np.any(targets.y == 1):
        raise test.error(
            "no test row has any label; if its labels are placeholders, it cannot score"
        )


def aligned(targets: Targets, names: Sequence[str], key: Callable[[str], str]) -> np.ndarray:
    """Returns the labels under these `names` [n, c]. Those that `targets` lacks are absent."""
    position = {key(name): j for j, name in enumerate(names)}
    y = np.zeros((len(targets.y), len(names)), np.float32)
    y[np.isnan(targets.y).all(axis=1)] = np.nan
    y[:, [position[key(name)] for name in targets.names]] = targets.y
    return y


def columns_by_name(test: Table, names: Sequence[str]) -> list[Column]:
    found = {name: test.find(name) for name in names}
    # A column `a` must not also stand in for a missing label `A`.
    missing = [n for n, c in found.items() if not c or (c.name != n and c.name in found)]
    if missing:
        raise test.error(
            f"lacks the training file's labels in {listing(missing)}; a test file needs them"
        )
    return [column for column in found.values() if column]


def columns_by_position(test: Table, names: Sequence[str], options: Options) -> list[Column]:
    columns = [test[name] for name in test.declared_labels] or choose_targets(test, options, ())
    if len(columns) != len(names):
        raise test.error(
            f"has {counted(len(columns), 'label column')} and the training file {len(names):,}; "
            "they are matched by position, because one of the files has no column names"
        )
    return columns


def merge_like_training(schema: Schema, test: Table, targets: Targets) -> tuple[Table, Targets]:
    """Makes one row of each id, if the test rows have a row for each id and tag."""
    key = test.find(schema.id_column) if schema.id_column else None
    columns = [c for feature in schema.features if (c := test.find(feature.name))]
    if key is None or not groups.is_long_format(test, key, targets.y, columns):
        return test, targets
    merged, y = groups.merge_rows(test, key, targets.y)
    return merged, targets._replace(y=y)


def _label_columns(table: Table, names: Sequence[str], options: Options) -> list[Column]:
    if options.tags is not None or options.labels is not None or table.declared_labels:
        return choose_targets(table, options, [c.name for c in find_identifiers(table)])
    if not any(map(table.find, names)):
        raise table.error(
            f"has none of the model's label columns, such as {quote(names[0])}; name its labels "
            f"with {spelled('tags')} or {spelled('labels')}"
        )
    return columns_by_name(table, names)


def _named_as_in_training(table: Table, targets: Targets, names: Sequence[str]) -> Targets:
    """Matches label columns by name, or by position if the two sets of names share nothing."""
    found = set(map(fold, targets.names))
    if found.isdisjoint(map(fold, names)) and len(targets.names) == len(names):
        notify(f"{table.path}: its labels have other names, so they are matched by position")
        return targets._replace(names=list(names))
    if missing := [name for name in names if fold(name) not in found]:
        raise table.error(f"lacks the model's labels in {listing(missing)}")
    return targets
