"""A user's own split. The training rows are read alone, and the test rows then as they were."""

import dataclasses

import numpy as np
from numpy.typing import ArrayLike

from mlgcn.data import limits, matrix
from mlgcn.data.dataset import Dataset
from mlgcn.data.inference import groups
from mlgcn.data.inference.identifiers import is_id_name, read_ids
from mlgcn.data.inference.labelled_rows import (
    aligned,
    columns_by_name,
    columns_by_position,
    merge_like_training,
    require_positives,
)
from mlgcn.data.inference.new_rows import to_rows
from mlgcn.data.inference.parts import mark_test_rows
from mlgcn.data.inference.roles import Roles, assign_roles
from mlgcn.data.inference.targets import Targets, join_targets, read_targets
from mlgcn.data.inference.texts import stack_rows
from mlgcn.data.inference.training_rows import learn_dataset
from mlgcn.data.options import Options, spelled
from mlgcn.data.spelling import BLANKS, fold
from mlgcn.data.table import CategoryColumn, NumberColumn, Table, zero_columns
from mlgcn.errors import counted, listing, notify, quote
from mlgcn.features.blocks import blocks_of


def to_split_dataset(
    name: str, table: Table, options: Options, label_table: Table | None, test: Table | None
) -> Dataset:
    """Returns the data set whose test rows are `test`, or else are marked in `table`."""
    if table.is_test is not None:
        option = spelled("split_column" if test is None else "test_file")
        raise table.error(f"has a test part of its own, so it takes no {option}")
    roles = assign_roles(table, options, label_table)
    if test is not None:
        return _read_parts(name, table, _named_alike(table, test), options, roles, label_table)

    assert roles.split is not None
    is_test = mark_test_rows(table, table[roles.split])
    train, test = _rows_of(table, ~is_test, "training"), _rows_of(table, is_test, "test")
    data = _read_parts(name, train, test, options, roles, label_table)
    return _take(data, np.argsort(data.row_numbers))


def _named_alike(train: Table, test: Table) -> Table:
    """Gives the test columns training's names, if one of two sheets of a width has no header."""
    nameless = test if train.named else train
    if train.named == test.named or nameless.declared_labels or len(train.names) != len(test.names):
        return test
    notify(f"{nameless.path}: has no column names, so columns are matched by position")
    renamed = zip(test.columns, train.names, strict=True)
    columns = [dataclasses.replace(column, name=name) for column, name in renamed]
    return Table(test.path, columns, test.row_numbers, named=train.named, separator=test.separator)


def _rows_of(table: Table, rows: ArrayLike, part: str) -> Table:
    """Returns the rows that a mask marks, as a table whose messages say which part it is."""
    return dataclasses.replace(table.take(np.flatnonzero(rows)), path=f"{table.path} ({part} rows)")


def _read_parts(
    name: str, train: Table, test: Table, options: Options, roles: Roles, label_table: Table | None
) -> Dataset:
    """Returns the training rows, and then the test rows."""
    train_labels = test_labels = None
    if label_table is not None:
        train_labels, test_labels = _part_labels(label_table, train, test, roles)
    data = learn_dataset(name, train, options, roles, train_labels)
    group = roles.group or (roles.repeated_id if data.groups is not None else None)

    targets = _read_test_targets(data, train, test, options, roles, test_labels)
    require_positives(test, targets)
    if options.tags is not None and label_table is None and group != data.schema.id_column:
        test, targets = merge_like_training(data.schema, test, targets)
    is_sparse = matrix.is_sparse(blocks_of(data.x)["numbers"])
    rows = to_rows(test, data.schema, options.id, is_sparse)
    y, label_names = _unite(data, test, targets, are_tags=options.tags is not None)
    if not is_sparse:
        limits.check_dense_features(test.path, len(y), data.x.shape[1] + y.shape[1])

    ids = None if data.ids is None else data.ids + (rows.ids or [""] * len(rows.row_numbers))
    joined = dataclasses.replace(
        data,
        x=stack_rows(data.x, rows.x),
        y=y,
        label_names=label_names,
        ids=ids,
        row_numbers=np.concatenate([data.row_numbers, rows.row_numbers]),
        standard_test=np.arange(len(y)) >= len(data.y),
    )
    _notify_of_copies(joined, len(data.y), test.path)
    # Rows that were merged are gone, and the rest keep their numbers.
    train = train.take(np.searchsorted(train.row_numbers, data.row_numbers))
    key = group or data.schema.id_column
    if key and (key in (group, options.id) or is_id_name(key)):
        _notify_of_overlap(train, test, key)
    if group:
        return dataclasses.replace(joined, groups=_joint_groups(train, test, group, roles))
    return joined


