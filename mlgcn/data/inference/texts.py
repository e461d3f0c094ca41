"""Columns that the user names as text. They stay text, beside the encoded features."""

from collections.abc import Sequence

import numpy as np

from mlgcn.data import matrix
from mlgcn.data.matrix import Matrix
from mlgcn.data.schema import Schema
from mlgcn.data.spelling import BLANKS
from mlgcn.data.table import Column, TextColumn
from mlgcn.features.blocks import Blocks, RawRows


def with_texts(numbers: Matrix, columns: Sequence[Column], schema: Schema) -> RawRows:
    """Returns the encoded features [n, d], with the cells of any `columns` of text beside them."""
    if not columns:
        return numbers
    return Blocks(
        {"numbers": numbers, "texts": np.column_stack(list(map(_cells, columns)))}, schema
    )


def embedded(x: RawRows, schema: Schema) -> RawRows:
    """Returns the rows with the embeddings that `schema` calls for, and with no others."""
    if not isinstance(x, Blocks):
        return x
    blocks = dict(x.by_name)
    earlier = blocks.pop("embeddings", None)
    if encoder := schema.encoder:
        is_done = earlier is not None and x.schema.encoder.revision == encoder.revision
        blocks["embeddings"] = earlier if is_done else encoder.embed(blocks["texts"])
    return Blocks(blocks, schema)


def stack_rows(first: RawRows, second: RawRows) -> RawRows:
    """Returns the rows of two parts that one schema has read."""
    if not (isinstance(first, Blocks) and isinstance(second, Blocks)):
        return matrix.stack([first, second])
    pairs = first.by_name.items()
    return Blocks({n: matrix.stack([b, second.by_name[n]]) for n, b in pairs}, first.schema)


def _cells(column: Column) -> np.ndarray:
    texts = ["" if text in BLANKS else text for text in column.words.distinct]
    if isinstance(column, TextColumn) and column.delimiter:
        texts = [text.replace(column.delimiter, " ") for text in texts]
    return column.words.map(np.array(texts, object))
