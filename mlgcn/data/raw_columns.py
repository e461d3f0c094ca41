"""Raw columns: those that the user names as a kind, such as text, and that stay unencoded.

Each kind's cells form a block of their own beside the numbers. The kind's transformer, in
`mlgcn.features`, turns them into numbers later, once the training rows are known.
"""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from mlgcn.data import matrix
from mlgcn.data.options import Options
from mlgcn.data.schema import Feature, Schema, raw_kinds
from mlgcn.data.table import Column, StringColumn
from mlgcn.features.blocks import Blocks, RawRows, blocks_of
from mlgcn.features.encoder import Encoder
from mlgcn.portable.spelling import BLANKS


def read_blocks(features: Mapping[Column, Feature], folder: Path) -> dict[str, np.ndarray]:
    """Returns the block [n, t] of each kind that has t > 0 of these columns."""
    blocks = {}
    for kind, transformer in raw_kinds().items():
        if cells := [_cells(column) for column in features if features[column].kind == kind]:
            blocks[transformer.block] = transformer.read_cells(np.column_stack(cells), folder)
    return blocks


def raw_blocks(x: RawRows) -> list[np.ndarray]:
    """Returns the blocks that `read_blocks` gave."""
    return [block for name, block in blocks_of(x).items() if name not in ("numbers", "embeddings")]


def stack_rows(first: RawRows, second: RawRows) -> RawRows:
    """Concatenates two sets of rows that have the same schema."""
    if not (isinstance(first, Blocks) and isinstance(second, Blocks)):
        return matrix.stack([first, second])
    pairs = first.by_name.items()
    return Blocks({n: matrix.stack([b, second.by_name[n]]) for n, b in pairs}, first.schema)


def with_encoder(x: Blocks, options: Options) -> Blocks:
    """Returns the rows, and their schema, with the encoder that the options name, if any."""
    if options.encoder is None:
        return x
    encoder = Encoder.find(options.encoder, options.encoder_prompt)
    return embedded(x, dataclasses.replace(x.schema, encoder=encoder))


def embedded(x: Blocks, schema: Schema) -> Blocks:
    """Returns the rows with embeddings from the schema's encoder, or with none if it has none."""
    blocks = dict(x.by_name)
    earlier = blocks.pop("embeddings", None)
    if encoder := schema.encoder:
        is_done = earlier is not None and encoder.is_like(x.schema.encoder)
        blocks["embeddings"] = earlier if is_done else encoder.embed(x.texts)
    return Blocks(blocks, schema)


def _cells(column: Column) -> np.ndarray:
    cells = ["" if cell in BLANKS else cell for cell in column.words.distinct]
    if isinstance(column, StringColumn) and column.delimiter:
        cells = [cell.replace(column.delimiter, " ") for cell in cells]
    return column.words.map(np.array(cells, object))
