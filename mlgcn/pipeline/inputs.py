"""Scaled rows in the form that a method takes: dense or sparse, whole or in blocks."""

from collections.abc import Iterator

import numpy as np

from mlgcn.methods.contract import Traits
from mlgcn.numerics.sparse_rows import Room, SparseRows, capacity_for
from mlgcn.runtime.memory import densify
from mlgcn.runtime.padding import blocks_of, pad_rows, repeat_last_row
from mlgcn.validation import Features

Rows = np.ndarray | SparseRows

DENSE_ADVICE = "choose a method that keeps them sparse, such as gcn_plus, br or deep_mlp"


def stays_sparse(traits: Traits, x: Features) -> bool:
    """Tells whether a method gets these scaled rows as `SparseRows`."""
    return traits.sparse and not isinstance(x, np.ndarray)


def whole(traits: Traits, x: Features, room: Room | None = None) -> Rows:
    """Returns all the rows at once, or raises `InputError` if they must be dense and cannot be."""
    if stays_sparse(traits, x):
        return SparseRows.within(x, room or Room())
    return densify(x, "the features", DENSE_ADVICE)


def in_blocks(traits: Traits, x: Features, size: int, m: int) -> Iterator[Rows]:
    """Yields equally shaped blocks of `size` rows, as many as m rows would fill."""
    if isinstance(x, np.ndarray):
        yield from blocks_of(repeat_last_row(x, m), size)
        return
    x = pad_rows(x, m)
    capacity = capacity_for(int(np.diff(x.indptr[::size], append=x.nnz).max()))
    for start in range(0, m, size):
        block = pad_rows(x[start : start + size], size)
        yield SparseRows.from_scipy(block, capacity) if traits.sparse else block.toarray()
