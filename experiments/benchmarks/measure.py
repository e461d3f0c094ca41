"""Timing a whole process."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping
from typing import NamedTuple


class Usage(NamedTuple):
    """A process's wall time and its peak resident memory."""

    seconds: float
    gigabytes: float


def run_module(
    module: str, *arguments: object, environment: Mapping[str, str] | None = None
) -> Usage:
    """Runs `python -m module` in a new process, so that start-up and compilation count."""
    command = [sys.executable, "-m", module, *map(str, arguments)]
    start = time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, env={**os.environ, **(environment or {})}
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise ChildProcessError(f"{' '.join(command)} failed")
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return Usage(time.perf_counter() - start, usage.ru_maxrss * bytes_per_unit / 1e9)
