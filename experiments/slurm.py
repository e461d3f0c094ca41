"""The `slurm` command: submits a sweep as a job array, and a job that reports on it."""

import argparse
import os
import shlex
import sys
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

from absl import flags

from mlgcn.data.catalogue import BENCHMARKS
from mlgcn.errors import InputError, Notice
from mlgcn.runtime.console import one_line
from mlgcn.settings import Rule

from . import sbatch
from .devices import read_width
from .options import parse_flags, read_sweep, result_folder
from .runner import check_folder, claim_folder
from .store import Store
from .sweep import Sweep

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


def submit_sweep(arguments: Sequence[str]) -> int:
    """Checks everything that can be checked here, and then submits or prints both jobs."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    if {"-h", "--help"} & set(arguments[:end]):
        print(HELP)
        return 0
    own, experiment = _own_flags(arguments[:end])
    values = _experiment_flags(experiment)
    array_options, report_options = sbatch.divide_options(arguments[end + 1 :], own.report_sbatch)
    if not own.dry_run:
        sbatch.require_sbatch()

    folder, datasets = result_folder(values).absolute(), len(set(values.dataset) - {""})
    sweep = _checked_sweep(values, download=not own.dry_run)
    shards = min(own.shards, datasets * len(sweep.methods) * sweep.repeats)
    experiment = [flag for flag in experiment if not flag.startswith("--out=")]
    experiment, logs = [*experiment, f"--out={folder}"], folder / "logs"
    array = _array_job(experiment, shards, own.max_running, logs, array_options)
    if own.dry_run:
        check_folder(sweep, Store(folder))
        report = _report_job(experiment, "ARRAY_ID", logs, report_options)
        print(array.as_text(), report.as_text(), sep="\n\n")
        return 0

    claim_folder(sweep, Store(folder))
    logs.mkdir(exist_ok=True)  # Slurm does not make the folder of a log.
    array_id, cluster = sbatch.submit(array)
    print(one_line(f"Submitted array {array_id}, shards 0-{shards - 1}; logs: {logs}"), flush=True)
    if cluster:
        report_options.append(f"--clusters={cluster}")
    return _submit_report(_report_job(experiment, array_id, logs, report_options), folder)


def _own_flags(arguments: Sequence[str]) -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--shards", default="8")
    parser.add_argument("--max_running", default="none")
    parser.add_argument("--report_sbatch")
    parser.add_argument("--dry_run", "--dry-run", action="store_true")
    try:
        own, others = parser.parse_known_args(arguments)
    except argparse.ArgumentError as error:
        raise InputError(str(error)) from error
    own.shards = Rule(int, at_least=1).parse("shards", own.shards)
    own.max_running = Rule(int, at_least=1, optional=True).parse("max_running", own.max_running)
    if own.report_sbatch is not None:
        own.report_sbatch = _words(own.report_sbatch)
    return own, others


def _experiment_flags(arguments: Sequence[str]) -> flags.FlagValues:
    try:
        values = parse_flags(arguments)
    except InputError as error:
        # The list of valid flags would bury the likelier cause.
        cause = str(error).partition("; valid")[0]
        raise InputError(f"{cause}; sbatch's options go after --, see slurm --help") from error
    for name in ("shard", "compute", "distributed", "coordinator", "process"):
        if values[name].value != values[name].default:
            flag = "nocompute" if name == "compute" else name
            raise InputError(f"--{flag} does not go with slurm, which splits a sweep by --shards=N")
    read_width(values.batch_size)
    return values


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise InputError(f"--report_sbatch: {error}") from error


def _checked_sweep(values: flags.FlagValues, download: bool) -> Sweep:
    """Loads the data, which leaves downloads in the cache for nodes that are offline."""
    asked = set(values.dataset)
    if not download and any(asked):
        # A benchmark's name is known to be good. The bundled set stands in if nothing is left.
        files = [source for source in values.dataset if source and source not in BENCHMARKS]
        values["dataset"].value = files or ["yeast"]
    sweep = read_sweep(values)
    with warnings.catch_warnings():
        if values.accelerator in ("cuda", "tpu"):  # What is slow here need not be on the nodes.
            warnings.simplefilter("ignore", Notice)
        for dataset, label in sweep.pairs:
            if dataset != "yeast" or "yeast" in asked:
                _check_settings(sweep, dataset, label)
    return sweep


def _check_settings(sweep: Sweep, dataset: str, label: str) -> None:
    """Memory is left to the nodes, which may have more than this one."""
    job = sweep.job(dataset, label)
    try:
        for size, _ in job.fits_by_shape(sweep.cells):
            job.method.check(*size)
    except InputError as error:
        raise InputError(f"{label} on {dataset}: {error}") from error


def _array_job(
    experiment: Sequence[str], shards: int, limit: int | None, logs: Path, options: Sequence[str]
) -> sbatch.Job:
    indices = f"0-{shards - 1}" + (f"%{limit}" if limit else "")
    command = f'{_command([*experiment, "--noreport"])} --shard="$SLURM_ARRAY_TASK_ID/{shards}"'
    return sbatch.Job(
        [*_base_options("shard", "%A_%a", logs), f"--array={indices}", *options],
        _script(command, _variables()),
        ["SBATCH_WAIT"],
    )


def _report_job(
    experiment: Sequence[str], array_id: str, logs: Path, options: Sequence[str]
) -> sbatch.Job:
    command = _command([*experiment, "--nocompute", "--accelerator=cpu"])
    return sbatch.Job(
        # `afterany`, so that the report also comes, and names the gaps, when a shard has failed.
        [*_base_options("report", "%j", logs), f"--dependency=afterany:{array_id}", *options],
        _script(command, _variables() | {"JAX_PLATFORMS": "cpu"}),
        sbatch.ARRAY_ONLY_VARIABLES,
    )


def _submit_report(job: sbatch.Job, folder: Path) -> int:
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
    return 0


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
    return shlex.join([sys.executable, "-P", "-m", f"{__package__}.main", *arguments])


def _variables() -> dict[str, str]:
    variables = {name: os.environ[name] for name in _KEPT_VARIABLES if os.environ.get(name)}
    if __package__ == "experiments":  # A checkout, which Python may not find by itself.
        paths = [str(Path(__file__).parents[1]), *variables.get("PYTHONPATH", "").split(os.pathsep)]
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
