"""From a table to the records that loading returns: first inference, then `encode`."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mlgcn.data.dataset import Dataset, Rows
from mlgcn.data.encoding import encode
from mlgcn.data.inference.labelled_rows import read_model_labels
from mlgcn.data.inference.new_rows import match_columns
from mlgcn.data.inference.training_rows import Inferred
from mlgcn.data.options import Options, SparseChoice
from mlgcn.data.schema import Schema
from mlgcn.data.table import Table
from mlgcn.errors import listing
from mlgcn.portable.spelling import fold


class LabelledRows(NamedTuple):
    """Rows on which to score a model.

    Attributes:
        rows: Their features.
        y: Their labels [m, c], in the model's order.
        unseen: How many rows have each tag that the model does not know.
    """

    rows: Rows
    y: np.ndarray
    unseen: dict[str, int]


def to_dataset(name: str, inferred: Inferred, sparse: SparseChoice = False) -> Dataset:
    """Encodes training rows by the schema that was inferred from them."""
    table, schema = inferred.table, inferred.schema
    rows = encode(table, schema, inferred.columns, sparse)
    return Dataset(
        name=name,
        x=rows.x,
        y=inferred.targets.y,
        feature_names=schema.feature_names,
        label_names=inferred.targets.names,
        ids=rows.ids,
        row_numbers=rows.row_numbers,
        schema=schema,
        groups=inferred.groups,
        named_group=inferred.roles.group is not None,
        columns=inferred.uses,
        standard_test=table.is_test,
    )


def to_rows(table: Table, schema: Schema, id: str | None, sparse: SparseChoice) -> Rows:
    """Encodes new rows by a training file's schema. `id` names their column of identifiers."""
    return encode(table, schema, match_columns(table, schema, id), sparse)


def to_labelled_rows(
    table: Table, schema: Schema, names: Sequence[str], options: Options, label_table: Table | None
) -> LabelledRows:
    """Encodes new rows, and reads their labels for a model whose labels have these `names`."""
    table, targets = read_model_labels(table, schema, names, options, label_table)
    key = fold if len(set(map(fold, names))) == len(names) else str
    unseen = targets.names_not_in(names, key)
    if len(unseen) == len(targets.names):
        raise table.error(f"has none of the model's tags, which are {listing(names)}")
    uses = dict(zip(targets.names, np.sum(targets.y == 1, axis=0).tolist(), strict=True))
    table = dataclasses.replace(table, declared_labels=(*table.declared_labels, *targets.columns))
    return LabelledRows(
        rows=to_rows(table, schema, options.id, options.sparse),
        y=targets.aligned(names, key),
        unseen={name: uses[name] for name in unseen if uses[name]},
    )
