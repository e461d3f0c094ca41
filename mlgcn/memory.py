"""How much memory this machine has, and the refusal of work that needs more."""

from pathlib import Path

import psutil

from mlgcn.errors import InputError

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def host_bytes() -> int:
    """Returns the machine's memory, or its container's limit where that is lower."""
    total = psutil.virtual_memory().total
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else "max"
    return total if limit == "max" else min(total, int(limit))


def require_memory(needed_bytes: float, what: str, advice: str) -> None:
    """Raises `InputError` if `what` needs more memory than there is."""
    if needed_bytes > (available := host_bytes()):
        raise InputError(
            f"{what} needs {needed_bytes / 1e9:,.1f} GB of memory and this machine has "
            f"{available / 1e9:,.1f} GB; {advice}"
        )
