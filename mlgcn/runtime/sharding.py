"""Spreading the rows of one large job over the local devices."""

import functools
from collections.abc import Callable, Hashable
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

# Below this, compiling for several devices costs more than they save.
LEAST_ROWS_TO_SPREAD = 20_000
_WHOLE, _BY_ROWS = PartitionSpec(), PartitionSpec("rows")


def replicate(tree: Any) -> Any:
    """Puts arrays on every local device. Coming from the host, CPU devices share one copy."""
    return jax.device_put(jax.device_get(tree), NamedSharding(_mesh(), _WHOLE))


def spread_rows(
    function: Callable[..., Any], settings: Hashable, shared: Any, rows: np.ndarray
) -> Any:
    """Returns function(settings, shared, rows) on the host, each device taking some rows.

    Args:
        function: Treats each row by itself, and returns arrays with a row for each.
        settings: What is fixed when `function` is compiled.
        shared: From `replicate`.
        rows: Their number need not divide evenly.
    """
    m, mesh = len(rows), _mesh()
    padding = [(0, -m % mesh.size)] + [(0, 0)] * (rows.ndim - 1)
    dealt = jax.device_put(np.pad(rows, padding, "edge"), NamedSharding(mesh, _BY_ROWS))
    results = _run(function, settings, mesh, shared, dealt)
    return jax.tree.map(lambda result: np.asarray(result)[:m], results)


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _run(
    function: Callable[..., Any], settings: Hashable, mesh: Mesh, shared: Any, rows: jax.Array
) -> Any:
    return jax.shard_map(
        functools.partial(function, settings),
        mesh=mesh,
        in_specs=(_WHOLE, _BY_ROWS),
        out_specs=_BY_ROWS,
        check_vma=False,
    )(shared, rows)


def _mesh() -> Mesh:
    return Mesh(np.array(jax.local_devices()), ("rows",))
