"""Timing a whole process. Run as a script, this file starts that process, so it imports little."""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Mapping
from typing import NamedTuple


class Usage(NamedTuple):
    """A process's wall time, its CPU time on all cores, and its peak resident memory."""

    seconds: float
    cpu_seconds: float
    gigabytes: float


def run_module(
    module: str, *arguments: object, environment: Mapping[str, str] | None = None
) -> Usage:
    """Runs `python -m module` in a new process, with no compile cache, so that start-up counts."""
    return run_python("-m", module, *arguments, environment=environment)


def run_python(*arguments: object, environment: Mapping[str, str | None] | None = None) -> Usage:
    """Likewise for any arguments of `python`. A variable that is None is unset."""
    command = [sys.executable, *map(str, arguments)]
    variables = {**os.environ, "JAX_ENABLE_COMPILATION_CACHE": "false", **(environment or {})}
    # On Linux a child's peak starts at its parent's, so a small process stands between them.
    done = subprocess.run(
        [sys.executable, __file__, *command],
        stdout=subprocess.PIPE,
        env={name: value for name, value in variables.items() if value is not None},
        check=False,
    )
    if done.returncode:
        raise ChildProcessError(f"{' '.join(command)} failed")
    return Usage(*map(float, done.stdout.split()))


def _report_usage(command: list[str]) -> int:
    start = time.perf_counter()
    status = subprocess.call(command, stdout=subprocess.DEVNULL)
    seconds, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    print(seconds, used.ru_utime + used.ru_stime, used.ru_maxrss * bytes_per_unit / 1e9)
    return status


if __name__ == "__main__":
    sys.exit(_report_usage(sys.argv[1:]))
