"""The search of all training rows among themselves, which the engine runs before a fit.

It is the only step of such a fit that grows as n^2. So it runs from the host, where it can be
sharded over the devices or handed to faiss.
"""

import dataclasses
import math

import jax
import numpy as np
from jax import Array

from mlgcn.errors import InputError, notify
from mlgcn.graph.approximate import approximate_neighbours, import_faiss
from mlgcn.graph.index import Index
from mlgcn.graph.neighbours import Neighbours
from mlgcn.runtime.compilation import call
from mlgcn.runtime.padding import pad_rows, repeat_last_row, round_up
from mlgcn.runtime.resources import DEFAULT_RESOURCES, Resources
from mlgcn.runtime.sharding import replicate, shard_rows

SEARCHES = ("exact", "approximate")
# The multiplications that two CPU cores do in about a minute, and the equivalent cost of selecting
# the nearest rows, per pair of rows.
_SLOW_WORK, _SELECTION_WORK = 5e12, 32
# On a CPU, a program holds a few kB for every tile that it has searched, and frees them only when
# it ends. So a large search is split into many calls, with this many queries on each device.
_QUERIES_PER_CALL = 4096


@dataclasses.dataclass(frozen=True)
class Search:
    """A request for the `count` nearest other rows of every training row.

    Attributes:
        count: The number of neighbours.
        kind: "exact" or "approximate".
    """

    count: int
    kind: str = "exact"


def exact_is_slow(n: int, d: int) -> bool:
    """Tells whether comparing n rows of d features with each other takes long on this device."""
    return n * n * (d + _SELECTION_WORK) > _SLOW_WORK and jax.default_backend() == "cpu"


def check_search(search: str, n: int, d: int) -> None:
    """Raises `InputError` if faiss is needed and missing, and warns of a slow exact search."""
    if search == "approximate":
        import_faiss()
    elif exact_is_slow(n, d):
        notify(
            "the exact neighbour search grows with the square of the number of rows, and is slow "
            "at this size; search=approximate is faster (it needs faiss-cpu, and k instead of beta)"
        )


def require_exact(search: str, beta: float | None) -> None:
    """Raises `InputError` for an approximate search with `beta`, which needs exact neighbours."""
    if beta is not None and search != "exact":
        raise InputError("beta needs the exact search; set k for search=approximate")


def find_neighbours(
    rows: Array,
    search: Search,
    mask: Array | None = None,
    resources: Resources = DEFAULT_RESOURCES,
) -> Neighbours:
    """Finds the nearest other rows of each centred row [n, d]. It cannot be traced.

    Args:
        rows: The rows, with any padding last.
        search: The number of neighbours and the kind of search.
        mask: False for the rows that are padding [n].
        resources: Sets the number of rows from which an exact search is sharded over the devices.
    """
    n = len(rows)
    if search.kind == "approximate":
        # faiss is called directly, because a callback on each CPU device can deadlock JAX.
        real = np.asarray(rows)[: n if mask is None else np.count_nonzero(np.asarray(mask))]
        found = [pad_rows(part, n) for part in approximate_neighbours(real, search.count)]
        return Neighbours(*jax.device_put(found))
    if n < resources.least_rows_to_shard:
        return call(_nearest_others, rows, mask, np.arange(n), count=search.count)

    calls = math.ceil(n / (_QUERIES_PER_CALL * jax.local_device_count()))
    parts = repeat_last_row(np.arange(n), round_up(n, calls)).reshape(calls, -1)
    shared = replicate((rows, mask))
    found = [shard_rows(_nearest_others, shared, part, count=search.count) for part in parts]
    return jax.device_put(jax.tree.map(lambda *pieces: np.concatenate(pieces)[:n], *found))


def _nearest_others(rows: Array, mask: Array | None, part: Array, count: int) -> Neighbours:
    return Index.build(rows).search(rows[part], count, exclude=part, mask=mask)
