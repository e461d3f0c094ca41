"""Runs what a sweep still lacks, stores each result as it is finished, and sums up."""

import contextlib
import math
import time
from collections.abc import Iterator, Sequence

from mlgcn import __version__
from mlgcn.errors import counted, describe_error, notify
from mlgcn.runtime.console import one_line, progress_bar, say

from .cluster.hosts import describe_devices, require_accelerator
from .config import RunConfig
from .fits import PairFits
from .results import summary
from .results.answers import Answers
from .results.manifests import ConflictError, Manifests
from .results.migrations import as_it_was_run
from .results.store import Failure, Store
from .sweep import Pair, Sweep, load_sweep, require_room_for_noise


def run(config: RunConfig) -> list[Failure]:
    """Runs an experiment, carrying on from what its folder holds. Returns what failed."""
    if config.accelerator:
        require_accelerator(config.accelerator)
    store = Store(config.out)
    sweep = as_it_was_run(load_sweep(config), store)
    if config.compute:
        require_room_for_noise(sweep)
    manifests = Manifests(sweep, store)
    manifests.write()
    try:
        failures = _compute(sweep, store, manifests) if config.compute else _name_gaps(sweep, store)
    except KeyboardInterrupt:
        note = f"finished work is in {store.folder}, and the same command carries on"
        raise KeyboardInterrupt(note) from None
    finally:
        with store.lock():
            store.tidy()
            store.write_csv()
    # Of several shards, only one that finds the sweep complete has anything to sum up.
    if config.shard.total == 1 or not summary.gaps(sweep, store):
        with store.lock():
            for pair in sweep.pairs:
                manifests.confirm(pair)
            _sum_up(sweep, store, failures)
    return failures


def _compute(sweep: Sweep, store: Store, manifests: Manifests) -> list[Failure]:
    shard = sweep.config.shard
    part = f"; shard {shard.number}/{shard.total}" if shard.total > 1 else ""
    print(f"Devices: {describe_devices()}{part}", flush=True)
    with store.lock():  # Written first too, so that a run that is killed leaves its record.
        summary.record_run(sweep, store, [])
    failures = _compute_missing(sweep, store, manifests)
    with store.lock():
        summary.record_run(sweep, store, failures)
    return failures


def _compute_missing(sweep: Sweep, store: Store, manifests: Manifests) -> list[Failure]:
    """Computes this shard's missing cells. A method that fails is reported, and the rest go on."""
    failures: list[Failure] = []
    pending = {}
    # What cannot fit, or will be slow, is told now and not when its turn comes.
    for pair, cells in sweep.share().items():
        if missing := [cell for cell in cells if not store.has(pair, cell)]:
            with _noting_failure(failures, pair):
                PairFits(sweep, pair).check(missing)
                pending[pair] = missing

    with progress_bar(sum(map(len, pending.values()))) as progress:
        bar = progress.task_ids[0]
        for number, (pair, cells) in enumerate(pending.items(), 1):
            start = time.perf_counter()
            progress.update(bar, description=one_line(str(pair)))
            with _noting_failure(failures, pair):
                for result, answers in PairFits(sweep, pair).run(cells):
                    content = _within_limit(answers, sweep.config.scores_mb, pair.dataset)
                    with store.lock():
                        manifests.confirm(pair)
                        store.put(result._replace(device=describe_devices()), content)
                    progress.advance(bar)
                if progress.disable:
                    took = f"{counted(len(cells), 'result')} in {time.perf_counter() - start:.1f} s"
                    say(f"[{number}/{len(pending)}] {pair}: {took}")
    return failures


def _within_limit(answers: Answers, megabytes: float, dataset: str) -> bytes | None:
    """Returns the file of all the answers if it is small enough, or else of the decisions alone."""
    if not megabytes:
        return None
    if len(content := answers.to_bytes()) <= megabytes * 1e6:
        return content
    notify(
        f"{dataset}: test scores over {megabytes:g} MB a result are not stored, so a new metric "
        "will need a refit; to keep them, run again with a higher --scores_mb and a new --out"
    )
    content = answers._replace(scores=None).to_bytes()
    return content if len(content) <= megabytes * 1e6 else None


@contextlib.contextmanager
def _noting_failure(failures: list[Failure], pair: Pair) -> Iterator[None]:
    try:
        yield
    except (OSError, ConflictError):
        raise
    except Exception as error:  # A user's method or the device can raise anything.
        failures.append(Failure(*pair, one_line(describe_error(error))))
        say(f"error: {pair}: {failures[-1].reason}")


def _name_gaps(sweep: Sweep, store: Store) -> list[Failure]:
    found = summary.gaps(sweep, store)
    for gap in found:
        say(f"error: {gap.method} on {gap.dataset}: {gap.reason}; run the sweep again")
    return found


def _sum_up(sweep: Sweep, store: Store, failures: Sequence[Failure]) -> None:
    if not (results := summary.finished_results(sweep, store)):
        return
    if others := {result.version for result in results} - {__version__}:
        notify(f"some stored results were made by mlgcn {', '.join(sorted(others))}")
    for name in sweep.config.presentation.metrics:
        blank = (result for result in results if math.isnan(result.metrics[name]))
        if any(store.answers(result.pair, result.cell) is None for result in blank):
            notify(f"results with no stored scores may lack {name}; a new --out computes them all")
    summary.print_summary(sweep, results)
    print(f"\nResults on {summary.devices_of(results)}: {store.folder / 'results.csv'}", flush=True)
    if sweep.config.report and len(sweep.config.methods) > 1:
        from .results.comparison import write_comparison

        report = write_comparison(sweep, store, results, failures)
        print(f"Report: {report}")
