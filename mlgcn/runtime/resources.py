"""How many fits run at once, given the devices and their memory."""

import dataclasses
import math

import jax

from mlgcn.runtime.memory import host_bytes
from mlgcn.runtime.sharding import Layout

_USABLE_MEMORY = 0.6
# What a fit holds beyond its method's estimate: three of the blocks of `numerics.blocks`.
SCRATCH_BYTES = 3 * 2**26


@dataclasses.dataclass(frozen=True, kw_only=True)
class Resources:
    """Choices that change how fast the engine runs, and never what it computes.

    Attributes:
        fits_per_device: The fits that a device runs at once. By default a CPU core runs one,
            because `vmap` only slows compiling there. An accelerator runs as many as fit in memory.
        least_rows_to_shard: From this many rows on, a search or a prediction is sharded by rows.
            Below it, compiling for several devices costs more than they save.
    """

    fits_per_device: int | None = None
    least_rows_to_shard: int = 20_000

    def layout(self, fits: int, fit_bytes: int) -> Layout:
        """Returns the layout of the batches that run this many fits of this size."""

        def fits_within(memory: int) -> int:
            return max(int(_USABLE_MEMORY * memory) // (fit_bytes + SCRATCH_BYTES), 1)

        devices, on_host = min(jax.local_device_count(), fits), fits_within(host_bytes())
        if jax.local_devices()[0].platform == "cpu":
            devices, most = min(devices, on_host), 1
        else:
            most = min(fits_within(accelerator_bytes() or 0), max(on_host // devices, 1))
        # Batches of equal size minimise the padding in the last one.
        batches = math.ceil(fits / (devices * (self.fits_per_device or most)))
        return Layout(devices, math.ceil(fits / (devices * batches)))


DEFAULT_RESOURCES = Resources()


def accelerator_bytes() -> int | None:
    """Returns the first device's memory, or None for a CPU or with JAX's `platform` allocator."""
    return (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit")
