"""Running many independent fits at once: `vmap` on each device, `shard_map` across them."""

import functools
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from mlgcn.methods.base import Method
from mlgcn.numerics.blocks import BLOCK_ELEMENTS
from mlgcn.runtime.memory import host_bytes

_USABLE_MEMORY = 0.6
_SCRATCH_BYTES = 3 * 4 * BLOCK_ELEMENTS
_FITS = PartitionSpec("fits")


class Layout(NamedTuple):
    """How one batch is spread: over this many `devices`, with `width` fits on each."""

    devices: int
    width: int

    @property
    def size(self) -> int:
        """The fits in one batch."""
        return self.devices * self.width


def choose_layout(fits: int, fit_bytes: int, width: int | None = None) -> Layout:
    """Sizes batches to the local devices and their memory.

    A CPU core gains nothing from a wide `vmap`, which only compiles more slowly. An accelerator
    takes as many fits as it has room for. `width` overrides both.
    """
    device = jax.local_devices()[0]
    devices = min(jax.local_device_count(), fits)

    def room(memory: int) -> int:
        return max(int(_USABLE_MEMORY * memory) // (fit_bytes + _SCRATCH_BYTES), 1)

    if device.platform == "cpu":
        devices, width = min(devices, room(host_bytes())), width or 1
    else:
        width = width or min(
            room(device.memory_stats()["bytes_limit"]), max(room(host_bytes()) // devices, 1)
        )
    # Spread the fits evenly over the batches, so that the last one needs the least padding.
    batches = -(-fits // (devices * width))
    return Layout(devices, -(-fits // (devices * batches)))


def stack(items: Sequence[Any], layout: Layout) -> Any:
    """Stacks equally shaped inputs onto the devices, repeating the last to fill the batch."""
    padded = [*items, *[items[-1]] * (layout.size - len(items))]
    stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *padded)
    return jax.device_put(stacked, NamedSharding(_mesh(layout), _FITS))


def unstack(stacked: Any, count: int) -> list[Any]:
    """Brings the first `count` results of a batch back to the host."""
    stacked = jax.device_get(stacked)
    return [jax.tree.map(lambda leaf, i=i: leaf[i], stacked) for i in range(count)]


def run_batch(
    function: Callable[..., Any], method: Method, layout: Layout, *stacked: Any
) -> tuple[Any, float]:
    """Returns function(method, *inputs) for a batch, and the seconds it took without compiling."""
    leaves, structure = jax.tree.flatten(stacked)
    sharding = NamedSharding(_mesh(layout), _FITS)
    shapes = tuple(
        jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=sharding) for leaf in leaves
    )
    program = _compile(function, method, layout, structure, shapes)
    start = time.perf_counter()
    results = jax.block_until_ready(program(*stacked))
    return results, time.perf_counter() - start


@functools.lru_cache(maxsize=16)
def _compile(
    function: Callable[..., Any],
    method: Method,
    layout: Layout,
    structure: Any,
    shapes: tuple[jax.ShapeDtypeStruct, ...],
) -> Any:
    one_fit = functools.partial(function, method)

    def on_one_device(*inputs: Any) -> Any:
        if layout.width > 1:
            return jax.vmap(one_fit)(*inputs)
        # Without a batch axis, XLA picks its faster kernels for plain matrices.
        return jax.tree.map(
            lambda leaf: leaf[None], one_fit(*jax.tree.map(lambda leaf: leaf[0], inputs))
        )

    # With check_vma on, the gradient of a value that starts equal on all devices, such as zero
    # weights, is summed over them, which would silently mix the repeats.
    spread = jax.shard_map(
        on_one_device, mesh=_mesh(layout), in_specs=_FITS, out_specs=_FITS, check_vma=False
    )
    return jax.jit(spread).lower(*jax.tree.unflatten(structure, shapes)).compile()


def _mesh(layout: Layout) -> Mesh:
    return Mesh(np.array(jax.local_devices()[: layout.devices]), ("fits",))
