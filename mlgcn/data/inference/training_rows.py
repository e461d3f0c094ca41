"""From a table to a data set: each column becomes a label, an identifier, a group or a feature."""

import collections
import dataclasses
from collections.abc import Mapping

import numpy as np

from mlgcn.data.dataset import ColumnUse, Dataset
from mlgcn.data.inference import groups
from mlgcn.data.inference.features import FREE_TEXT, TEXT_ADVICE, Features, learn_features
from mlgcn.data.inference.identifiers import (
    is_id_name,
    is_unique,
    may_be_code,
    may_be_group,
    read_ids,
)
from mlgcn.data.inference.parts import names_a_split
from mlgcn.data.inference.roles import Roles, assign_roles
from mlgcn.data.inference.targets import Targets, join_targets, read_targets
from mlgcn.data.inference.texts import with_texts
from mlgcn.data.options import Options, items, spelled
from mlgcn.data.schema import Feature, Schema
from mlgcn.data.table import Table
from mlgcn.errors import counted, listing, notify


def to_dataset(
    name: str, table: Table, options: Options, label_table: Table | None = None
) -> Dataset:
    """Returns the data set in `table`, whose labels may be in a second file, `label_table`."""
    roles = assign_roles(table, options, label_table)
    return learn_dataset(name, table, options, roles, label_table)


def to_unlabelled_dataset(name: str, table: Table, options: Options) -> Dataset:
    """Returns the data set of a table that holds no labels."""
    roles = assign_roles(table, options, None, has_labels=False)
    return learn_dataset(name, table, options, roles, None)


def learn_dataset(
    name: str, table: Table, options: Options, roles: Roles, label_table: Table | None
) -> Dataset:
    """As `to_dataset`, once the columns have their `roles`."""
    copies: dict[str, str] = {}
    if label_table is None and not roles.targets:
        targets = Targets(np.zeros((len(table.row_numbers), 0), np.float32), [], [])
    elif label_table is None:
        targets = read_targets(table, [table[name] for name in roles.targets], options)
        if options.tags is not None:
            table, targets, roles = _merge_long_format(table, targets, roles)
    else:
        assert roles.id is not None
        targets = join_targets(table, table[roles.id], label_table, options, roles.ignored)
        copies = _copies_of_labels(table, roles, targets)
        roles = dataclasses.replace(roles, features=[n for n in roles.features if n not in copies])

    columns = [table[name] for name in roles.features]
    features = learn_features(table, columns, roles.kinds, options.sparse, bool(roles.texts))
    unique_names = (name for name in features.left_out if is_unique(table[name]))
    id_column = roles.id or next(unique_names, roles.repeated_id)
    left_out = dict.fromkeys(roles.identifiers, "identifiers") | features.left_out
    _report(table, roles, features, left_out)

    group_numbers = None
    if roles.group:
        group_numbers = groups.group_numbers(table[roles.group])
    elif roles.repeated_id:
        key = roles.repeated_id
        others = [n for n in (*roles.identifiers, *roles.features) if n != key and is_id_name(n)]
        rivals = _possible_groups(table, roles, others)
        group_numbers = groups.implied_groups(table, table[key], rivals, key in roles.identifiers)

    read = (*features.features, *(Feature(name, "text") for name in roles.texts))
    used = {id_column, *targets.columns, *(feature.name for feature in read)}
    schema = Schema(
        features=read,
        named=table.named,
        id_column=id_column,
        label_columns=tuple(targets.columns),
        decimal_mark=features.decimal_mark,
        unused_columns=tuple(name for name in table.names if name not in used),
        tag_delimiter=options.tag_delimiter,
        unknown=tuple(items(options.unknown)),
    )
    return Dataset(
        name=name,
        x=with_texts(features.x, [table[name] for name in roles.texts], schema),
        y=targets.y,
        feature_names=schema.feature_names,
        label_names=targets.names,
        ids=read_ids(table[id_column]) if id_column else None,
        row_numbers=table.row_numbers,
        schema=schema,
        groups=group_numbers,
        named_group=roles.group is not None,
        columns=_uses(table, roles, schema, targets, left_out | copies),
        standard_test=table.is_test,
    )


