"""Columns that the user names as text. They stay text, beside the encoded features."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from mlgcn.data import matrix
from mlgcn.data.matrix import Matrix
from mlgcn.data.schema import Schema
from mlgcn.data.spelling import BLANKS
from mlgcn.data.table import Column, TextColumn
from mlgcn.text.rows import RawRows, TextRows, numbers_of


def with_texts(numbers: Matrix, columns: Sequence[Column], schema: Schema) -> RawRows:
    """Returns the encoded features [n, d], with the cells of any `columns` of text beside them."""
    if not columns:
        return numbers
    return TextRows(numbers, np.column_stack(list(map(_cells, columns))), schema)


def embedded(x: RawRows, schema: Schema) -> RawRows:
    """Returns the rows with the embeddings that `schema` calls for, and with no others."""
    if not isinstance(x, TextRows):
        return x
    embeddings = None
    if encoder := schema.encoder:
        is_done = x.embeddings is not None and x.schema.encoder.revision == encoder.revision
        embeddings = x.embeddings if is_done else encoder.embed(x.texts)
    return dataclasses.replace(x, schema=schema, embeddings=embeddings)


def stack_rows(first: RawRows, second: RawRows) -> RawRows:
    """Returns the rows of two parts that one schema has read, and that are not yet embedded."""
    numbers = matrix.stack([numbers_of(first), numbers_of(second)])
    if isinstance(first, TextRows) and isinstance(second, TextRows):
        return TextRows(numbers, np.concatenate([first.texts, second.texts]), first.schema)
    return numbers


def _cells(column: Column) -> np.ndarray:
    texts = ["" if text in BLANKS else text for text in column.words.distinct]
    if isinstance(column, TextColumn) and column.delimiter:
        texts = [text.replace(column.delimiter, " ") for text in texts]
    return column.words.map(np.array(texts, object))
