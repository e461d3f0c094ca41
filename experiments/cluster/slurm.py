"""The `slurm` command: submits a sweep as a job array, and a job that reports on it."""

import dataclasses
import os
import re
import shlex
import sys
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

from absl.flags import DEFINE_alias, DEFINE_boolean, DEFINE_string, FlagValues

from mlgcn.data.catalogue import BENCHMARKS, GRAPHS
from mlgcn.errors import InputError, Notice
from mlgcn.runtime.console import one_line
from mlgcn.settings import Rule

from .. import flags
from ..config import RunConfig
from ..embedding import names_an_encoder, without_encoders
from ..fits import PairFits
from ..options import read_config
from ..results.manifests import Manifests
from ..results.migrations import match_stored_results
from ..results.store import Store
from ..sweep import Sweep, load_sweep
from . import sbatch

_USAGE = """\
The slurm command submits a job array that computes a sweep, and a job that
reports on it. It takes the flags of an experiment, and those below.

  ./launch.sh slurm [FLAGS] [-- SBATCH OPTIONS]  (installed: mlgcn-experiment slurm)
  ./launch.sh slurm --dataset=scene --methods=paper --shards=8 -- --time=30"""
_HEADING = "Slurm"
# These are written into the job's script, so that it finds the code and data under --export=NONE.
_KEPT_VARIABLES = re.compile(
    r"PYTHONPATH|MLGCN_DATA|XDG_CACHE_HOME|HF_\w+|SENTENCE_TRANSFORMERS_HOME|TRANSFORMERS_OFFLINE",
    re.ASCII,
)
# A script is printed, and Slurm stores it, so it must hold no access token.
_SECRET_VARIABLES = re.compile(r".*(TOKEN|SECRET|KEY|PASSWORD)")
# `experiments` in a checkout, and `mlgcn.experiments` once installed.
_RUNNER = __name__.removesuffix(".cluster.slurm")
_SHARDING_FLAGS = ("shard", "compute", "distributed", "coordinator", "process")


def main(arguments: Sequence[str]) -> int:
    """Runs the `slurm` command."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    if flags.HELP_FLAGS.intersection(arguments[:end]):
        print(help_text())
        return 0
    values = _slurm_flags()
    flags.parse(values, arguments[:end], "sbatch's options go after --, see slurm --help")
    for name in _SHARDING_FLAGS:
        if values[name].value != values[name].default:
            flag = "nocompute" if name == "compute" else name
            raise InputError(f"--{flag} does not go with slurm, which splits a sweep by --shards=N")
    _submit(read_config(values, arguments[:end]), values, arguments[end + 1 :])
    return 0


def help_text() -> str:
    """Returns the text of `slurm --help`."""
    return f"{_USAGE}\n{_slurm_flags().module_help(_HEADING)}"


def _slurm_flags() -> FlagValues:
    values = flags.experiment_flags()
    section = flags.help_section(values, _HEADING)
    shards = "The number of tasks in the array, or fewer if the sweep is smaller."
    running = "The most tasks that run at once."
    report = "The report job's sbatch options, quoted. By default, the array's without its GPUs."
    dry_run = "Print the scripts and their sbatch commands; write and submit nothing."
    flags.define_typed("shards", 8, shards, Rule(int, at_least=1), **section)
    flags.define_typed(
        "max_running", None, running, Rule(int, at_least=1, optional=True), **section
    )
    DEFINE_string("report_sbatch", None, report, **section)
    DEFINE_boolean("dry_run", False, dry_run, **section)
    DEFINE_alias("dry-run", "dry_run", **section)
    return values


def _submit(config: RunConfig, values: FlagValues, sbatch_options: Sequence[str]) -> None:
    """Checks all that the login node can check, and then submits or prints both jobs."""
    array_options, report_options = sbatch.divide_options(sbatch_options, _report_sbatch(values))
    if not values.dry_run:
        sbatch.require_sbatch()
    folder = config.out.absolute()
    manifests = _checked_manifests(config, Store(folder), download=not values.dry_run)
    shards = min(values.shards, len(config.datasets) * len(config.methods) * config.repeats)
    experiment, logs = [*_job_flags(values), f"--out={folder}"], folder / "logs"
    array = _array_job(experiment, shards, values.max_running, logs, array_options)
    if values.dry_run:
        report = _report_job(experiment, "ARRAY_ID", logs, report_options)
        print(array.as_text(), report.as_text(), sep="\n\n")
        return

    manifests.write()
    logs.mkdir(exist_ok=True)  # Slurm does not create the folder of a log.
    array_id, cluster = sbatch.submit(array)
    print(one_line(f"Submitted array {array_id}, shards 0-{shards - 1}; logs: {logs}"), flush=True)
    if cluster:
        report_options = [*report_options, f"--clusters={cluster}"]
    _submit_report(_report_job(experiment, array_id, logs, report_options), folder)


def _job_flags(values: FlagValues) -> list[str]:
    """Returns the experiment's flags written out, so that no job depends on a `--flagfile`."""
    # --force acts at submission only. A job that starts after a later edit must discard nothing.
    omitted = {"force", "out", *(flag.name for flag in values.get_flags_for_module(_HEADING))}
    given = (values[name] for name in values if values[name].present and name not in omitted)
    return [flag.serialize() for flag in given if flag.value is not None]


