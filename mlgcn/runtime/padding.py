"""Padding arrays to a few sizes, so that data of similar size shares one compiled program."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from mlgcn.validation import Features

# New rows are sent to a model in chunks, or one at a time if there are no more than a few.
CHUNK_ROWS, _FEW_ROWS = 256, 16
_SMALL_SIZES = (160, 320, 640)
_LARGE_STEP = 512
# Beyond these limits, copying the data and computing on the padding cost more than compiling again.
_MOST_ROWS = 20_000
_MOST_EXTRA_CELLS = 2**21
# A row's hidden units, neighbours and labels cost about as much as this many features.
_CELLS_PER_ROW = 64

_Rows = TypeVar("_Rows", bound=Features)


def round_up(size: int, step: int) -> int:
    """Returns the least multiple of `step` that is at least `size`."""
    return math.ceil(size / step) * step


def next_power_of_two(size: int) -> int:
    """Returns the least power of two that is at least `size`."""
    return 1 << (size - 1).bit_length()


def padded_rows(n: int, d: int) -> int:
    """Returns the size to which n rows of d features are padded."""
    size = next((size for size in _SMALL_SIZES if size >= n), round_up(n, _LARGE_STEP))
    return size if n < _MOST_ROWS and worth_padding(n, size, d) else n


def worth_padding(n: int, size: int, d: int, work: float = 1) -> bool:
    """Tells whether n rows of d features should be padded to `size`, to spare a compilation.

    `work` is the computation that will run on the rows, where one fit of `gcn` counts as 1.
    """
    return 0 <= work * (size - n) * (d + _CELLS_PER_ROW) <= _MOST_EXTRA_CELLS


def pad_rows(array: _Rows, size: int, fill: float = 0) -> _Rows:
    """Appends rows of `fill`, or empty sparse rows, up to `size`. A full array is not copied."""
    if array.shape[0] == size:
        return array
    if not isinstance(array, np.ndarray):
        padded = array.copy()
        padded.resize(size, array.shape[1])
        return padded
    widths = [(0, size - len(array))] + [(0, 0)] * (array.ndim - 1)
    return np.pad(array, widths, constant_values=fill)  # type: ignore[return-value]


def pad_columns(x: _Rows, size: int) -> _Rows:
    """Appends columns of zeros to sparse rows until there are `size`, without copying values."""
    if x.shape[1] == size:
        return x
    if isinstance(x, np.ndarray) or x.shape[1] > size:
        raise ValueError(f"{x.shape[1]} features were given for {size}")
    return type(x)((x.data, x.indices, x.indptr), shape=(x.shape[0], size))


def repeat_last_row(array: np.ndarray, size: int) -> np.ndarray:
    """Like `pad_rows`, but pads with copies of the last row, which are always valid inputs."""
    if len(array) == size:
        return array
    return np.pad(array, [(0, size - len(array))] + [(0, 0)] * (array.ndim - 1), "edge")


def chunk_rows(m: int) -> int:
    """Returns the size of the chunks in which m new rows go through a model."""
    return 1 if m <= _FEW_ROWS else CHUNK_ROWS


def chunks_of(rows: np.ndarray, size: int | None = None) -> Iterator[np.ndarray]:
    """Cuts `rows` into chunks of `size`, by default `chunk_rows`. The last chunk is padded."""
    size = size or chunk_rows(len(rows))
    for start in range(0, len(rows), size):
        yield repeat_last_row(rows[start : start + size], size)


def join_chunks(results: Iterable[Sequence[ArrayLike]], m: int) -> tuple[np.ndarray, ...]:
    """Joins the chunks' results and keeps m rows. Narrower matrices are padded with zeros."""

    def join(parts: Sequence[np.ndarray]) -> np.ndarray:
        width = max(part.shape[1] for part in parts)
        return np.concatenate([pad_rows(part.T, width).T for part in parts])[:m]

    on_host = [[np.asarray(part) for part in result] for result in results]
    return tuple(join(parts) for parts in zip(*on_host, strict=True))
