"""Raw columns: those that the user names as a kind, such as text, and that stay unencoded.

Each kind's cells form a block of their own beside the numbers. The kind's transformer, in
`mlgcn.features`, turns them into numbers later, once the training rows are known.
"""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mlgcn.data import matrix
from mlgcn.data.options import Options, spelled
from mlgcn.data.schema import Feature, Schema, raw_kinds
from mlgcn.data.table import Column, StringColumn
from mlgcn.errors import InputError
from mlgcn.features.blocks import Blocks, RawRows
from mlgcn.features.encoder import Encoder, ImageEncoder
from mlgcn.portable.spelling import BLANKS

# For each encoder's option, the block that it reads and the block that it makes.
_EMBEDDED = {
    "encoder": ("texts", "embeddings"),
    "image_encoder": ("pictures", "picture_embeddings"),
}


def read_blocks(features: Mapping[Column, Feature], folder: Path) -> dict[str, np.ndarray]:
    """Returns the block [n, t] of each kind that has t > 0 of these columns."""
    blocks = {}
    for kind, transformer in raw_kinds().items():
        if cells := [_cells(column) for column in features if features[column].kind == kind]:
            blocks[transformer.block] = transformer.read_cells(np.column_stack(cells), folder)
    return blocks


def raw_contents(x: RawRows) -> list[np.ndarray]:
    """Returns what the blocks from `read_blocks` hold, each as strings [n, t]."""
    if not isinstance(x, Blocks):
        return []
    blocks = x.by_name
    return [
        kind.contents(blocks[kind.block]) for kind in raw_kinds().values() if kind.block in blocks
    ]


def stack_rows(first: RawRows, second: RawRows) -> RawRows:
    """Concatenates two sets of rows that have the same schema."""
    if not (isinstance(first, Blocks) and isinstance(second, Blocks)):
        return matrix.stack([first, second])
    pairs = first.by_name.items()
    return Blocks({n: matrix.stack([b, second.by_name[n]]) for n, b in pairs}, first.schema)


def with_encoders(x: Blocks, options: Options) -> Blocks:
    """Returns the rows, and their schema, with any encoders that the options name."""
    found: dict[str, Any] = find_encoders(options)
    return embedded(x, dataclasses.replace(x.schema, **found)) if found else x


def find_encoders(options: Options) -> dict[str, Encoder]:
    """Loads the encoders that the options name, and returns them by option."""
    found: dict[str, Encoder] = {}
    if options.encoder is not None:
        found["encoder"] = Encoder.find(options.encoder, options.encoder_prompt)
    if options.image_encoder is not None:
        found["image_encoder"] = ImageEncoder.find(options.image_encoder)
    return found


def embedded(x: Blocks, schema: Schema) -> Blocks:
    """Returns the rows with the embeddings of the schema's encoders, and with no others."""
    blocks = dict(x.by_name)
    for option, (source, name) in _EMBEDDED.items():
        earlier = blocks.pop(name, None)
        if encoder := schema.encoders.get(option):
            if source not in blocks:
                raise InputError(f"{spelled(option)} needs {encoder.medium.noun} to embed")
            is_done = earlier is not None and encoder.is_like(x.schema.encoders.get(option))
            blocks[name] = earlier if is_done else encoder.embed(blocks[source])
    return Blocks(blocks, schema)


def _cells(column: Column) -> np.ndarray:
    cells = ["" if cell in BLANKS else cell for cell in column.words.distinct]
    if isinstance(column, StringColumn) and column.delimiter:
        cells = [cell.replace(column.delimiter, " ") for cell in cells]
    return column.words.map(np.array(cells, object))
