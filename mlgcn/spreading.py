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


def worth_spreading(rows: int) -> bool:
    """Tells whether there are enough rows, and devices to spread them over."""
    return rows >= LEAST_ROWS_TO_SPREAD and jax.local_device_count() > 1


def replicate(tree: Any) -> Any:
    """Puts arrays on every local device. Coming from the host, CPU devices share one copy."""
    return jax.device_put(jax.device_get(tree), NamedSharding(_mesh(), _WHOLE))


def spread_rows(
    function: Callable[..., Any], settings: Hashable, shared: Any, *arrays: np.ndarray
) -> Any:
    """Returns function(settings, shared, *arrays) on the host, each device taking some rows.

    Args:
        function: Treats each row by itself, and returns arrays with a row for each.
        settings: What is fixed when `function` is compiled.
        shared: From `replicate`.
        *arrays: Arrays with the same number of rows, which need not divide evenly.
    """
    m, mesh = len(arrays[0]), _mesh()
    size = -(-m // mesh.size)

    def deal(array: np.ndarray) -> jax.Array:
        # Only the last parts are padded, so that no copy of the whole array is made.
        parts = [array[start : start + size] for start in range(0, size * mesh.size, size)]
        parts = [
            part if len(part) == size else np.concatenate([part, *[array[:1]] * (size - len(part))])
            for part in parts
        ]
        return jax.make_array_from_single_device_arrays(
            (size * mesh.size, *array.shape[1:]),
            NamedSharding(mesh, _BY_ROWS),
            jax.device_put(parts, list(mesh.devices)),
        )

    results = _run(function, settings, mesh, shared, list(map(deal, arrays)))
    return jax.tree.map(lambda result: np.asarray(result)[:m], results)


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _run(
    function: Callable[..., Any], settings: Hashable, mesh: Mesh, shared: Any, arrays: list
) -> Any:
    return jax.shard_map(
        lambda shared, arrays: function(settings, shared, *arrays),
        mesh=mesh,
        in_specs=(_WHOLE, _BY_ROWS),
        out_specs=_BY_ROWS,
        check_vma=False,
    )(shared, arrays)


def _mesh() -> Mesh:
    return Mesh(np.array(jax.local_devices()), ("rows",))
