"""Matches the columns of new rows with those of the training file."""

import numpy as np

from mlgcn.data.inference.features import read_numbers
from mlgcn.data.inference.identifiers import find_identifiers
from mlgcn.data.schema import Schema
from mlgcn.data.table import (
    UNNAMED_COLUMN,
    Column,
    NumberColumn,
    SchemaColumns,
    Table,
    zero_columns,
)
from mlgcn.errors import counted, listing, notify


def match_columns(table: Table, schema: Schema, id: str | None) -> SchemaColumns:
    """Finds the schema's features in `table`. `id` names its column of identifiers."""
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

    numbers, marks = read_numbers(table, features, trained=schema)
    parsed = [numbers.get(column, column) for column in columns]
    return SchemaColumns(parsed, id_column, marks.evidence if marks else ())


def _id_column(table: Table, schema: Schema, id: str | None) -> Column | None:
    if id is not None:
        return table.require(id, "id")
    # Without a header, the column in the id's position is an id only if there is an extra column.
    may_have_id = table.named or len(table.columns) > len(schema.features)
    if may_have_id and schema.id_column and (column := table.find(schema.id_column)):
        return column
    features = {table.find(feature.name) for feature in schema.features}
    return next((column for column in find_identifiers(table) if column not in features), None)


def _by_name(table: Table, schema: Schema) -> list[Column]:
    columns, missing = table.find_all(feature.name for feature in schema.features)
    if not missing:
        return columns
    beside = [name for name in missing if name in schema.columns_beside_text]
    has_text = not set(missing).issuperset(schema.text_columns)
    # A name that differs only in case, or a vector that is too short, is not absent.
    is_ambiguous = any(table.find(n) or n.rpartition("_")[0] in table.expansions for n in missing)
    if (
        table.absent_is_blank
        and not is_ambiguous
        and (has_text if schema.text_columns else columns)
    ):
        notify(f"{table.path}: no row has {listing(missing)}, which is read as blank")
        blank = np.full(len(table.row_numbers), np.nan)
        return [table.find(f.name) or NumberColumn(f.name, blank) for f in schema.features]
    advice = ""
    if beside == missing:
        advice = f"; add them, or fit again with --ignore={','.join(beside)!r}"
    elif table.named and table.separator:
        advice = (
            f"; its header is {listing(table.names, most=3)}, and --noheader reads that as data"
        )
    raise table.error(
        f"lacks {counted(len(missing), 'column')} that the model needs: {listing(missing)}{advice}"
    )


def _by_index(table: Table, schema: Schema, columns: list[Column]) -> list[Column]:
    """Matches the features of sparse text, where those that never occur are zero."""
    names, rows = [feature.name for feature in schema.features], len(table.row_numbers)
    # After training on sparse text the names carry the indices, which may count from 0 or 1.
    if not schema.named and names[0].startswith("feature"):
        return table.columns_or_zeros(names)
    padding = zero_columns(names[len(columns) :], rows)
    return _by_position(table, schema, [*columns, *padding])


def _is_laid_out_as_in_training(table: Table, schema: Schema, columns: list[Column]) -> bool:
    names = {column.name for column in columns}
    beside_labels = {*(feature.name for feature in schema.features), *schema.unused_columns}
    # Only in a file of matrices may the labels be absent. In a sheet that would shift the names.
    is_sheet = all(name.startswith(UNNAMED_COLUMN) for name in names)
    names |= {*table.declared_labels} & {*beside_labels, *schema.label_columns}
    return names == {*beside_labels, *schema.label_columns} or (
        not is_sheet and names - {*schema.label_columns} == beside_labels
    )


def _by_position(table: Table, schema: Schema, columns: list[Column]) -> list[Column]:
    if len(columns) == len(schema.features):
        raw = schema.raw_features
        if raw and any(feature.kind != raw[0].kind for feature in schema.features):
            # The schema lists raw columns last, wherever the training file had them.
            if table.named or schema.named:
                raise table.error(
                    f"needs the training file's column names, to tell which is {raw[0].kind}"
                )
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
