"""The `slurm` command: submits a sweep as a job array, and a job that reports on it."""

import argparse
import dataclasses
import os
import shlex
import sys
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

from mlgcn.data.catalogue import BENCHMARKS
from mlgcn.errors import InputError, Notice
from mlgcn.runtime.console import one_line
from mlgcn.settings import Rule

from ..config import RunConfig
from ..fits import PairFits
from ..options import parse_flags, read_config
from ..results.manifests import Manifests
from ..results.migrations import as_it_was_run
from ..results.store import Store
from ..sweep import Sweep, load_sweep
from . import sbatch

HELP = """\
Submitting to Slurm: a job array that computes, and then a job that reports.

  ./launch.sh slurm [FLAGS] [-- SBATCH OPTIONS]        (installed: mlgcn-experiment slurm)
  ./launch.sh slurm --dataset=scene --methods=paper --shards=8 -- --time=30 --mem=8G

  --shards          The tasks of the array, if the sweep has that many parts. Default: 8.
  --max_running     The most tasks that run at once.
  --report_sbatch   sbatch's options for the report job, as one quoted string. By default, the
                    array's without its GPUs.
  --dry_run         Print the scripts and their sbatch commands; write and submit nothing.

The other flags are those of an experiment."""
# What finds the code and the data is written into the script, to outlast --export=NONE.
_KEPT_VARIABLES = ("PYTHONPATH", "MLGCN_DATA", "XDG_CACHE_HOME")
# `experiments` in a checkout, and `mlgcn.experiments` once installed.
_RUNNER = __name__.removesuffix(".cluster.slurm")
_OWN_SHARDING = ("shard", "compute", "distributed", "coordinator", "process")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Submission:
    """How a sweep is submitted: the flags of `HELP`, and sbatch's options for the two jobs."""

    shards: int
    max_running: int | None
    dry_run: bool
    array_options: Sequence[str]
    report_options: Sequence[str]


def main(arguments: Sequence[str]) -> int:
    """Runs the `slurm` command."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    if {"-h", "--help"} & set(arguments[:end]):
        print(HELP)
        return 0
    submission, experiment = _read_submission(arguments[:end], arguments[end + 1 :])
    values = parse_flags(experiment, "sbatch's options go after --, see slurm --help")
    for name in _OWN_SHARDING:
        if values[name].value != values[name].default:
            flag = "nocompute" if name == "compute" else name
            raise InputError(f"--{flag} does not go with slurm, which splits a sweep by --shards=N")
    submit(read_config(values, experiment), submission)
    return 0


def submit(config: RunConfig, submission: Submission) -> None:
    """Checks everything that can be checked here, and then submits or prints both jobs."""
    if not submission.dry_run:
        sbatch.require_sbatch()
    folder, report_options = config.out.absolute(), list(submission.report_options)
    sweep, store = _checked_sweep(config, download=not submission.dry_run), Store(folder)
    manifests = Manifests(as_it_was_run(sweep, store), store)
    shards = min(submission.shards, len(config.datasets) * len(config.methods) * config.repeats)
    # Stale results are discarded here. A job that starts after a later edit must not do so again.
    kept = [flag for flag in config.arguments if flag.partition("=")[0] != "--force"]
    kept = [flag for flag in kept if not flag.startswith("--out=")]
    experiment, logs = [*kept, f"--out={folder}"], folder / "logs"
    array = _array_job(experiment, shards, submission.max_running, logs, submission.array_options)
    if submission.dry_run:
        manifests.check()
        report = _report_job(experiment, "ARRAY_ID", logs, report_options)
        print(array.as_text(), report.as_text(), sep="\n\n")
        return

    manifests.write()
    logs.mkdir(exist_ok=True)  # Slurm does not make the folder of a log.
    array_id, cluster = sbatch.submit(array)
    print(one_line(f"Submitted array {array_id}, shards 0-{shards - 1}; logs: {logs}"), flush=True)
    if cluster:
        report_options.append(f"--clusters={cluster}")
    _submit_report(_report_job(experiment, array_id, logs, report_options), folder)


def _read_submission(
    arguments: Sequence[str], sbatch_options: Sequence[str]
) -> tuple[Submission, list[str]]:
    """Takes this command's own flags, and also returns the rest."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--shards", default="8")
    parser.add_argument("--max_running", default="none")
    parser.add_argument("--report_sbatch")
    parser.add_argument("--dry_run", "--dry-run", action="store_true")
    try:
        own, others = parser.parse_known_args(arguments)
    except argparse.ArgumentError as error:
        raise InputError(str(error)) from error
    for_report = None if own.report_sbatch is None else _words(own.report_sbatch)
    array_options, report_options = sbatch.divide_options(sbatch_options, for_report)
    submission = Submission(
        shards=Rule(int, at_least=1).parse("shards", own.shards),
        max_running=Rule(int, at_least=1, optional=True).parse("max_running", own.max_running),
        dry_run=own.dry_run,
        array_options=array_options,
        report_options=report_options,
    )
    return submission, others


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise InputError(f"--report_sbatch: {error}") from error


