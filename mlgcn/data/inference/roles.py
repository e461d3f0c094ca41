"""Gives each column its role, from the user's options or else from its name and cells."""

import dataclasses
from collections.abc import Collection, Mapping

from mlgcn.data.inference.groups import repeats
from mlgcn.data.inference.identifiers import (
    count_values,
    find_codes,
    find_identifiers,
    has_many_values,
    is_id_name,
    is_personal,
)
from mlgcn.data.inference.selection import GivenKind, select, select_kinds
from mlgcn.data.inference.targets import choose_targets, shared_id
from mlgcn.data.options import ENCODER_FLAGS, Options, spelled
from mlgcn.data.table import Table
from mlgcn.errors import quote


@dataclasses.dataclass(frozen=True)
class Roles:
    """Columns by name.

    Attributes:
        targets: The label columns, or the one column of tags, unless a second file has them.
        features: The columns that are left to become features.
        raw: The kind, such as "text", of each column that the user names as raw.
        kinds: What the user says that some of them hold.
        ignored: The columns that the user leaves out.
        identifiers: The columns that were guessed to be identifiers.
        id: The column that names the rows, if one was given or is evident.
        group: The column that the user named as the group.
        split: The user's `split_column`.
        repeated_id: An identifier that rows share: `id=`, or else the one with the most values.
        long_format_id: The first identifier, if it repeats and so the file may be in long format.
    """

    targets: list[str]
    features: list[str]
    raw: Mapping[str, str]
    kinds: Mapping[str, GivenKind]
    ignored: Collection[str]
    identifiers: list[str]
    id: str | None
    group: str | None
    split: str | None
    repeated_id: str | None
    long_format_id: str | None

    @property
    def grouping(self) -> str | None:
        """The column that gives the groups: the named one, or else an identifier that repeats."""
        return self.group or self.repeated_id


def assign_roles(
    table: Table, options: Options, label_table: Table | None = None, has_labels: bool = True
) -> Roles:
    """Returns the roles of the columns of `table`, whose labels may be in `label_table`."""
    tables = [table] if label_table is None else [table, label_table]
    ignored = set(select(tables, options.ignore, "ignore"))
    for file in tables:
        file.check_columns(ignored, f", or leave it out with {spelled('ignore')}")
    kinds = select_kinds(table, options.kinds)
    group = None if options.group is None else table.require(options.group, "group").name
    given_id = None if options.id is None else table.require(options.id, "id").name
    split = options.split_column
    split = None if split is None else table.require(split, "split_column").name
    if label_table is not None and given_id is None:
        given_id = shared_id(table, label_table).name

    taken = {*ignored, *filter(None, [given_id, group, split])}
    raw = _choose_raw_columns(table, options, taken)
    named = {*taken, *raw}
    evident = [c.name for c in find_identifiers(table) if c.name not in {*kinds, *raw}]
    codes = [c.name for c in find_codes(table) if c.name not in kinds]
    targets = []
    if has_labels and label_table is None:
        targets = [c.name for c in choose_targets(table, options, {*named, *evident, *codes})]
    parts = [("id", given_id), ("group", group), ("split", split)]
    for role, name in parts + [(kind, name) for name, kind in raw.items()]:
        if name is not None and name in targets:
            raise table.error(f"column {quote(name)} cannot be both the {role} and a label")

    # Where only some of a file's own labels are chosen, the others must not become features.
    declared = set(table.declared_labels)
    labels = declared if declared.issuperset(targets) else set(targets)
    evident = [name for name in evident if name not in labels and name not in ignored]
    identifiers = [n for n in dict.fromkeys(evident + codes) if n not in named and n not in labels]
    taken = {*named, *labels, *identifiers}
    features = [name for name in table.names if name not in taken]

    # An index that repeats, as pandas leaves it after a concat, says nothing about the rows.
    ids = [name for name in (given_id, *filter(is_id_name, identifiers)) if name]
    people = [n for n in identifiers if is_personal(table[n]) and has_many_values(table[n])]
    repeated = [name for name in ids + people if repeats(table[name])]
    # The finest grouping, such as by patient rather than by hospital, has the most similar rows.
    repeated_id = max(repeated, key=lambda n: (n == given_id, count_values(table[n])), default=None)
    may_merge = bool(ids and repeated) and repeated[0] == ids[0] != group
    return Roles(
        targets=targets,
        features=features,
        raw=raw,
        kinds=kinds,
        ignored=ignored,
        identifiers=identifiers,
        id=given_id or next(iter(evident), None),
        group=group,
        split=split,
        repeated_id=repeated_id,
        long_format_id=ids[0] if may_merge else None,
    )


def _choose_raw_columns(table: Table, options: Options, taken: Collection[str]) -> dict[str, str]:
    """Returns the kind of each raw column. Globs skip the tags and the columns that are `taken`."""
    tags = options.tags and table.find(options.tags)
    free = [c.name for c in table.columns if c.name not in taken and c is not tags]
    raw = {}
    for kind, choice in options.raw_columns.items():
        for name in select([table], choice, kind, free):
            if name in table.skipped:
                raise table.no_column(name, kind)
            raw[name] = kind
    if options.encoder_prompt and options.encoder is None:
        raise table.error(f"{spelled('encoder_prompt')} needs {spelled('encoder')}")
    for kind, option in ENCODER_FLAGS.items():
        if getattr(options, option) is not None and kind not in raw.values():
            raise table.error(f"{spelled(option)} needs columns to embed; name them with --{kind}")
    return raw