def _part_labels(label_table: Table, train: Table, test: Table, roles: Roles) -> list[Table]:
    """Returns the rows of a labels file that training may see, and those of the test rows."""
    assert roles.id is not None
    train_ids, test_ids = (set(read_ids(part.require(roles.id, "id"))) for part in (train, test))
    ids = read_ids(label_table.require(roles.id, "id"))
    parts = {
        "training": [name in train_ids or name not in test_ids for name in ids],
        "test": [name in test_ids for name in ids],
    }
    for part, rows in parts.items():
        if not any(rows):
            raise label_table.error(f"has none of the {part} rows' ids in {quote(roles.id)}")
    return [_rows_of(label_table, rows, part) for part, rows in parts.items()]


def _read_test_targets(
    data: Dataset,
    train: Table,
    test: Table,
    options: Options,
    roles: Roles,
    label_table: Table | None,
) -> Targets:
    """Reads the test rows' tags, or their labels under the names that training gave them."""
    names = list(data.schema.label_columns)
    if label_table is not None:
        assert roles.id is not None
        chosen = options if options.tags else dataclasses.replace(options, labels=names)
        key = test.require(roles.id, "id")
        return join_targets(test, key, label_table, chosen, roles.ignored)

    if train.open_ended and test.open_ended:
        # Sparse text shows a label only where it is used.
        if options.labels is None:
            known = {*names, *roles.ignored}
            names += [name for name in test.declared_labels if name not in known]
        unused = zero_columns(names, len(test.row_numbers))
        columns = [test.find(zeros.name) or zeros for zeros in unused]
    elif (train.named and test.named) or train.names == test.names:
        columns = columns_by_name(test, names)
    else:
        columns = columns_by_position(test, names, options)
    targets = read_targets(test, columns, options)
    return targets if options.tags is not None else targets._replace(names=names)


def _unite(
    data: Dataset, test: Table, targets: Targets, are_tags: bool
) -> tuple[np.ndarray, list[str]]:
    """Returns the labels of both parts, and their names: training's, then any that are new."""
    key = fold if are_tags else str
    known = set(map(key, data.label_names))
    if new := [name for name in targets.names if key(name) not in known]:
        notify(f"{test.path}: only test rows have {listing(new)}, which no method can learn")
    names = data.label_names + new
    limits.check_shape(test.path, len(data.y) + len(targets.y), len(names))
    trained = Targets(data.y, data.label_names, [])
    return np.concatenate([aligned(part, names, key) for part in (trained, targets)]), names


def _joint_groups(train: Table, test: Table, name: str, roles: Roles) -> np.ndarray:
    """Numbers the groups [n] of both parts together."""
    column = test.require(name, "group") if roles.group else test.find(name)
    cells = read_ids(train[name]) + (read_ids(column) if column else [""] * len(test.row_numbers))
    return groups.group_numbers(CategoryColumn(name, tuple(cells), np.arange(len(cells))))


def _notify_of_overlap(train: Table, test: Table, name: str) -> None:
    if column := test.find(name):
        shared = set(read_ids(train[name])) & set(read_ids(column)) - set(BLANKS)
        if shared:
            notify(
                f"{test.path}: training and test rows share {counted(len(shared), 'value')} of "
                f"{quote(name)}, such as {quote(min(shared))}, which may flatter the test scores"
            )


def _notify_of_copies(data: Dataset, training_rows: int, path: str) -> None:
    parts: list = [matrix.row_bytes(blocks_of(data.x)["numbers"]), matrix.row_bytes(data.y)]
    parts += list(np.transpose(blocks_of(data.x).get("texts", [])))
    hashes = list(map(hash, zip(*parts, strict=True)))
    if copies := int(np.isin(hashes[training_rows:], hashes[:training_rows]).sum()):
        notify(
            f"{path}: {copies:,} of the {len(hashes) - training_rows:,} test rows are also "
            "training rows, in features and labels, which may flatter the test scores"
        )


def _take(data: Dataset, rows: np.ndarray) -> Dataset:
    assert data.standard_test is not None
    numbers = None
    if data.groups is not None:
        numbers = groups.group_numbers(NumberColumn("group", data.groups[rows]))
    return dataclasses.replace(
        data,
        x=data.x[rows],
        y=data.y[rows],
        ids=None if data.ids is None else [data.ids[row] for row in rows],
        row_numbers=data.row_numbers[rows],
        groups=numbers,
        standard_test=data.standard_test[rows],
    )
