"""Infers the schema, labels and groups of a training file."""

import collections
import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mlgcn.data.dataset import ColumnUse
from mlgcn.data.inference import groups
from mlgcn.data.inference.features import (
    FREE_TEXT,
    PICTURES,
    PICTURES_ADVICE,
    SPLIT,
    TEXT_ADVICE,
    guess_features,
    names_pictures,
)
from mlgcn.data.inference.giveaways import find_giveaways
from mlgcn.data.inference.identifiers import (
    is_unique,
    may_be_code,
    may_be_group,
)
from mlgcn.data.inference.roles import Roles, assign_roles
from mlgcn.data.inference.targets import Targets, join_targets, read_targets
from mlgcn.data.options import Options, items, spelled
from mlgcn.data.schema import Feature, Schema
from mlgcn.data.table import SchemaColumns, Table
from mlgcn.errors import InputError, counted, listing, notify, quote
from mlgcn.portable.spelling import is_id_name

_KINDS_ADVICE = "--kinds, or kinds= in load_dataset, makes a column a feature"


class Inferred(NamedTuple):
    """Everything that was decided about a training file.

    Attributes:
        table: Its rows, merged if it was in long format.
        roles: The role of each column.
        schema: How to encode these rows and new ones.
        columns: The table's columns for the schema.
        targets: The labels.
        groups: Each row's group [n], if rows must stay together in a split.
        uses: What each column became, for the user.
    """

    table: Table
    roles: Roles
    schema: Schema
    columns: SchemaColumns
    targets: Targets
    groups: np.ndarray | None
    uses: tuple[ColumnUse, ...]


def infer(
    table: Table,
    options: Options,
    roles: Roles | None = None,
    label_table: Table | None = None,
    given: Targets | None = None,
) -> Inferred:
    """Decides what the columns of `table` mean.

    Args:
        table: The rows.
        options: What the user says about them.
        roles: The columns' roles, if they are already assigned.
        label_table: A second table that holds the labels.
        given: The labels, if they came apart from the table.
    """
    roles = roles or assign_roles(table, options)
    targets = given
    if targets is None:
        table, roles, targets = _read_labels(table, options, roles, label_table)

    guesses = guess_features(table, [table[name] for name in roles.features], roles.kinds)
    features = guesses.features | {table[n]: Feature(n, kind) for n, kind in roles.raw.items()}
    # Made-up names, such as column2, match those of a labels file only by chance.
    headings = [*targets.columns, *targets.unused] if label_table and table.named else []
    dropped = find_giveaways(features, targets, roles.kinds, headings)
    # A labelling tool's constants, such as its user's name, would have to come with each new text.
    constant = (f.name for f in features.values() if roles.raw and len(f.categories) == 1)
    dropped |= {
        n: "the same in every row"
        for n in constant
        if n not in roles.kinds and len(table[n].words.distinct) == 1
    }
    features = {c: feature for c, feature in features.items() if c.name not in dropped}
    left_out = {
        n: PICTURES if names_pictures(table[n]) else "identifiers" for n in roles.identifiers
    }
    left_out |= guesses.left_out | dropped
    if not features and options.edges is None:
        raise _no_features(table, guesses.left_out | dropped or left_out)
    unique_names = (n for n in (*roles.identifiers, *guesses.left_out) if is_unique(table[n]))
    id_column = roles.id or next(unique_names, roles.repeated_id)
    _notify_of_guesses(table, roles, [f for f in features.values() if not f.is_raw], left_out)

    used = {id_column, *targets.columns, *(column.name for column in features)}
    schema = Schema(
        features=tuple(features.values()),
        named=table.named,
        id_column=id_column,
        label_columns=tuple(targets.columns),
        decimal_mark=guesses.decimal_mark,
        unused_columns=tuple(name for name in table.names if name not in used),
        tag_delimiter=options.tag_delimiter,
        unknown=tuple(items(options.unknown)),
    )
    columns = SchemaColumns(list(features), table[id_column] if id_column else None)
    uses = _uses(table, roles, schema, targets, left_out)
    return Inferred(table, roles, schema, columns, targets, _groups(table, roles), uses)


def _read_labels(
    table: Table, options: Options, roles: Roles, label_table: Table | None
) -> tuple[Table, Roles, Targets]:
    """Reads the labels. A table with a row for each id and tag is merged, which changes roles."""
    if label_table is not None:
        assert roles.id is not None
        targets = join_targets(table, roles.id, label_table, options, roles.ignored)
        return table, roles, targets
    targets = read_targets(table, [table[name] for name in roles.targets], options)
    if options.tags is None:
        return table, roles, targets
    merged, columns = None, [table[n] for n in (*roles.features, *roles.raw, roles.group) if n]
    if key := roles.long_format_id:
        merged = groups.merge_long_format(table, table[key], targets.y, columns)
        roles = dataclasses.replace(roles, id=key, repeated_id=None) if merged else roles
    is_grouped = roles.grouping in roles.raw if roles.raw else roles.grouping
    # The nodes of a graph may be alike in every column, and still be different nodes.
    if not merged and not is_grouped and options.edges is None:
        # An index only counts the lines, where an id says that they are different things.
        columns += [table[n] for n in filter(is_id_name, roles.identifiers)]
        columns += [table[roles.id]] if options.id and roles.id else []
        texts = [table[name] for name in roles.raw]
        merged = groups.merge_repeated_rows(table, texts, targets.y, columns, strict=True)
    if merged:
        return merged[0], roles, targets._replace(y=merged[1])
    return table, roles, targets