def _report_sbatch(values: FlagValues) -> list[str] | None:
    try:
        return None if values.report_sbatch is None else shlex.split(values.report_sbatch)
    except ValueError as error:
        raise InputError(f"--report_sbatch: {error}") from error


def _checked_manifests(config: RunConfig, store: Store, download: bool) -> Manifests:
    """Checks the data, the folder and each method. Downloads are cached for offline nodes."""
    skips_encoder = not download and names_an_encoder(config.file_options)
    if skips_encoder:
        config = dataclasses.replace(config, file_options=without_encoders(config.file_options))
    if not download:  # Of the benchmarks, only yeast is bundled.
        local = [
            name
            for name in config.datasets
            if name == "yeast" or name not in {*BENCHMARKS, *GRAPHS}
        ]
        config = dataclasses.replace(config, datasets=tuple(local))
    sweep = checked = match_stored_results(load_sweep(config), store)
    if skips_encoder:  # A file's hash depends on its encoder, so it cannot be compared.
        others = {name: data for name, data in sweep.datasets.items() if name not in sweep.files}
        checked = dataclasses.replace(sweep, datasets=others, files=())
    manifests = Manifests(checked, store)
    manifests.check()
    _check_methods(sweep)
    return manifests


def _check_methods(sweep: Sweep) -> None:
    with warnings.catch_warnings():
        # Notices of slow CPU fits would not apply.
        if sweep.config.accelerator not in (None, "cpu"):
            warnings.simplefilter("ignore", Notice)
        for pair in sweep.pairs:
            try:
                # Each task checks its own memory, as it may have more than the login node.
                PairFits(sweep, pair).check(sweep.cells, memory=False)
            except InputError as error:
                raise InputError(f"{pair}: {error}") from error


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
        # With `afterany`, the report job also runs after a failed shard, and names what is missing.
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
        "--ignore-pbs",  # Otherwise a line inside a quoted argument could be read as a directive.
        f"--job-name=mlgcn-{name}",
        "--requeue",
        "--open-mode=append",
        sbatch.log_option(logs, name, log_suffix),
    ]


def _command(arguments: Sequence[str]) -> str:
    # -P keeps a folder named `experiments` in the working directory from shadowing ours.
    return " ".join(map(sbatch.quoted, [sys.executable, "-P", "-m", f"{_RUNNER}.main", *arguments]))


def _variables() -> dict[str, str]:
    variables = {
        name: value
        for name, value in sorted(os.environ.items())
        if value and _KEPT_VARIABLES.fullmatch(name) and not _SECRET_VARIABLES.fullmatch(name)
    }
    if _RUNNER == "experiments":  # A checkout, which Python may not find by itself.
        paths = [str(Path(__file__).parents[2]), *variables.get("PYTHONPATH", "").split(os.pathsep)]
        variables["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(filter(None, paths)))
    return variables


def _script(command: str, variables: Mapping[str, str]) -> str:
    lines = [
        "#!/usr/bin/env bash",
        "set -eu",
        f"cd {sbatch.quoted(str(Path.cwd()))}",
        *(f"export {name}={sbatch.quoted(value)}" for name, value in variables.items()),
        f"exec {command}",
    ]
    return "\n".join(lines) + "\n"
