"""Padding arrays to a few sizes, so that data of like size shares one compiled program."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

# New rows go through a model in blocks of one size, so that any batch reuses one program.
BLOCK_ROWS = 256
_SMALL_SIZES = (160, 320, 640)
_LARGE_STEP = 512
# Beyond these, compiling again costs less than the copy, or than the work on the extra rows.
_MOST_ROWS = 20_000
_MOST_EXTRA_CELLS = 2**21
# A row costs about this many cells beyond its features: hidden units, neighbours and labels.
_CELLS_PER_ROW = 64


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

    `work` is what is done with them, in fits of `gcn`.
    """
    return 0 <= work * (size - n) * (d + _CELLS_PER_ROW) <= _MOST_EXTRA_CELLS


def pad_rows(array: np.ndarray, size: int, fill: float = 0) -> np.ndarray:
    """Appends rows of `fill` until there are `size`. An array of that size is not copied."""
    if len(array) == size:
        return array
    widths = [(0, size - len(array))] + [(0, 0)] * (array.ndim - 1)
    return np.pad(array, widths, constant_values=fill)


def repeat_last_row(array: np.ndarray, size: int) -> np.ndarray:
    """Like `pad_rows`, with rows that are as harmless to compute on as the last one."""
    return np.pad(array, [(0, size - len(array))] + [(0, 0)] * (array.ndim - 1), "edge")


def blocks_of(rows: np.ndarray, size: int = BLOCK_ROWS) -> Iterator[np.ndarray]:
    """Cuts `rows` into blocks of exactly this size."""
    for start in range(0, len(rows), size):
        yield repeat_last_row(rows[start : start + size], size)


def join_blocks(results: Iterable[Sequence[ArrayLike]], m: int) -> tuple[np.ndarray, ...]:
    """Joins the matrices that each block gave, up to m rows. Narrower ones gain zero columns."""

    def join(parts: Sequence[np.ndarray]) -> np.ndarray:
        width = max(part.shape[1] for part in parts)
        widened = [np.pad(part, ((0, 0), (0, width - part.shape[1]))) for part in parts]
        return np.concatenate(widened)[:m]

    on_host = [[np.asarray(part) for part in result] for result in results]
    return tuple(join(parts) for parts in zip(*on_host, strict=True))