def _checked_sweep(config: RunConfig, download: bool) -> Sweep:
    """Loads the data, which leaves downloads in the cache for nodes that are offline."""
    if not download:  # A benchmark's name is known to be good.
        local = [name for name in config.datasets if name == "yeast" or name not in BENCHMARKS]
        config = dataclasses.replace(config, datasets=tuple(local))
    sweep = load_sweep(config)
    with warnings.catch_warnings():
        if config.accelerator not in (None, "cpu"):  # What is slow here need not be on the nodes.
            warnings.simplefilter("ignore", Notice)
        for pair in sweep.pairs:
            try:
                # Memory is left to the nodes, which may have more than this one.
                PairFits(sweep, pair).check(sweep.cells, memory=False)
            except InputError as error:
                raise InputError(f"{pair}: {error}") from error
    return sweep


def _array_job(
    experiment: Sequence[str], shards: int, limit: int | None, logs: Path, options: Sequence[str]
) -> sbatch.BatchJob:
    indices = f"0-{shards - 1}" + (f"%{limit}" if limit else "")
    command = f'{_command([*experiment, "--noreport"])} --shard="$SLURM_ARRAY_TASK_ID/{shards}"'
    return sbatch.BatchJob(
        [*_base_options("shard", "%A_%a", logs), f"--array={indices}", *options],
        _script(command, _variables()),
        ["SBATCH_WAIT"],
    )


def _report_job(
    experiment: Sequence[str], array_id: str, logs: Path, options: Sequence[str]
) -> sbatch.BatchJob:
    command = _command([*experiment, "--nocompute", "--accelerator=cpu"])
    return sbatch.BatchJob(
        # `afterany`, so that the report also comes, and names the gaps, when a shard has failed.
        [*_base_options("report", "%j", logs), f"--dependency=afterany:{array_id}", *options],
        _script(command, _variables() | {"JAX_PLATFORMS": "cpu"}),
        sbatch.ARRAY_ONLY_VARIABLES,
    )


def _submit_report(job: sbatch.BatchJob, folder: Path) -> None:
    try:
        report_id, _ = sbatch.submit(job)
    except sbatch.JobFailedError as error:
        raise InputError(f"the report {error}; see {folder / 'logs'}") from error
    except InputError as error:
        raise InputError(
            f"the array is submitted, but its report job is not: {error}. Report with --nocompute "
            "once it ends; next time, give --report_sbatch"
        ) from error
    print(one_line(f"Submitted report job {report_id}; results: {folder}"))


def _base_options(name: str, log_suffix: str, logs: Path) -> list[str]:
    return [
        "--parsable",
        "--ignore-pbs",  # Or a line of a quoted argument could pass for a directive.
        f"--job-name=mlgcn-{name}",
        "--requeue",
        "--open-mode=append",
        sbatch.log_option(logs, name, log_suffix),
    ]


def _command(arguments: Sequence[str]) -> str:
    # -P keeps a folder named `experiments` in the working directory from shadowing ours.
    return shlex.join([sys.executable, "-P", "-m", f"{_RUNNER}.main", *arguments])


def _variables() -> dict[str, str]:
    variables = {name: os.environ[name] for name in _KEPT_VARIABLES if os.environ.get(name)}
    if _RUNNER == "experiments":  # A checkout, which Python may not find by itself.
        paths = [str(Path(__file__).parents[2]), *variables.get("PYTHONPATH", "").split(os.pathsep)]
        variables["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(filter(None, paths)))
    return variables


def _script(command: str, variables: Mapping[str, str]) -> str:
    lines = [
        "#!/usr/bin/env bash",
        "set -eu",
        f"cd {shlex.quote(str(Path.cwd()))}",
        *(f"export {name}={shlex.quote(value)}" for name, value in variables.items()),
        f"exec {command}",
    ]
    return "\n".join(lines) + "\n"
