"""Computes a sweep's missing results, stores each as it is finished, and summarises them."""

import contextlib
import dataclasses
import os
import time
from collections.abc import Iterator, Sequence

from mlgcn.errors import InputError, counted, describe_error, notify
from mlgcn.runtime.console import one_line, progress_bar, say

from .cluster.hosts import describe_devices, require_accelerator
from .config import RunConfig
from .embedding import with_embeddings
from .fits import PairFits
from .results import own_metrics
from .results.answers import Answers
from .results.manifests import ConflictError, Manifests
from .results.migrations import match_stored_results
from .results.overview import Overview, Selection
from .results.run_record import write_run_record
from .results.store import Failure, Store
from .results.summary import summarise
from .sweep import Pair, Sweep, check_feature_noise, load_sweep, notify_of_groups


def run(config: RunConfig) -> list[Failure]:
    """Runs an experiment, resuming from the results in its folder, and returns the failures."""
    if config.accelerator:
        require_accelerator(config.accelerator)
    if config.accelerator == "cpu":
        os.environ["JAX_PLATFORMS"] = "cpu"  # It keeps an encoder off the GPU too.
    store = Store(config.out)
    sweep = match_stored_results(load_sweep(config), store)
    manifests = Manifests(sweep, store)
    stale = manifests.check()
    check_feature_noise(sweep)
    notify_of_groups(sweep)
    _notify_of_stored_splits(sweep)
    for pair in stale:
        _require_replacement(sweep, pair)
    manifests.write()
    try:
        failures = _compute(sweep, store, manifests)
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


def _notify_of_stored_splits(sweep: Sweep) -> None:
    config = sweep.config
    if config.group_copies and not config.protocol.is_standard:
        for name in filter(sweep.leaked_copies, sweep.stored_copies):
            notify(
                f"{name}: the stored results split copies of a row, which inflates every score, "
                "and this run does the same; to keep such rows together, choose another --out"
            )


def _require_replacement(sweep: Sweep, pair: Pair) -> None:
    """Keeps `--force` from discarding results for a method that is known to fail."""
    try:
        PairFits(sweep, pair).check(sweep.cells)
    except InputError as error:
        raise InputError(f"{pair}: {error}; its stored results are kept") from error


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
    wanted = {pair: store.missing(pair, cells) for pair, cells in sweep.shard_cells().items()}
    sweep, pending = _embedded(sweep, {pair.dataset for pair in wanted if wanted[pair]}), {}
    # Every method is checked first, so that errors and notices do not wait for the earlier fits.
    for pair, missing in wanted.items():
        if missing:
            with _noting_failure(failures, pair):
                PairFits(sweep, pair).check(missing)
                pending[pair] = missing

    metric_sources = own_metrics.source_hashes(sweep.config.presentation.metrics)
    with progress_bar(sum(map(len, pending.values()))) as progress:
        bar = progress.task_ids[0]
        for number, (pair, cells) in enumerate(pending.items(), 1):
            start = time.perf_counter()
            progress.update(bar, description=one_line(str(pair)))
            with _noting_failure(failures, pair):
                for result, answers, info in PairFits(sweep, pair).run(cells):
                    result = own_metrics.measured(result, answers, metric_sources)
                    content = _within_limit(answers, sweep.config.scores_mb, pair.dataset)
                    with store.lock():
                        manifests.confirm(pair)
                        store.put(result._replace(device=describe_devices()), content, info)
                    progress.advance(bar)
                if progress.disable:
                    took = f"{counted(len(cells), 'result')} in {time.perf_counter() - start:.1f} s"
                    say(f"[{number}/{len(pending)}] {pair}: {took}")
    return failures


def _embedded(sweep: Sweep, names: set[str]) -> Sweep:
    """Returns the sweep with these data sets embedded, and with the same splits."""
    if not any(sweep.datasets[name].schema.encoders for name in names):
        return sweep
    with progress_bar(None, "embedding"):
        datasets = {name: with_embeddings(sweep.datasets[name]) for name in names}
    copies = {name: sweep.copy_groups(name) for name in sweep.datasets}
    return dataclasses.replace(sweep, datasets={**sweep.datasets, **datasets}, stored_copies=copies)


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


def _summarise(sweep: Sweep, store: Store, failures: Sequence[Failure]) -> None:
    config = sweep.config
    selection = Selection([*sweep.datasets], [*config.methods], config.noise, config.repeats)
    own_metrics.update_stored(store, config.presentation.metrics)
    overview = Overview.read(store, selection, known={})
    summarise(store, overview, config.presentation, failures, config.report)
