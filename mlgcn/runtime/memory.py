"""How much memory this process may use, and the refusal of work that needs more."""

import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from mlgcn.errors import InputError
from mlgcn.settings import Rule

_MEMBERSHIPS, _CONTROL_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# The file that holds the limit, by controller. Version 2 of Linux's cgroups names no controller.
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}
_OVERRIDE = "MLGCN_MEMORY_GB"
# The address space that JAX reserves as it starts, measured on two cores. More cores need more.
_LEAST_ADDRESS_BYTES = 2.2e9
# JAX on a CPU copies an array unless its address is a multiple of this.
_ALIGNMENT = 64


def host_bytes() -> int:
    """Returns the machine's memory, or a lower limit of a container, a Slurm job or `ulimit -v`.

    The variable `MLGCN_MEMORY_GB` overrides them all.
    """
    if stated := os.environ.get(_OVERRIDE):
        return int(1e9 * Rule(float, above=0).parse(_OVERRIDE, stated))
    return min([psutil.virtual_memory().total, *_group_limits(), *_address_limits()])


def used_bytes() -> int:
    """Returns the memory that this process holds now."""
    return psutil.Process().memory_info().rss


def require_memory(needed_bytes: float, what: str, advice: str) -> None:
    """Raises `InputError` if `what` needs more memory than there is."""
    require_room(needed_bytes, what, advice, "this machine", host_bytes())


def require_room(needed_bytes: float, what: str, advice: str, place: str, room: int) -> None:
    """Raises `InputError` if `what` needs more than the `room` bytes that `place` has."""
    if needed_bytes > room:
        raise InputError(
            f"{what} needs {needed_bytes / 1e9:,.1f} GB of memory and {place} has "
            f"{room / 1e9:,.1f} GB; {advice}"
        )


def require_address_space() -> None:
    """Raises `InputError` under a `ulimit -v` so low that JAX would abort as it starts."""
    if (limit := min(_address_limits(), default=math.inf)) < _LEAST_ADDRESS_BYTES:
        raise InputError(
            f"not enough memory: JAX reserves over {_LEAST_ADDRESS_BYTES / 1e9:g} GB of address "
            f"space, and ulimit -v allows {limit / 1e9:.1f} GB"
        )


def densify(
    values: Any, name: str, advice: str = "reduce its columns first, for example with TruncatedSVD"
) -> Any:
    """Makes a SciPy sparse matrix dense, if memory allows. Other values are returned unchanged."""
    if not hasattr(values, "toarray"):
        return values
    shape = " x ".join(f"{size:,}" for size in values.shape)
    require_memory(
        8 * math.prod(map(int, values.shape)), f"a dense copy of {name} ({shape})", advice
    )
    return values.toarray()


def shareable_floats(shape: tuple[int, ...]) -> np.ndarray:
    """Returns an empty float32 array that is aligned, so that JAX on a CPU need not copy it."""
    size = 4 * math.prod(shape)
    buffer = np.empty(size + _ALIGNMENT, np.uint8)
    start = -buffer.ctypes.data % _ALIGNMENT
    return buffer[start : start + size].view(np.float32).reshape(shape)


def _group_limits() -> Iterator[int]:
    """Yields the limit of this process's control group, and of each group that encloses it."""
    if not _MEMBERSHIPS.exists():
        return
    for line in _MEMBERSHIPS.read_text().splitlines():
        _, controller, name = line.split(":", 2)
        if controller not in _LIMIT_FILES:
            continue
        group = Path(name.lstrip("/"))
        for folder in (group, *group.parents):
            limit = _CONTROL_GROUPS / controller / folder / _LIMIT_FILES[controller]
            if limit.exists() and (text := limit.read_text().strip()).isdecimal():
                yield int(text)


def _address_limits() -> Iterator[int]:
    if sys.platform != "win32":
        import resource

        limit, _ = resource.getrlimit(resource.RLIMIT_AS)
        if limit != resource.RLIM_INFINITY:
            yield limit
