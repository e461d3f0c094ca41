"""Runs what a sweep still lacks, and stores each cell as it is finished."""

import contextlib
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from mlgcn.errors import InputError
from mlgcn.metrics import evaluate
from mlgcn.runtime.console import one_line, progress_bar, say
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


def check_folder(sweep: Sweep, store: Store) -> None:
    """Raises `InputError` if the folder holds results that disagree with the sweep."""
    for claim in _all_claims(sweep, store):
        claim.check()


def claim_folder(sweep: Sweep, store: Store) -> None:
    """Records what the sweep is made with, after `check_folder`."""
    check_folder(sweep, store)
    for claim in _all_claims(sweep, store):
        claim.write()


def run_sweep(sweep: Sweep, store: Store, shard: Shard, width: int | None = None) -> list[Failure]:
    """Computes this shard's missing cells. A method that fails is reported, and the rest go on."""
    failures: list[Failure] = []
    pending = {}
    # What cannot fit, or will be slow, is told now and not when its turn comes.
    for (dataset, label), cells in sweep.share(shard).items():
        if missing := [cell for cell in cells if not store.has(dataset, label, cell)]:
            job = sweep.job(dataset, label, width)
            with _noting_failure(failures, dataset, label):
                job.check(missing)
                pending[dataset, label] = job, missing

    with progress_bar(sum(len(cells) for _, cells in pending.values())) as progress:
        [bar] = progress.task_ids
        for number, ((dataset, label), (job, cells)) in enumerate(pending.items(), 1):
            subject, start = one_line(f"{label} on {dataset}"), time.perf_counter()
            progress.update(bar, description=subject)
            with _noting_failure(failures, dataset, label):
                for _ in _compute_cells(sweep, store, label, job, cells):
                    progress.advance(bar)
                if progress.disable:
                    took = f"{len(cells)} results in {time.perf_counter() - start:.1f} s"
                    say(f"[{number}/{len(pending)}] {subject}: {took}")
    return failures


@contextlib.contextmanager
def _noting_failure(failures: list[Failure], dataset: str, label: str) -> Iterator[None]:
    try:
        yield
    except OSError:
        raise
    except Exception as error:  # A user's estimator or the device can raise anything.
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        failures.append(Failure(dataset, label, one_line(f"{kind}{error}")))
        say(f"error: {label} on {dataset}: {kind}{error}")


def _compute_cells(
    sweep: Sweep, store: Store, label: str, job: Job, cells: list[Cell]
) -> Iterator[Cell]:
    """Yields each cell once it is stored."""
    dataset = job.data.name
    claims = _claims(sweep, store, dataset, label)
    with ThreadPoolExecutor(1) as background:
        # Compiling the first fit leaves a core idle, which can compile the metrics meanwhile.
        zeros = np.zeros((len(job.splits[0].test), job.data.y.shape[1]))
        background.submit(evaluate, zeros, zeros, zeros)
        for cell, values in run_job(job, sweep.cells, cells):
            for claim in claims:
                claim.confirm()
            store.put(dataset, label, cell, values, describe_devices())
            yield cell


def _all_claims(sweep: Sweep, store: Store) -> list[Claim]:
    claims = (claim for pair in sweep.pairs for claim in _claims(sweep, store, *pair))
    return list({claim.path: claim for claim in claims}.values())


def _claims(sweep: Sweep, store: Store, dataset: str, label: str) -> list[Claim]:
    method = sweep.methods[label]
    return [
        store.protocol_claim(sweep.protocol.settings(), _defaults(sweep.protocol)),
        store.data_claim(dataset, sweep.hashes[dataset]),
        store.method_claim(dataset, label, method.settings(), _defaults(method)),
    ]


def _defaults(settings: Settings) -> dict[str, Any]:
    return {name: field.default for name, field in settings.setting_fields().items()}
