"""Running one method from the host: a compiled fit, and new rows a block at a time."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from mlgcn.methods.base import Method, State
from mlgcn.methods.searching import SearchingMethod
from mlgcn.runtime import sharding as spreading

# New rows go through in blocks of one size: any batch then reuses one compiled program, and
# memory does not grow with it.
_BLOCK_ROWS = 256

Scale = Callable[[np.ndarray], np.ndarray]


def fit_state(method: Method, key: Array, x: ArrayLike, y: ArrayLike) -> State:
    """Fits a settled method to scaled rows [n, d] and labels [n, c]."""
    # A searching method compiles its own stages, between which it may use every device.
    as_a_whole = method.traceable and not isinstance(method, SearchingMethod)
    fit = _compiled(type(method).fit) if as_a_whole else type(method).fit
    return jax.device_put(fit(method, key, *jax.device_put((x, y))))


def predict_rows(
    method: Method, state: State, x: np.ndarray, scale: Scale = np.asarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the method's scores and decisions [m, c] for the rows scale(x)."""
    scores, labels = zip(*in_blocks(type(method).predict, method, state, x, scale), strict=True)
    return np.concatenate(scores), np.concatenate(labels)


def in_blocks(
    function: Callable[..., Any], method: Method, state: State, x: np.ndarray, scale: Scale
) -> Iterator[tuple[np.ndarray, ...]]:
    """Yields function(method, state, scale(rows)) for each block of the rows `x` [m, d].

    Where there are many rows, each local device takes a block at a time.
    """
    if len(x) >= spreading.LEAST_ROWS_TO_SPREAD and jax.local_device_count() > 1:
        size, shared = _BLOCK_ROWS * jax.local_device_count(), spreading.replicate(state)
        run: Callable[..., Any] = functools.partial(spreading.spread_rows, function)
    else:
        size, shared, run = _BLOCK_ROWS, state, _compiled(function)
    for start in range(0, len(x), size):
        rows = scale(x[start : start + size])
        block = np.pad(rows, ((0, size - len(rows)), (0, 0)), "edge")
        result = run(method.settle_queries(state, block), shared, block)
        yield tuple(np.asarray(part)[: len(rows)] for part in result)


@functools.cache
def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    return jax.jit(function, static_argnums=0)
