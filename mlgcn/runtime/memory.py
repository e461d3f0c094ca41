"""How much memory this process may use, and the refusal of work that needs more."""

from collections.abc import Iterator
from pathlib import Path

import psutil

from mlgcn.errors import InputError

_MEMBERSHIPS, _CONTROL_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# The file with the limit, by controller: none is named in version 2 of Linux's control groups.
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}


def host_bytes() -> int:
    """Returns the machine's memory, or the limit of a container or Slurm job if that is lower."""
    return min([psutil.virtual_memory().total, *_group_limits()])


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


def _group_limits() -> Iterator[int]:
    """Yields the limit of this process's control group, and of each group that encloses it."""
    for line in _MEMBERSHIPS.read_text().splitlines() if _MEMBERSHIPS.exists() else ():
        _, controller, name = line.split(":", 2)
        group = Path(name.lstrip("/"))
        for folder in (group, *group.parents) if controller in _LIMIT_FILES else ():
            limit = _CONTROL_GROUPS / controller / folder / _LIMIT_FILES[controller]
            if limit.exists() and (text := limit.read_text().strip()).isdecimal():
                yield int(text)
