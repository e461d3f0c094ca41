"""Runs what a sweep still lacks, and stores each cell as it is finished."""

import threading
import time
from typing import Any, NamedTuple

import numpy as np
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from mlgcn.cli.console import console, one_line, say
from mlgcn.errors import InputError
from mlgcn.metrics import evaluate
from mlgcn.settings import Settings

from .devices import describe_devices
from .fitting import Job, run_job
from .store import Claim, Store
from .sweep import Shard, Sweep


class Failure(NamedTuple):
    """A method that could not be run on a data set."""

    dataset: str
    method: str
    reason: str


def claim_folder(sweep: Sweep, store: Store) -> None:
    """Records what the sweep is made with, unless the folder holds results that disagree."""
    claims = {
        claim.path: claim for pair in sweep.pairs for claim in _claims(sweep, store, *pair)
    }.values()
    for claim in claims:
        claim.check()
    for claim in claims:
        claim.write()


def run_sweep(sweep: Sweep, store: Store, shard: Shard, width: int | None = None) -> list[Failure]:
    """Computes this shard's missing cells. A method that fails is reported, and the rest go on."""
    pending = {
        pair: missing
        for pair, cells in sweep.share(shard).items()
        if (missing := [cell for cell in cells if not store.has(*pair, cell)])
    }
    failures, device = [], describe_devices()
    terminal = console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
    )
    with Progress(
        *columns,
        console=terminal,
        transient=True,
        refresh_per_second=2,
        disable=not terminal.is_terminal,
    ) as progress:
        bar = progress.add_task("", total=sum(map(len, pending.values())))
        for number, ((dataset, label), cells) in enumerate(pending.items(), 1):
            progress.update(bar, description=one_line(f"{label} on {dataset}"))
            job = Job(
                sweep.methods[label],
                sweep.datasets[dataset],
                sweep.splits[dataset],
                sweep.protocol.seed,
                width,
            )
            start, metrics_compiler = time.perf_counter(), _compile_metrics_meanwhile(job)
            claims = _claims(sweep, store, dataset, label)
            try:
                for cell, values in run_job(job, sweep.cells, cells):
                    for claim in claims:
                        claim.confirm()
                    store.put(dataset, label, cell, values, device)
                    progress.advance(bar)
            except OSError:
                raise
            except Exception as error:  # A user's estimator or the device can raise anything.
                reason = (
                    str(error)
                    if isinstance(error, InputError)
                    else f"{type(error).__name__}: {error}"
                )
                failures.append(Failure(dataset, label, one_line(reason)))
                say(f"error: {label} on {dataset}: {reason}")
            else:
                if not terminal.is_terminal:
                    say(
                        f"[{number}/{len(pending)}] {label} on {dataset}: {len(cells)} results in "
                        f"{time.perf_counter() - start:.1f} s"
                    )
            finally:
                metrics_compiler.join()
    return failures


def _claims(sweep: Sweep, store: Store, dataset: str, label: str) -> list[Claim]:
    method = sweep.methods[label]
    return [
        store.protocol_claim(sweep.protocol.settings(), _defaults(sweep.protocol)),
        store.data_claim(dataset, sweep.hashes[dataset]),
        store.method_claim(dataset, label, method.settings(), _defaults(method)),
    ]


def _compile_metrics_meanwhile(job: Job) -> threading.Thread:
    """Compiling the first fit leaves a core idle, which this spends on the metrics."""
    zeros = np.zeros((len(job.splits[0].test), job.data.y.shape[1]))
    thread = threading.Thread(target=evaluate, args=(zeros, zeros, zeros))
    thread.start()
    return thread


def _defaults(settings: Settings) -> dict[str, Any]:
    return {name: field.default for name, field in settings.setting_fields().items()}
