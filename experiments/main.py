"""The experiment runner's entry point. See `--help`."""

import sys
from collections.abc import Sequence
from pathlib import Path

from absl import flags

from mlgcn import __version__
from mlgcn.cli.console import run_command, say
from mlgcn.errors import InputError, notify
from mlgcn.settings import Rule

from .devices import describe_devices, join_hosts, require_accelerator, use_one_device_per_core
from .options import help_text, parse_flags, read_sweep, result_folder
from .runner import Failure, claim_folder, run_sweep
from .store import Store
from .summary import finished_rows, print_summary, run_record, write_comparison
from .sweep import Shard, Sweep


def main(arguments: Sequence[str]) -> int:
    """Runs the command, and returns its exit status."""
    return run_command(lambda: _main(arguments))


def _main(arguments: Sequence[str]) -> int:
    if {"-h", "--help", "--helpfull", "--helpshort"} & set(arguments):
        print(help_text())
        return 0
    values = parse_flags(arguments)
    width = Rule(int, at_least=1, optional=True).parse("batch_size", values.batch_size or "none")
    shard = _shard(values)
    if values.accelerator:
        require_accelerator(values.accelerator)
    sweep, store = read_sweep(values), Store(result_folder(values))

    claim_folder(sweep, store)
    try:
        failures = (
            _compute(sweep, store, shard, width, arguments)
            if values.compute
            else _gaps(sweep, store)
        )
    except KeyboardInterrupt:
        say(f"interrupted; finished work is in {store.folder}, and the same command carries on")
        return 130
    finally:
        store.write_csv()

    rows = finished_rows(sweep, store)
    if others := {row["mlgcn"] for row in rows} - {__version__}:
        notify(f"some stored results were made by mlgcn {', '.join(sorted(others))}")
    # Of several shards, only one that finds the sweep complete has anything to sum up.
    if rows and (shard.total == 1 or len(rows) == len(sweep.pairs) * len(sweep.cells)):
        print_summary(sweep, rows)
        print(f"\nResults on {describe_devices()}: {store.folder / 'results.csv'}", flush=True)
        if values.report and len(sweep.methods) > 1:
            print(f"Report: {write_comparison(sweep, rows, failures, store.folder / 'report')}")
    return 1 if failures else 0


def _compute(
    sweep: Sweep, store: Store, shard: Shard, width: int | None, arguments: Sequence[str]
) -> list[Failure]:
    # Written first too, so that a run that is killed leaves its record.
    store.write_record(run_record(sweep, arguments, []))
    failures = run_sweep(sweep, store, shard, width)
    store.write_record(run_record(sweep, arguments, failures))
    return failures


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


def _gaps(sweep: Sweep, store: Store) -> list[Failure]:
    gaps = []
    for pair in sweep.pairs:
        if missing := sum(not store.has(*pair, cell) for cell in sweep.cells):
            gaps.append(Failure(*pair, f"{missing} of {len(sweep.cells)} results are missing"))
            say(f"error: {pair[1]} on {pair[0]}: {gaps[-1].reason}; run the sweep again")
    return gaps


def run() -> None:
    """The `mlgcn-experiment` script."""
    use_one_device_per_core()
    # As under `python -m`, a user's own estimator may lie in the working directory.
    sys.path.append(str(Path.cwd()))
    sys.exit(main(sys.argv[1:]))


if __name__ == "__main__":
    run()
