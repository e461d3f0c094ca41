"""Sharding over the local devices: a batch of independent jobs, or the rows of one large job."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from mlgcn.runtime.compilation import Effort, call
from mlgcn.runtime.padding import repeat_last_row, round_up

_WHOLE, _SHARDED = PartitionSpec(), PartitionSpec("shards")


class Layout(NamedTuple):
    """How a batch is laid out: over this many `devices`, with `per_device` jobs on each."""

    devices: int = 1
    per_device: int = 1

    @property
    def size(self) -> int:
        """The number of jobs in one batch."""
        return self.devices * self.per_device


def stack(jobs: Sequence[Any], layout: Layout) -> Any:
    """Puts equally shaped inputs on the devices, repeating the last to fill the batch.

    A batch of one gets no leading axis, so its arrays are not copied.
    """
    if layout.size == 1:
        return jax.tree.map(_on_device, jobs[0])
    filled = [*jobs, *[jobs[-1]] * (layout.size - len(jobs))]
    stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *filled)
    return jax.device_put(stacked, NamedSharding(_mesh(layout.devices), _SHARDED))


def unstack(batch: Any, layout: Layout, count: int) -> list[Any]:
    """Returns the results of a batch's first `count` jobs."""
    if layout.size == 1:
        return [batch]
    batch = jax.device_get(batch)
    return [jax.tree.map(lambda leaf, i=i: leaf[i], batch) for i in range(count)]


def run_batch(function: Callable[..., Any], layout: Layout, *batch: Any, effort: Effort) -> Any:
    """Returns function(*inputs) for each job of a batch whose inputs came from `stack`."""
    if layout.size == 1:
        return call(function, *batch, effort=effort)
    return call(_map_jobs, *batch, effort=effort, function=function, layout=layout)


def replicate(tree: Any) -> Any:
    """Puts arrays on every local device. They go via the host, so CPU devices share one copy."""
    everywhere = NamedSharding(_mesh(jax.local_device_count()), _WHOLE)
    return jax.device_put(jax.device_get(tree), everywhere)


def shard_rows(function: Callable[..., Any], shared: tuple, rows: np.ndarray, **static: Any) -> Any:
    """Returns function(*shared, rows, **static) on the host, each device taking some rows.

    Args:
        function: Treats each row independently, and returns arrays with one row per input row.
        shared: The arguments that every device needs, from `replicate`.
        rows: The rows to divide among the devices. Their number need not divide evenly.
        **static: The arguments that are fixed when `function` is compiled.
    """
    devices = jax.local_device_count()
    filled = repeat_last_row(rows, round_up(len(rows), devices))
    sharded = jax.device_put(filled, NamedSharding(_mesh(devices), _SHARDED))
    results = call(_map_rows, shared, sharded, function=function, devices=devices, **static)
    return jax.tree.map(lambda result: np.asarray(result)[: len(rows)], results)


def _on_device(leaf: Any) -> Any:
    # Python numbers, and arrays that are on a device already, need no transfer.
    return jax.device_put(leaf) if isinstance(leaf, np.ndarray) else leaf


def _map_jobs(*batch: Any, function: Callable[..., Any], layout: Layout) -> Any:
    def on_one_device(*inputs: Any) -> Any:
        if layout.per_device > 1:
            return jax.vmap(function)(*inputs)
        # Without a batch axis, XLA picks its faster kernels for plain matrices.
        results = function(*jax.tree.map(lambda leaf: leaf[0], inputs))
        return jax.tree.map(lambda leaf: jax.numpy.expand_dims(leaf, 0), results)

    return _shard_map(on_one_device, layout.devices, _SHARDED)(*batch)


def _map_rows(
    shared: tuple, rows: jax.Array, function: Callable[..., Any], devices: int, **static: Hashable
) -> Any:
    specs = (*[_WHOLE] * len(shared), _SHARDED)
    return _shard_map(functools.partial(function, **static), devices, specs)(*shared, rows)


def _shard_map(function: Callable[..., Any], devices: int, specs: Any) -> Callable[..., Any]:
    # With check_vma on, the gradient of a value that starts equal on all devices, such as zero
    # weights, is summed over them, which would silently mix the jobs.
    return jax.shard_map(
        function, mesh=_mesh(devices), in_specs=specs, out_specs=_SHARDED, check_vma=False
    )


def _mesh(devices: int) -> Mesh:
    return Mesh(np.array(jax.local_devices()[:devices]), ("shards",))
