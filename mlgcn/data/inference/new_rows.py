"""From a table to rows for prediction: its columns are matched with those of the training file."""

import collections

from mlgcn.data.dataset import Rows
from mlgcn.data.inference.encoding import encode, read_numbers
from mlgcn.data.inference.identifiers import UNNAMED_COLUMN, find_identifiers, read_ids
from mlgcn.data.inference.texts import with_texts
from mlgcn.data.options import SparseChoice
from mlgcn.data.schema import Schema
from mlgcn.data.table import Column, Table, zero_columns
from mlgcn.errors import counted, listing, notify


def to_rows(table: Table, schema: Schema, id: str | None, sparse: SparseChoice) -> Rows:
    """Returns the rows of `table`, encoded by `schema`, with the identifiers in column `id`."""
    table.check_columns(schema.unused_columns)
    id_column = _id_column(table, schema, id)
    labels = set(table.declared_labels)
    if table.named and schema.named:
        labels |= {c.name for name in schema.label_columns if (c := table.find(name))}
    spare = [c for c in table.columns if c is not id_column and c.name not in labels]

    if table.named and schema.named:
        columns = _by_name(table, schema)
    elif table.open_ended:
        columns = _by_index(table, schema, spare)
    else:
        columns = _by_position(table, schema, spare)
    features = dict(zip(columns, schema.features, strict=True))
    unused = set(schema.unused_columns)
    if extra := [c.name for c in spare if c not in features and c.name not in unused]:
        notify(f"{table.path}: ignored columns that the model does not use: {listing(extra)}")

    texts = [column for column, feature in features.items() if feature.kind == "text"]
    features = {column: feature for column, feature in features.items() if feature.kind != "text"}
    numbers, _ = read_numbers(table, features, are_new_rows=True, trained_mark=schema.decimal_mark)
    encoded, missing = encode(table, features, numbers, sparse)
    x = with_texts(encoded, texts, schema)
    if id_column is None:
        return Rows(x, None, None, table.row_numbers, missing)
    return Rows(x, read_ids(id_column), id_column.name, table.row_numbers, missing)


def _id_column(table: Table, schema: Schema, id: str | None) -> Column | None:
    if id is not None:
        return table.require(id, "id")
    # Without a header, the column at the id's place is an id only if there is one to spare.
    may_have_id = table.named or len(table.columns) > len(schema.features)
    if may_have_id and schema.id_column and (column := table.find(schema.id_column)):
        return column
    features = {table.find(feature.name) for feature in schema.features}
    return next((column for column in find_identifiers(table) if column not in features), None)


def _by_name(table: Table, schema: Schema) -> list[Column]:
    found = {feature.name: table.find(feature.name) for feature in schema.features}
    # A column `a` must not also stand in for a missing feature `A`.
    uses = collections.Counter(found.values())
    missing = [name for name, c in found.items() if not c or (c.name != name and uses[c] > 1)]
    if missing:
        raise table.error(
            f"lacks {counted(len(missing), 'column')} that the model needs: {listing(missing)}"
        )
    return [column for column in found.values() if column]


def _by_index(table: Table, schema: Schema, columns: list[Column]) -> list[Column]:
    """Matches the features of sparse text, where those that never occur are zero."""
    names, rows = [feature.name for feature in schema.features], len(table.row_numbers)
    # After training on sparse text the names carry the indices, which may count from 0 or 1.
    if not schema.named and names[0].startswith("feature"):
        return [table.find(zeros.name) or zeros for zeros in zero_columns(names, rows)]
    padding = zero_columns(names[len(columns) :], rows)
    return _by_position(table, schema, [*columns, *padding])


def _is_laid_out_as_in_training(table: Table, schema: Schema, columns: list[Column]) -> bool:
    names = {column.name for column in columns}
    beside_labels = {*(feature.name for feature in schema.features), *schema.unused_columns}
    beside_labels -= set(table.declared_labels)
    # A sheet that lacks a column does not show which; matrices keep their labels apart.
    is_sheet = all(name.startswith(UNNAMED_COLUMN) for name in names)
    return names == {*beside_labels, *schema.label_columns} or (
        not is_sheet and names == beside_labels
    )


def _by_position(table: Table, schema: Schema, columns: list[Column]) -> list[Column]:
    if len(columns) == len(schema.features):
        if schema.text_columns and len(schema.text_columns) < len(columns):
            # The schema lists text last, wherever the training file had it.
            if table.named or schema.named:
                raise table.error("needs the training file's column names, to tell which is text")
            return _by_name(table, schema)
        if schema.named:
            notify(f"{table.path}: has no column names, so columns are matched by position")
        return columns
    if not table.named and _is_laid_out_as_in_training(table, schema, columns):
        return _by_name(table, schema)
    raise table.error(
        f"has {counted(len(columns), 'feature column')} and the model needs "
        f"{len(schema.features):,}; they are matched by position, because "
        f"{'the model' if table.named else 'the file'} has no column names "
        "(a column of identifiers is named with id=, --id)"
    )
