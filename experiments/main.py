"""The experiment runner's entry point. See `--help`."""

import sys
from collections.abc import Sequence
from pathlib import Path

from absl import flags

from mlgcn import __version__
from mlgcn.errors import InputError, notify
from mlgcn.runtime.console import run_command, say

from . import slurm
from .devices import (
    describe_devices,
    join_hosts,
    read_width,
    require_accelerator,
    use_one_device_per_core,
)
from .options import help_text, parse_flags, read_sweep, result_folder
from .runner import Failure, claim_folder, run_sweep
from .store import Store
from .summary import (
    count_missing,
    describe_makers,
    finished_rows,
    gaps,
    print_summary,
    run_record,
    stored_failures,
    write_comparison,
)
from .sweep import Shard, Sweep


def main(arguments: Sequence[str]) -> int:
    """Runs the command, and returns its exit status."""
    return run_command(lambda: _main(arguments))


def _main(arguments: Sequence[str]) -> int:
    if arguments and arguments[0] == "slurm":
        return slurm.submit_sweep(arguments[1:])
    if {"-h", "--help", "--helpfull", "--helpshort"} & set(arguments):
        print(help_text(), slurm.HELP, sep="\n\n")
        return 0
    values = parse_flags(arguments)
    width = read_width(values.batch_size)
    shard = _shard(values)
    if values.accelerator:
        require_accelerator(values.accelerator)
    sweep, store = read_sweep(values), Store(result_folder(values))

    claim_folder(sweep, store)
    try:
        failures = (
            _compute(sweep, store, shard, width, arguments)
            if values.compute
            else _name_gaps(sweep, store)
        )
    except KeyboardInterrupt:
        say(f"interrupted; finished work is in {store.folder}, and the same command carries on")
        return 130
    finally:
        with store.turn():
            store.tidy()
            store.write_csv()
    _sum_up(sweep, store, shard, failures, values.report)
    return 1 if failures else 0


def _compute(
    sweep: Sweep, store: Store, shard: Shard, width: int | None, arguments: Sequence[str]
) -> list[Failure]:
    part = f"; shard {shard.number}/{shard.total}" * (shard.total > 1)
    print(f"Devices: {describe_devices()}{part}", flush=True)
    # Written first too, so that a run that is killed leaves its record.
    _record(sweep, store, arguments, [])
    failures = run_sweep(sweep, store, shard, width)
    _record(sweep, store, arguments, failures)
    return failures


def _record(
    sweep: Sweep, store: Store, arguments: Sequence[str], failures: Sequence[Failure]
) -> None:
    with store.turn():
        for failure in failures:
            store.put_failure(*failure)
        for pair in sweep.pairs:
            if store.failure(*pair) and not count_missing(sweep, store, pair):
                store.forget_failure(*pair)
        store.write_record(run_record(sweep, arguments, stored_failures(sweep, store)))


def _sum_up(
    sweep: Sweep, store: Store, shard: Shard, failures: Sequence[Failure], report: bool
) -> None:
    # Of several shards, only one that finds the sweep complete has anything to sum up.
    if shard.total > 1 and gaps(sweep, store):
        return
    with store.turn():
        if not (rows := finished_rows(sweep, store)):
            return
        if others := {row["mlgcn"] for row in rows} - {__version__}:
            notify(f"some stored results were made by mlgcn {', '.join(sorted(others))}")
        print_summary(sweep, rows)
        print(f"\nResults on {describe_makers(rows)}: {store.folder / 'results.csv'}", flush=True)
        if report and len(sweep.methods) > 1:
            print(f"Report: {write_comparison(sweep, rows, failures, store.folder / 'report')}")


def _shard(values: flags.FlagValues) -> Shard:
    shard = Shard.from_text("shard", values.shard) if values.shard else Shard()
    if bool(values.coordinator) != bool(values.process) or (
        values.process and not values.distributed
    ):
        raise InputError("--coordinator and --process go together, and with --distributed")
    if not values.distributed:
        return shard
    process = Shard.from_text("process", values.process) if values.process else None
    return shard.divide(join_hosts(values.coordinator, process))


def _name_gaps(sweep: Sweep, store: Store) -> list[Failure]:
    found = gaps(sweep, store)
    for gap in found:
        say(f"error: {gap.method} on {gap.dataset}: {gap.reason}; run the sweep again")
    return found


def run() -> None:
    """The `mlgcn-experiment` script."""
    use_one_device_per_core()
    # As under `python -m`, a user's own estimator may lie in the working directory.
    sys.path.append(str(Path.cwd()))
    sys.exit(main(sys.argv[1:]))


if __name__ == "__main__":
    run()
