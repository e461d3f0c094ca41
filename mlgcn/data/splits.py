"""A user's own split. The schema comes from the training rows alone, and encodes both parts."""

import dataclasses

import numpy as np
from numpy.typing import ArrayLike

from mlgcn.data import limits, matrix
from mlgcn.data.conversion import to_dataset, to_rows
from mlgcn.data.dataset import Dataset
from mlgcn.data.inference.groups import group_numbers
from mlgcn.data.inference.labelled_rows import read_test_labels
from mlgcn.data.inference.parts import mark_test_rows
from mlgcn.data.inference.roles import Roles, assign_roles
from mlgcn.data.inference.targets import Targets
from mlgcn.data.inference.training_rows import Inferred, infer
from mlgcn.data.options import Options, spelled
from mlgcn.data.raw_columns import raw_contents, stack_rows
from mlgcn.data.table import Table
from mlgcn.errors import counted, listing, notify, quote
from mlgcn.features.blocks import blocks_of
from mlgcn.portable.spelling import BLANKS, fold, is_id_name


def to_split_dataset(
    name: str, table: Table, options: Options, label_table: Table | None, test: Table | None
) -> Dataset:
    """Returns a data set whose test rows are `test`, or those that the split column marks."""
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
    """Renames the test columns by position, if the files are equally wide and one has no header."""
    nameless = test if train.named else train
    if train.named == test.named or nameless.declared_labels or len(train.names) != len(test.names):
        return test
    notify(f"{nameless.path}: has no column names, so columns are matched by position")
    renamed = zip(test.columns, train.names, strict=True)
    columns = [dataclasses.replace(column, name=name) for column, name in renamed]
    return Table(
        test.path,
        columns,
        test.row_numbers,
        named=train.named,
        separator=test.separator,
        folder=test.folder,
    )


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
    training = infer(train, options, roles, train_labels)
    data = to_dataset(name, training, options.sparse)
    test, targets = read_test_labels(test, training, options, test_labels)
    is_sparse = matrix.is_sparse(blocks_of(data.x)["numbers"])
    rows = to_rows(test, data.schema, options.id, is_sparse)
    y, label_names = _stack_labels(training.targets, targets, test, options)
    if not is_sparse:
        limits.check_dense_features(test.path, len(y), data.x.shape[1] + y.shape[1])

    ids = None if data.ids is None else data.ids + (rows.ids or [""] * len(rows.row_numbers))
    data = dataclasses.replace(
        data,
        x=stack_rows(data.x, rows.x),
        y=y,
        label_names=label_names,
        ids=ids,
        row_numbers=np.concatenate([data.row_numbers, rows.row_numbers]),
        standard_test=np.arange(len(y)) >= len(data.y),
    )
    if data.schema.features:
        _notify_of_duplicates(data, len(training.targets.y), test.path)
    return dataclasses.replace(data, groups=_joint_groups(training, test, options))


def _joint_groups(training: Inferred, test: Table, options: Options) -> np.ndarray | None:
    """Numbers the groups of both parts, with a notice if the parts share a group or an id."""
    group = training.roles.grouping
    key = group or training.schema.id_column
    if not key or not (key in (group, options.id) or is_id_name(key)):
        return None
    column = test.require(key, "group") if training.roles.group else test.find(key)
    train_ids = training.table[key].words.tolist()
    test_ids = column.words.tolist() if column else [""] * len(test.row_numbers)
    if shared := set(train_ids) & set(test_ids) - set(BLANKS):
        notify(
            f"{test.path}: training and test rows share {counted(len(shared), 'value')} of "
            f"{quote(key)}, such as {quote(min(shared))}, which may inflate the test scores"
        )
    return group_numbers(train_ids + test_ids) if group else None


def _part_labels(label_table: Table, train: Table, test: Table, roles: Roles) -> list[Table]:
    """Splits a labels file in two, so that test labels cannot affect the training part."""
    assert roles.id is not None
    columns = [table.require(roles.id, "id") for table in (label_table, train, test)]
    ids = columns[0].words.tolist()
    train_ids, test_ids = (set(column.words.tolist()) for column in columns[1:])
    parts = {
        "training": [name in train_ids or name not in test_ids for name in ids],
        "test": [name in test_ids for name in ids],
    }
    for part, rows in parts.items():
        if not any(rows):
            raise label_table.error(f"has none of the {part} rows' ids in {quote(roles.id)}")
    return [_rows_of(label_table, rows, part) for part, rows in parts.items()]


def _stack_labels(
    trained: Targets, tested: Targets, test: Table, options: Options
) -> tuple[np.ndarray, list[str]]:
    """Returns the labels of both parts, and their names, with any new ones last."""
    key = str if options.tags is None else fold
    if new := tested.names_not_in(trained.names, key):
        notify(f"{test.path}: only test rows have {listing(new)}, which no method can learn")
    names = trained.names + new
    limits.check_shape(test.path, len(trained.y) + len(tested.y), len(names))
    return np.concatenate([part.aligned(names, key) for part in (trained, tested)]), names


def _notify_of_duplicates(data: Dataset, training_rows: int, path: str) -> None:
    parts: list = [matrix.row_bytes(blocks_of(data.x)["numbers"]), matrix.row_bytes(data.y)]
    parts += [cells for block in raw_contents(data.x) for cells in block.T]
    hashes = list(map(hash, zip(*parts, strict=True)))
    if duplicates := int(np.isin(hashes[training_rows:], hashes[:training_rows]).sum()):
        notify(
            f"{path}: {duplicates:,} of the {len(hashes) - training_rows:,} test rows are also "
            "training rows, in features and labels, which may inflate the test scores"
        )


def _take(data: Dataset, rows: np.ndarray) -> Dataset:
    assert data.standard_test is not None
    return dataclasses.replace(
        data,
        x=data.x[rows],
        y=data.y[rows],
        ids=None if data.ids is None else [data.ids[row] for row in rows],
        row_numbers=data.row_numbers[rows],
        groups=None if data.groups is None else group_numbers(data.groups[rows].tolist()),
        standard_test=data.standard_test[rows],
    )
