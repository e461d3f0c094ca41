"""The time and peak memory of a whole process.

On Linux, a child's peak memory starts at its parent's. So this file also runs as a small script
between the two, and imports only the standard library.
"""

import os
import resource
import subprocess
import sys
import time
from typing import NamedTuple


class Usage(NamedTuple):
    """A process's wall time, its time on all cores, and its peak resident memory."""

    seconds: float
    cpu_seconds: float
    gigabytes: float


def run_module(module: str, *arguments: object, platform: str | None = None) -> Usage:
    """Runs `python -m module` with no compile cache, and with JAX on this `platform` if given."""
    command = [sys.executable, "-m", module, *map(str, arguments)]
    variables = os.environ | {"JAX_ENABLE_COMPILATION_CACHE": "false"}
    if platform:
        variables["JAX_PLATFORMS"] = platform
    done = subprocess.run(
        [sys.executable, __file__, *command], stdout=subprocess.PIPE, env=variables, check=False
    )
    if done.returncode:
        raise ChildProcessError(f"{' '.join(command)} failed")
    return Usage(*map(float, done.stdout.split()))


def peak_gigabytes(who: int = resource.RUSAGE_SELF) -> float:
    """Returns the peak resident memory of this process, or of its children."""
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(who).ru_maxrss * bytes_per_unit / 1e9


if __name__ == "__main__":
    start = time.perf_counter()
    status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(
        time.perf_counter() - start,
        used.ru_utime + used.ru_stime,
        peak_gigabytes(resource.RUSAGE_CHILDREN),
    )
    sys.exit(status)
