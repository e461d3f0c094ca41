"""Mapping over many rows in bounded memory, one block of consecutive rows at a time.

In `numerics`, `graph` and `nn`, a block always means the rows that one step of a compiled loop
takes. It is unrelated to the named blocks of columns in `features`.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.runtime.progress import report_traced

# A block holds at most 64 MB, and no more rows than an efficient matrix product needs.
_BLOCK_ELEMENTS = 2**24
_BLOCK_ROWS = 512


def map_in_blocks(function: Callable[..., Any], *arrays: Array, row_elements: int) -> Any:
    """Like `vmap(function)(*arrays)`, but holds one block of rows at a time.

    The last block is padded with copies of the last row. `lax.map` with a batch size would instead
    compile the remainder as a second program.

    Args:
        function: Takes one row of each array.
        *arrays: Arrays with the same number of rows.
        row_elements: The array elements that `function` holds per row, which sets the block size.
    """

    def on_block(numbers: Array) -> Any:
        block = (jnp.asarray(array).at[numbers].get(mode="clip") for array in arrays)
        return jax.vmap(function)(*block)

    return map_blocks(on_block, len(arrays[0]), row_elements)


def map_blocks(
    function: Callable[[Array], Any], m: int, row_elements: int, stage: str | None = None
) -> Any:
    """Calls `function` on equal blocks of the row numbers 0 to m - 1, and joins the results.

    The numbers in the last block may exceed m - 1; their results are dropped. If a `stage` is
    named, progress is reported under that name.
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