def _no_features(table: Table, left_out: Mapping[str, str]) -> InputError:
    reasons = [f"{quote(name)} is left out as {why}" for name, why in left_out.items()]
    advice = [TEXT_ADVICE if FREE_TEXT in left_out.values() else _KINDS_ADVICE] if reasons else []
    advice = [PICTURES_ADVICE] if PICTURES in left_out.values() else advice
    return table.error(
        "has no feature columns, with numbers or categories, beside the labels; "
        + ("; ".join(reasons[:2] + advice) or "at least one feature is needed")
    )


def _groups(table: Table, roles: Roles) -> np.ndarray | None:
    """Returns each row's group [n], with a notice if the user did not name the column."""
    if not (key := roles.grouping):
        return None
    numbers = groups.group_numbers(table[key].words.tolist())
    if not roles.group:
        others = [n for n in (*roles.identifiers, *roles.features) if n != key and is_id_name(n)]
        alternatives = _possible_groups(table, roles, others)
        is_guessed = key in roles.identifiers
        notify(
            f"{table.path}: {quote(key)} repeats, so its {len(numbers):,} rows are taken as "
            f"{counted(numbers.max() + 1, 'group')}; name the column that groups them with "
            + spelled("group")
            + (f", such as {listing(alternatives)}" if alternatives else "")
            + (f", or make this one a feature with {spelled('kinds')}" if is_guessed else "")
        )
    return numbers


def _possible_groups(table: Table, roles: Roles, names: list[str]) -> list[str]:
    guessed = (table[name] for name in names if name not in roles.kinds)
    return [column.name for column in guessed if may_be_group(column) and groups.repeats(column)]


def _notify_of_guesses(
    table: Table, roles: Roles, features: list[Feature], left_out: Mapping[str, str]
) -> None:
    """Tells the user of the guesses that changed the features."""
    if encoded := [feature.name for feature in features if feature.kind != "number"]:
        notify(f"{table.path}: encoded the categories of {listing(encoded)} as columns of 0 and 1")
    names = collections.defaultdict(list)
    for name, reason in left_out.items():
        names[reason].append(name)
    for reason, columns in names.items():
        advice = "" if reason == "empty" else f"; {_KINDS_ADVICE}"
        if reason == PICTURES:
            advice = f"; {PICTURES_ADVICE}"
        if reason == SPLIT:
            advice = f"; {spelled('split_column')} keeps the test rows apart in an experiment"
        advice += f", and {TEXT_ADVICE}" if reason == FREE_TEXT else ""
        notify(f"{table.path}: kept {listing(columns)} out of the features, as {reason}{advice}")
    guessed = [f.name for f in features if f.kind == "number" and f.name not in roles.kinds]
    if codes := [name for name in guessed if may_be_code(table[name])]:
        notify(
            f"{table.path}: read {listing(codes)} as amounts; for codes or identifiers use "
            f"{spelled('kinds')}, {spelled('group')} or {spelled('ignore')}"
        )
    # If the rows already have groups, a name such as `patient_age` needs no notice.
    others = [n for n in roles.features if n not in codes and (is_id_name(n) or not roles.grouping)]
    if possible := _possible_groups(table, roles, others):
        notify(
            f"{table.path}: values repeat in {listing(possible)}; if rows that share one must stay "
            f"together in a split, name the column with {spelled('group')}"
        )


def _uses(
    table: Table, roles: Roles, schema: Schema, targets: Targets, left_out: Mapping[str, str]
) -> tuple[ColumnUse, ...]:
    """Says what each column became. If a column has several roles, the last one set here wins."""
    uses = dict.fromkeys(table.names, ("left out", "a label that is not used"))
    spare = ("left out", "in the labels file, but no label")
    uses |= {name: spare for name in targets.unused if not table.find(name)}
    uses |= {name: ("left out", reason) for name, reason in {**table.skipped, **left_out}.items()}
    uses |= {name: ("left out", "ignored") for name in roles.ignored if name in uses}
    uses |= {feature.name: ("feature", feature.description) for feature in schema.features}
    if group := roles.grouping:
        uses[group] = ("group", "" if roles.group else "identifiers that repeat")
    if roles.split:
        uses[roles.split] = ("split", "")
    if schema.id_column:
        uses[schema.id_column] = ("id", "also the group" if schema.id_column == group else "")
    if targets.names == targets.columns:
        uses |= dict.fromkeys(targets.columns, ("label", ""))
    elif targets.columns:
        uses[targets.columns[0]] = ("tags", counted(len(targets.names), "label"))
    return tuple(ColumnUse(name, *use) for name, use in uses.items())
