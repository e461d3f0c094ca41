"""Calling Slurm's `sbatch`: sorting its options, naming its logs and reading its output."""

import argparse
import itertools
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mlgcn.errors import InputError
from mlgcn.runtime.console import say

_GPU_OPTIONS = (
    "--cpus-per-gpu",
    "--gpu-bind",
    "--gpu-freq",
    "--gpus",
    "--gpus-per-node",
    "--gpus-per-socket",
    "--gpus-per-task",
    "--gres",
    "--gres-flags",
    "--mem-per-gpu",
    "--ntasks-per-gpu",
    "--tres-bind",
    "--tres-per-task",
)
# sbatch also reads its options from the environment.
ARRAY_ONLY_VARIABLES = (
    "SBATCH_ARRAY_INX",
    *(f"SBATCH_{name[2:].upper().replace('-', '_')}" for name in _GPU_OPTIONS),
)


class JobFailedError(InputError):
    """A job that was submitted with `--wait` has failed."""


class BatchJob(NamedTuple):
    """A batch script, sbatch's options for it, and the environment variables to hide from it."""

    options: Sequence[str]
    script: str
    unset: Sequence[str] = ()

    def as_text(self) -> str:
        """Returns the submission as a shell command."""
        command = " ".join(map(quoted, ["sbatch", *self.options]))
        return f"{command} <<'END_OF_JOB'\n{self.script}END_OF_JOB"


def quoted(text: str) -> str:
    """Quotes a word for bash. A control character is written as an escape, and so stays text."""
    if text.isprintable():
        return shlex.quote(text)
    return "".join(
        shlex.quote("".join(run)) if is_printable else _escapes("".join(run))
        for is_printable, run in itertools.groupby(text, str.isprintable)
    )


def _escapes(text: str) -> str:
    return "$'" + "".join(f"\\x{byte:02x}" for byte in os.fsencode(text)) + "'"


def divide_options(
    options: Sequence[str], for_report: Sequence[str] | None
) -> tuple[list[str], list[str]]:
    """Returns the user's options for the array, and for the report job.

    Unless `for_report` is given, the report job gets the array's options, except those for GPUs,
    dependencies and holding.
    """
    if _take(options, valued=["-a", "--array"])[0]:
        raise InputError("sbatch's --array is set for you; use --shards and --max_running")
    if _take(options, ["--wrap"], ["--test-only", "-Q", "--quiet"])[0]:
        raise InputError("sbatch's --wrap, --test-only and --quiet cannot be used; see --dry_run")
    # Waiting for the array would hold back the submission of the report job.
    wait, array = _take(options, switches=["-W", "--wait"])
    _, report = _take(array, [*_GPU_OPTIONS, "-G", "-d", "--dependency"], ["-H", "--hold"])
    if for_report is not None:
        report = list(for_report)
    return array, [*report, "--wait"] if wait else report


def log_option(folder: Path, name: str, suffix: str) -> str:
    """Returns `--output` for a log in `folder`. Only `suffix` is read as a pattern, as in `%j`."""
    path = str(folder / name)
    if "\\" in path:
        # A backslash switches all patterns off, so the jobs have to share one log.
        return "--output=" + path.replace("\\", "\\\\") + ".log"
    return f"--output={path.replace('%', '%%')}-{suffix}.log"


def require_sbatch() -> None:
    """Raises `InputError` unless sbatch can be found."""
    if not shutil.which("sbatch"):
        raise InputError("sbatch is not on the PATH; submit from a login node, or use --dry_run")


def submit(job: BatchJob) -> tuple[str, str]:
    """Submits a job that has `--parsable`. Returns its ID, and its cluster if sbatch names one."""
    done = subprocess.run(
        ["sbatch", *job.options],
        input=os.fsencode(job.script),
        capture_output=True,
        env={name: value for name, value in os.environ.items() if name not in job.unset},
        check=False,
    )
    out, err = (stream.decode(errors="replace").strip() for stream in (done.stdout, done.stderr))
    # A site's wrapper may print more than the ID. With --wait, the status is the job's own.
    answer = re.search(r"^(\d+)(?:;(\S+))?$", out, re.MULTILINE)
    if not answer:
        raise InputError(f"sbatch gave no job ID (status {done.returncode}): {err or out}")
    if done.returncode:
        raise JobFailedError(f"job {answer[1]} ended with status {done.returncode}")
    for line in err.splitlines():
        say(line)
    return answer[1], answer[2] or ""


def _take(
    options: Sequence[str], valued: Sequence[str] = (), switches: Sequence[str] = ()
) -> tuple[bool, list[str]]:
    """Returns whether any of the `valued` options or `switches` is given, and the other options."""
    # sbatch has GNU-style options, such as -G1, which absl cannot parse.
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for name in valued:
        parser.add_argument(name, dest="found")
    for name in switches:
        parser.add_argument(name, dest="found", action="store_const", const="")
    try:
        taken, others = parser.parse_known_args(options)
    except argparse.ArgumentError as error:
        raise InputError(f"sbatch's {error}") from error
    return taken.found is not None, others
