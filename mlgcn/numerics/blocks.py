"""Mapping over many rows in bounded memory."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.runtime.progress import report_traced

# Numbers that one block may hold: 64 MB, and enough rows to keep a matrix product efficient.
_BLOCK_ELEMENTS = 2**24
_BLOCK_ROWS = 512


def map_in_blocks(function: Callable[..., Any], *arrays: Array, row_elements: int) -> Any:
    """Like `vmap(function)(*arrays)`, but holds one block of rows at a time.

    The last row repeats to fill its block, where `lax.map` would compile the remainder separately.

    Args:
        function: Takes one row of each array.
        *arrays: Arrays with the same number of rows.
        row_elements: How many numbers `function` holds for one row, which sets the block size.
    """

    def on_block(numbers: Array) -> Any:
        block = (jnp.asarray(array).at[numbers].get(mode="clip") for array in arrays)
        return jax.vmap(function)(*block)

    return map_blocks(on_block, len(arrays[0]), row_elements)


def map_blocks(
    function: Callable[[Array], Any], m: int, row_elements: int, stage: str | None = None
) -> Any:
    """Joins function(numbers) over equal blocks of the numbers of m rows, which may run past m.

    Given a `stage`, it reports its progress.
    """
    most_rows = min(_BLOCK_ROWS, max(_BLOCK_ELEMENTS // row_elements, 1))
    blocks = math.ceil(m / most_rows)
    size = math.ceil(m / blocks)

    def on_block(numbers: Array) -> Any:
        if stage:
            report_traced(stage, numbers[0] // size + 1, blocks)
        return function(numbers)

    results = jax.lax.map(on_block, jnp.arange(blocks * size).reshape(blocks, size))
    return jax.tree.map(lambda result: result.reshape(-1, *result.shape[2:])[:m], results)
