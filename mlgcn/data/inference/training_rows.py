"""From a table to a data set: each column becomes a label, an identifier or a feature."""

import collections

from mlgcn.data.dataset import Dataset
from mlgcn.data.inference.features import learn_features, why_unusable
from mlgcn.data.inference.identifiers import find_identifiers, is_unique, read_ids
from mlgcn.data.inference.labels import LabelChoice, read_labels, select_labels
from mlgcn.data.inference.tags import read_tags
from mlgcn.data.schema import Schema
from mlgcn.data.spelling import listing, quote
from mlgcn.data.table import Column, Table
from mlgcn.errors import notify


def to_dataset(
    name: str,
    table: Table,
    *,
    labels: LabelChoice | None = None,
    tags: str | None = None,
    id: str | None = None,
    tag_delimiter: str | None = None,
) -> Dataset:
    """Returns the data set in `table`. The options are those of `load_dataset`."""
    given_id = [] if id is None else [table.require(id, "id")]
    identifiers = list(dict.fromkeys(given_id + find_identifiers(table)))

    if tags is None:
        targets = select_labels(table, labels, identifiers)
    else:
        targets = [table.require(tags, "tags")]
    if given_id and given_id[0] in targets:
        raise table.error(f"column {quote(given_id[0].name)} cannot be both the id and a label")
    target_names = [column.name for column in targets]
    if tags is None:
        y, label_names = read_labels(table, targets), target_names
    else:
        y, label_names = read_tags(table, targets[0], tag_delimiter)

    # Where only some of a file's own labels are chosen, the others must not become features.
    declared = set(table.declared_labels)
    reserved = declared if declared.issuperset(target_names) else set(target_names)
    identifiers = [column for column in identifiers if column.name not in reserved]
    others = [c for c in table.columns if c.name not in reserved and c not in identifiers]
    features, x, decimal_mark = learn_features(table, others)

    unusable = [column for column in others if column not in features]
    id_column = next(iter(identifiers), None) or next(filter(is_unique, unusable), None)
    left_out = [column for column in identifiers + unusable if column not in given_id]
    _report_left_out(table, left_out, identifiers)
    schema = Schema(
        features=tuple(features.values()),
        named=table.named,
        id_column=id_column.name if id_column else None,
        label_columns=tuple(target_names),
        decimal_mark=decimal_mark,
    )
    ids = read_ids(id_column) if id_column else None
    return Dataset(name, x, y, schema.feature_names, label_names, ids, table.row_numbers, schema)


def _report_left_out(table: Table, columns: list[Column], identifiers: list[Column]) -> None:
    names = collections.defaultdict(list)
    for column in columns:
        names["identifiers" if column in identifiers else why_unusable(column)].append(column.name)
    for reason, group in names.items():
        notify(f"{table.path}: kept {listing(group)} out of the features, as {reason}")