def _merge_long_format(
    table: Table, targets: Targets, roles: Roles
) -> tuple[Table, Targets, Roles]:
    """Makes one row of each id, if the file has a row for each id and tag."""
    key = roles.long_format_id
    if key is None:
        return table, targets, roles
    columns = [table[name] for name in (*roles.features, *roles.texts, roles.group) if name]
    if not groups.is_long_format(table, table[key], targets.y, columns):
        return table, targets, roles
    merged, y = groups.merge_rows(table, table[key], targets.y)
    return merged, targets._replace(y=y), roles.merged_on(key)


def _copies_of_labels(table: Table, roles: Roles, targets: Targets) -> dict[str, str]:
    """Returns why to leave out the features that the labels file also has, and says so."""
    # Names that the reader made up agree by chance.
    spare = {c.name for name in targets.unused if table.named and (c := table.find(name))}
    labels = {c.name for name in targets.columns if (c := table.find(name))}
    shared = labels | (spare - set(roles.kinds))
    if copies := [name for name in roles.features if name in shared]:
        notify(
            f"{table.path}: kept {listing(copies)} out of the features, as also in the labels "
            f"file; {spelled('kinds')} makes a column a feature, unless it is a chosen label"
        )
    return dict.fromkeys(copies, "also in the labels file")


def _possible_groups(table: Table, roles: Roles, names: list[str]) -> list[str]:
    guessed = (table[name] for name in names if name not in roles.kinds)
    return [column.name for column in guessed if may_be_group(column) and groups.repeats(column)]


def _report(table: Table, roles: Roles, features: Features, left_out: Mapping[str, str]) -> None:
    """Tells the user of the guesses that changed the features."""
    names = collections.defaultdict(list)
    for name, reason in left_out.items():
        names[reason].append(name)
    for reason, columns in names.items():
        advice = "" if reason == "empty" else f"; {spelled('kinds')} makes a column a feature"
        advice += f", and {TEXT_ADVICE}" if reason == FREE_TEXT else ""
        notify(f"{table.path}: kept {listing(columns)} out of the features, as {reason}{advice}")
    guessed = [
        f.name for f in features.features if f.kind == "number" and f.name not in roles.kinds
    ]
    if codes := [name for name in guessed if may_be_code(table[name])]:
        notify(
            f"{table.path}: read {listing(codes)} as amounts; for codes or identifiers use "
            f"{spelled('kinds')}, {spelled('group')} or {spelled('ignore')}"
        )
    if splits := [
        f.name for f in features.features if f.categories and names_a_split(f.categories)
    ]:
        notify(
            f"{table.path}: read {listing(splits)} as a feature, so the rows that it calls test "
            f"may be trained on; {spelled('split_column')} keeps them apart in an experiment"
        )
    # Once the rows have groups, a name such as `patient_age` is no cause for doubt.
    has_groups = roles.group or roles.repeated_id
    others = [n for n in roles.features if n not in codes and (is_id_name(n) or not has_groups)]
    if possible := _possible_groups(table, roles, others):
        notify(
            f"{table.path}: values repeat in {listing(possible)}; if rows that share one must stay "
            f"together in a split, name the column with {spelled('group')}"
        )


def _uses(
    table: Table, roles: Roles, schema: Schema, targets: Targets, left_out: Mapping[str, str]
) -> tuple[ColumnUse, ...]:
    """Says what each column became. Of a column's several parts, the last one here is told."""
    uses = dict.fromkeys(table.names, ("left out", "a label that is not used"))
    spare = ("left out", "in the labels file, but no label")
    uses |= {name: spare for name in targets.unused if not table.find(name)}
    uses |= {name: ("left out", reason) for name, reason in {**table.skipped, **left_out}.items()}
    uses |= {name: ("left out", "ignored") for name in roles.ignored if name in uses}
    uses |= {feature.name: ("feature", feature.description) for feature in schema.features}
    if group := roles.group or roles.repeated_id:
        uses[group] = ("group", "" if roles.group else "identifiers that repeat")
    if roles.split:
        uses[roles.split] = ("split", "")
    if schema.id_column:
        uses[schema.id_column] = ("id", "also the group" if schema.id_column == group else "")
    if targets.names == targets.columns:
        uses |= dict.fromkeys(targets.columns, ("label", ""))
    else:
        uses[targets.columns[0]] = ("tags", counted(len(targets.names), "label"))
    return tuple(ColumnUse(name, *use) for name, use in uses.items())
