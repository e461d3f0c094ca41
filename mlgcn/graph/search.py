"""The search of all rows against all, which is the one step of a fit that grows as n^2."""

import dataclasses
import math

import jax
import numpy as np
from jax import Array

from mlgcn.errors import InputError, notify
from mlgcn.graph.approximate import approximate_neighbours, import_faiss
from mlgcn.graph.neighbours import Neighbours, nearest
from mlgcn.runtime.compilation import call
from mlgcn.runtime.padding import pad_rows, repeat_last_row, round_up
from mlgcn.runtime.resources import DEFAULT_RESOURCES, Resources
from mlgcn.runtime.sharding import replicate, shard_rows

SEARCHES = ("exact", "approximate")
# Multiplications that take two CPU cores over a minute. Selection adds some to each pair.
_SLOW_WORK, _SELECTION_WORK = 5e12, 32
# On a CPU, a program holds a few kB for every tile that it has searched, and frees them only when
# it ends. So a large search runs as many short programs, with this many queries on each device.
_QUERIES_PER_CALL = 4096


@dataclasses.dataclass(frozen=True)
class Search:
    """A request for the `count` nearest other rows of every row, by a `kind` in `SEARCHES`."""

    count: int
    kind: str = "exact"


def exact_is_slow(n: int, d: int) -> bool:
    """Tells whether comparing n rows of d features with each other takes long on this device."""
    return n * n * (d + _SELECTION_WORK) > _SLOW_WORK and jax.default_backend() == "cpu"


def check_search(search: str, n: int, d: int) -> None:
    """Raises `InputError` if the search is not installed, and gives notice if it will be slow."""
    if search == "approximate":
        import_faiss()
    elif exact_is_slow(n, d):
        notify(
            "the exact neighbour search grows with the square of the rows, and is slow at this "
            "size; the setting search=approximate is faster (it needs faiss-cpu, and k, not beta)"
        )


def require_exact(search: str, beta: float | None) -> None:
    """Raises `InputError` for an approximate search with `beta`, whose support must be exact."""
    if beta is not None and search != "exact":
        raise InputError("beta needs the exact search; set k for search=approximate")


def find_neighbours(
    rows: Array,
    search: Search,
    mask: Array | None = None,
    resources: Resources = DEFAULT_RESOURCES,
) -> Neighbours:
    """Finds the nearest other rows of each centred row [n, d], from the host.

    Args:
        rows: The rows, with any padding last.
        search: What to find. A large exact search is sharded over the devices.
        mask: False for the rows that are padding [n].
        resources: Says what is large.
    """
    n = len(rows)
    if search.kind == "approximate":
        # Not a callback: with one on each CPU device, JAX's thread pool can deadlock.
        real = np.asarray(rows)[: n if mask is None else np.count_nonzero(np.asarray(mask))]
        found = [pad_rows(part, n) for part in approximate_neighbours(real, search.count)]
        return Neighbours(*jax.device_put(found))
    if n < resources.least_rows_to_shard:
        return call(nearest_others, rows, mask, np.arange(n), count=search.count)

    calls = math.ceil(n / (_QUERIES_PER_CALL * jax.local_device_count()))
    parts = repeat_last_row(np.arange(n), round_up(n, calls)).reshape(calls, -1)
    shared = replicate((rows, mask))
    found = [shard_rows(nearest_others, shared, part, count=search.count) for part in parts]
    return jax.device_put(jax.tree.map(lambda *pieces: np.concatenate(pieces)[:n], *found))


def nearest_others(rows: Array, mask: Array | None, part: Array, count: int) -> Neighbours:
    """Finds the `count` nearest other rows of the rows numbered in `part`. It can be traced."""
    return nearest(rows, rows[part], count, exclude=part, mask=mask)
