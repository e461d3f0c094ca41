"""Computes a sweep's missing results, stores each as it is finished, and summarises them."""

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
from .results.answers import Answers
from .results.manifests import ConflictError, Manifests
from .results.migrations import match_stored_results
from .results.run_record import write_run_record
from .results.store import Failure, Store
from .results.summary import devices_of, print_summary
from .sweep import Pair, Sweep, check_feature_noise, load_sweep


def run(config: RunConfig) -> list[Failure]:
    """Runs an experiment, resuming from the results in its folder, and returns the failures."""
    if config.accelerator:
        require_accelerator(config.accelerator)
    store = Store(config.out)
    sweep = match_stored_results(load_sweep(config), store)
    if config.compute:
        check_feature_noise(sweep)
    manifests = Manifests(sweep, store)
    manifests.write()
    try:
        failures = _compute(sweep, store, manifests) if config.compute else _gaps(sweep, store)
    except KeyboardInterrupt:
        note = f"finished work is in {store.folder}, and the same command carries on"
        raise KeyboardInterrupt(note) from None
    finally:
        with store.lock():
            store.tidy()
            store.write_csv()
    # Among several shards, only one that finds the sweep complete summarises it.
    if config.shard.total == 1 or not any(store.missing(pair, sweep.cells) for pair in sweep.pairs):
        with store.lock():
            for pair in sweep.pairs:
                manifests.confirm(pair)
            _summarise(sweep, store, failures)
    return failures


def _compute(sweep: Sweep, store: Store, manifests: Manifests) -> list[Failure]:
    shard = sweep.config.shard
    part = f"; shard {shard.number}/{shard.total}" if shard.total > 1 else ""
    print(f"Devices: {describe_devices()}{part}", flush=True)
    with store.lock():  # Also written before computing, in case the run is killed.
        write_run_record(sweep, store, [])
    failures = _compute_missing(sweep, store, manifests)
    with store.lock():
        write_run_record(sweep, store, failures)
    return failures


def _compute_missing(sweep: Sweep, store: Store, manifests: Manifests) -> list[Failure]:
    """Computes this shard's missing cells. A method that fails is reported, and the rest go on."""
    failures: list[Failure] = []
    pending = {}
    # Every method is checked first, so that errors and notices do not wait for the earlier fits.
    for pair, cells in sweep.shard_cells().items():
        if missing := store.missing(pair, cells):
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
    """Returns the `.npz` to store: without the scores if it is too large, or None if still so."""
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


def _gaps(sweep: Sweep, store: Store) -> list[Failure]:
    """Prints and returns each method that lacks results, with its last error if it has one."""
    gaps = []
    for pair in sweep.pairs:
        if missing := store.missing(pair, sweep.cells):
            cause = f" (last error: {error})" if (error := store.failure(pair)) else ""
            reason = f"{len(missing)} of {len(sweep.cells)} results are missing{cause}"
            say(f"error: {pair}: {reason}; run the sweep again")
            gaps.append(Failure(*pair, reason))
    return gaps


def _summarise(sweep: Sweep, store: Store, failures: Sequence[Failure]) -> None:
    wanted = [(pair, cell) for pair in sweep.pairs for cell in sweep.cells]
    if not (results := [store.get(pair, cell) for pair, cell in wanted if store.has(pair, cell)]):
        return
    if others := {result.version for result in results} - {__version__}:
        notify(f"some stored results were made by mlgcn {', '.join(sorted(others))}")
    for name in sweep.config.presentation.metrics:
        blank = (result for result in results if math.isnan(result.metrics[name]))
        if any(store.answers(result.pair, result.cell) is None for result in blank):
            notify(f"results without stored scores may lack {name}; to refit them, use a new --out")
    print_summary(sweep, results)
    print(f"\nResults on {devices_of(results)}: {store.folder / 'results.csv'}", flush=True)
    if sweep.config.report and len(sweep.config.methods) > 1:
        from . import report  # pandas and Matplotlib are slow to import.

        print(f"Report: {report.report_on_sweep(sweep, store, results, failures)}")
