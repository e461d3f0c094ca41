"""The search of all rows against all, which is the one step of a fit that grows as n^2."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from mlgcn.errors import InputError, notify
from mlgcn.graph.approximate import approximate_neighbours, import_faiss
from mlgcn.graph.neighbours import Neighbours, nearest
from mlgcn.runtime import sharding as spreading

SEARCHES = ("exact", "approximate")
# Multiplications that take two CPU cores over a minute. Selection adds some to each pair.
_SLOW_WORK, _SELECTION_WORK = 5e12, 32
# On a CPU, a running program holds a few kB for every tile that it has done. Short turns free them.
_QUERIES_PER_TURN = 4096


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


def nearest_others(rows: Array, count: int, search: str = "exact") -> Neighbours:
    """Finds the `count` nearest other rows of each centred row [n, d].

    The exact search can be traced. Called directly, a large one spreads over the devices.
    """
    if search == "approximate":
        # Not a callback: with one on each CPU device, JAX's thread pool can deadlock.
        return Neighbours(*map(jnp.asarray, approximate_neighbours(np.asarray(rows), count)))
    n = len(rows)
    if isinstance(rows, jax.core.Tracer) or n < spreading.LEAST_ROWS_TO_SPREAD:
        return nearest(rows, rows, count, jnp.arange(n))

    turns = -(-n // (_QUERIES_PER_TURN * jax.local_device_count()))
    parts = np.pad(np.arange(n), (0, -n % turns), "edge").reshape(turns, -1)
    shared = spreading.replicate(rows)
    found = [spreading.spread_rows(_search_part, count, shared, part) for part in parts]
    return jax.tree.map(lambda *pieces: jnp.asarray(np.concatenate(pieces)[:n]), *found)


def _search_part(count: int, rows: Array, part: Array) -> Neighbours:
    return nearest(rows, rows[part], count, exclude=part)
