"""Runs what a sweep still lacks, and stores each cell as it is finished."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from mlgcn.cli.console import one_line, progress_bar, say
from mlgcn.errors import InputError
from mlgcn.metrics import evaluate
from mlgcn.settings import Settings

from .devices import describe_devices
from .fitting import Cell, Job, run_job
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
    failures = []
    with progress_bar(sum(map(len, pending.values()))) as progress:
        [bar] = progress.task_ids
        for number, ((dataset, label), cells) in enumerate(pending.items(), 1):
            subject, start = one_line(f"{label} on {dataset}"), time.perf_counter()
            progress.update(bar, description=subject)
            try:
                for _ in _compute_cells(sweep, store, dataset, label, cells, width):
                    progress.advance(bar)
            except OSError:
                raise
            except Exception as error:  # A user's estimator or the device can raise anything.
                kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
                failures.append(Failure(dataset, label, one_line(f"{kind}{error}")))
                say(f"error: {subject}: {kind}{error}")
                continue
            if progress.disable:
                seconds = time.perf_counter() - start
                say(f"[{number}/{len(pending)}] {subject}: {len(cells)} results in {seconds:.1f} s")
    return failures


def _compute_cells(
    sweep: Sweep, store: Store, dataset: str, label: str, cells: list[Cell], width: int | None
) -> Iterator[Cell]:
    """Yields each cell once it is stored."""
    data, splits = sweep.datasets[dataset], sweep.splits[dataset]
    job = Job(sweep.methods[label], data, splits, sweep.protocol.seed, width)
    claims = _claims(sweep, store, dataset, label)
    with ThreadPoolExecutor(1) as background:
        # Compiling the first fit leaves a core idle, which can compile the metrics meanwhile.
        zeros = np.zeros((len(splits[0].test), data.y.shape[1]))
        background.submit(evaluate, zeros, zeros, zeros)
        for cell, values in run_job(job, sweep.cells, cells):
            for claim in claims:
                claim.confirm()
            store.put(dataset, label, cell, values, describe_devices())
            yield cell


def _claims(sweep: Sweep, store: Store, dataset: str, label: str) -> list[Claim]:
    method = sweep.methods[label]
    return [
        store.protocol_claim(sweep.protocol.settings(), _defaults(sweep.protocol)),
        store.data_claim(dataset, sweep.hashes[dataset]),
        store.method_claim(dataset, label, method.settings(), _defaults(method)),
    ]


def _defaults(settings: Settings) -> dict[str, Any]:
    return {name: field.default for name, field in settings.setting_fields().items()}
