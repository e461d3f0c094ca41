"""Reads the labels of test rows, and matches them with those of the training file."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from mlgcn.data.inference import groups
from mlgcn.data.inference.identifiers import find_identifiers
from mlgcn.data.inference.targets import Targets, choose_targets, join_targets, read_targets
from mlgcn.data.inference.training_rows import Inferred
from mlgcn.data.options import Options, spelled
from mlgcn.data.schema import Schema
from mlgcn.data.table import Column, Table
from mlgcn.errors import counted, listing, notify, quote
from mlgcn.portable.spelling import fold


def read_model_labels(
    table: Table, schema: Schema, names: Sequence[str], options: Options, label_table: Table | None
) -> tuple[Table, Targets]:
    """Reads the labels on which to score a model whose labels have these `names`.

    Also returns the table, whose rows are merged if it is in long format.
    """
    if label_table is None:
        targets = read_targets(table, _label_columns(table, names, options), options)
    elif key := options.id or schema.id_column:
        targets = join_targets(table, key, label_table, options, ())
    else:
        raise table.error(f"name the column that joins it to the labels file with {spelled('id')}")
    if options.tags is None and not table.open_ended:
        targets = _named_as_in_training(label_table or table, targets, names)
    if options.tags is not None and label_table is None:
        table, targets = _merge_long_format(schema, table, targets)
    _require_positives(table, targets)
    return table, targets


def read_test_labels(
    test: Table, training: Inferred, options: Options, label_table: Table | None
) -> tuple[Table, Targets]:
    """Reads the labels of a split's test part, and returns them as `read_model_labels` does."""
    schema, roles = training.schema, training.roles
    names = list(schema.label_columns)
    if label_table is not None:
        assert roles.id is not None
        chosen = options if options.tags else dataclasses.replace(options, labels=names)
        targets = join_targets(test, roles.id, label_table, chosen, roles.ignored)
    elif options.tags is not None:
        targets = read_targets(test, _test_columns(test, training, names, options), options)
        if not roles.grouping or roles.grouping not in (schema.id_column, *schema.text_columns):
            test, targets = _merge_long_format(schema, test, targets)
    else:
        if training.table.open_ended and test.open_ended and options.labels is None:
            known = {*names, *roles.ignored}
            names += [name for name in test.declared_labels if name not in known]
        columns = _test_columns(test, training, names, options)
        targets = read_targets(test, columns, options)
        if targets.names == targets.columns:
            targets = targets._replace(names=names)
    _require_positives(test, targets)
    return test, targets


def _require_positives(test: Table, targets: Targets) -> None:
    """Refuses test labels with no positive, on which no score is defined."""
    if np.isnan(targets.y).all():
        raise test.error("no test row is labelled, so there is nothing to score")
    if not np.any(targets.y == 1):
        raise test.error("no test row has any label; placeholders for labels cannot be scored")


def _columns_by_name(test: Table, names: Sequence[str]) -> list[Column]:
    columns, missing = test.find_all(names)
    if missing:
        raise test.error(
            f"lacks the training file's labels in {listing(missing)}; a test file needs them"
        )
    return columns


def _test_columns(
    test: Table, training: Inferred, names: Sequence[str], options: Options
) -> list[Column]:
    train = training.table
    if train.open_ended and test.open_ended:
        return test.columns_or_zeros(names)
    if (train.named and test.named) or train.names == test.names:
        return _columns_by_name(test, names)
    columns = [test[name] for name in test.declared_labels] or choose_targets(test, options, ())
    if len(columns) != len(names):
        raise test.error(
            f"has {counted(len(columns), 'label column')} and the training file {len(names):,}; "
            "they are matched by position, because one of the files has no column names"
        )
    return columns


def _merge_long_format(schema: Schema, test: Table, targets: Targets) -> tuple[Table, Targets]:
    """Merges the rows of each id, if the table has a row for each id and tag."""
    key = test.find(schema.id_column) if schema.id_column else None
    columns = [c for feature in schema.features if (c := test.find(feature.name))]
    merged = key and groups.merge_long_format(test, key, targets.y, columns)
    texts = test.find_all(schema.text_columns)[0]
    if not merged and (texts or not key):
        merged = groups.merge_repeated_rows(test, texts, targets.y, columns, strict=False)
    return (merged[0], targets._replace(y=merged[1])) if merged else (test, targets)


def _label_columns(table: Table, names: Sequence[str], options: Options) -> list[Column]:
    if options.tags is not None or options.labels is not None or table.declared_labels:
        return choose_targets(table, options, [c.name for c in find_identifiers(table)])
    if not any(map(table.find, names)):
        raise table.error(
            f"has none of the model's label columns, such as {quote(names[0])}; name its labels "
            f"with {spelled('tags')} or {spelled('labels')}"
        )
    return _columns_by_name(table, names)


def _named_as_in_training(table: Table, targets: Targets, names: Sequence[str]) -> Targets:
    """Matches label columns by name, or by position if the two sets of names share nothing."""
    found = set(map(fold, targets.names))
    if found.isdisjoint(map(fold, names)) and len(targets.names) == len(names):
        notify(f"{table.path}: its labels have other names, so they are matched by position")
        return targets._replace(names=list(names))
    if missing := [name for name in names if fold(name) not in found]:
        raise table.error(f"lacks the model's labels in {listing(missing)}")
    return targets
