"""What a run leaves besides its cells: the printed table, the record and the report."""

import datetime
import importlib.metadata
import platform
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from mlgcn import __version__
from mlgcn.metrics import HEADLINE_METRICS
from mlgcn.runtime.console import print_table

from .runner import Failure
from .store import FORMAT, Row, Store
from .sweep import Sweep

_HEADINGS = ("Hamming loss", "one-error", "avg precision", "mean avg prec.")
_LIBRARIES = ("jax", "jaxlib", "flax", "optax", "numpy", "scikit-learn")


def finished_rows(sweep: Sweep, store: Store) -> list[Row]:
    """Returns the sweep's finished cells, in its own order."""
    return [
        store.get(*pair, cell)
        for pair in sweep.pairs
        for cell in sweep.cells
        if store.has(*pair, cell)
    ]


def stored_failures(sweep: Sweep, store: Store) -> list[Failure]:
    """Returns what any shard failed at, unless it has been computed since."""
    return [
        Failure(*pair, reason)
        for pair in sweep.pairs
        if (reason := store.failure(*pair)) and count_missing(sweep, store, pair)
    ]


def gaps(sweep: Sweep, store: Store) -> list[Failure]:
    """Returns each unfinished method, with the reason if one is known."""
    found = []
    for pair in sweep.pairs:
        if missing := count_missing(sweep, store, pair):
            cause = f" (last error: {reason})" if (reason := store.failure(*pair)) else ""
            count = f"{missing} of {len(sweep.cells)} results are missing"
            found.append(Failure(*pair, count + cause))
    return found


def count_missing(sweep: Sweep, store: Store, pair: tuple[str, str]) -> int:
    """Returns how many cells a method lacks on a data set."""
    return sum(not store.has(*pair, cell) for cell in sweep.cells)


def describe_makers(rows: Sequence[Row]) -> str:
    """Returns the devices that computed these rows."""
    return ", ".join(sorted({row["device"] for row in rows}))


def print_summary(sweep: Sweep, rows: Sequence[Row]) -> None:
    """Prints the mean and the sample standard deviation of the headline metrics."""
    groups: dict[str, dict[tuple[float, str], list[Row]]] = {}
    for row in sorted(rows, key=lambda row: sweep.noise.index(row["noise"])):
        groups.setdefault(row["dataset"], {}).setdefault((row["noise"], row["method"]), []).append(
            row
        )
    for dataset, group in groups.items():
        (n, d), c = sweep.datasets[dataset].x.shape, sweep.datasets[dataset].y.shape[1]
        print_table(
            f"{dataset}: {n:,} rows, {d:,} features, {c:,} labels; "
            f"{sweep.protocol.describe(sweep.rounds)}",
            ["method", "noise", *_HEADINGS, "s/fit"],
            (
                [
                    label
                    + "*" * sweep.methods[label].transductive
                    + f" ({len(repeats)} of {sweep.repeats})" * (len(repeats) < sweep.repeats),
                    f"{noise:g}",
                    *(
                        _mean_and_deviation([row[name] for row in repeats])
                        for name in HEADLINE_METRICS
                    ),
                    f"{np.mean([row['fit_seconds'] for row in repeats]):.2f}",
                ]
                for (noise, label), repeats in group.items()
            ),
        )
    if any(sweep.methods[row["method"]].transductive for row in rows):
        print("* transductive: the test rows are in the graph, without their labels")


def _mean_and_deviation(values: Sequence[float]) -> str:
    defined = [value for value in values if not np.isnan(value)]
    if len(defined) < 2:
        return f"{defined[0]:.3f}" if defined else "undefined"
    return f"{np.mean(defined):.3f} ± {np.std(defined, ddof=1):.3f}"


def run_record(
    sweep: Sweep, arguments: Sequence[str], failures: Sequence[Failure]
) -> dict[str, Any]:
    """Returns the content of `run.json`."""
    versions = {name: importlib.metadata.version(name) for name in _LIBRARIES}
    return {
        "format": FORMAT,
        "time": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "arguments": list(arguments),
        "protocol": sweep.protocol.settings() | {"repeats": sweep.repeats, "noise": sweep.noise},
        "datasets": {
            name: {
                "rows": len(data.x),
                "features": data.x.shape[1],
                "labels": data.y.shape[1],
                "sha256": sweep.hashes[name],
            }
            for name, data in sweep.datasets.items()
        },
        "methods": {label: method.settings() for label, method in sweep.methods.items()},
        "failures": [failure._asdict() for failure in failures],
        "versions": {"mlgcn": __version__, "python": platform.python_version(), **versions},
        "platform": platform.platform(),
        "device": jax.local_devices()[0].device_kind,
        "device_count": jax.local_device_count(),
    }


def write_comparison(
    sweep: Sweep, rows: Sequence[Row], failures: Sequence[Failure], folder: Path
) -> Path:
    """Writes the report, and returns the path of its Markdown."""
    import pandas as pd

    from .report import Study, write_report

    study = Study(
        protocol=f"{sweep.protocol.describe(sweep.rounds)}.",
        test_train_ratio={
            name: len(splits[0].test) / len(splits[0].train)
            for name, splits in sweep.splits.items()
        },
        transductive=frozenset(
            label for label, method in sweep.methods.items() if method.transductive
        ),
        device=describe_makers(rows),
        failures=failures,
    )
    return write_report(pd.DataFrame(rows).drop(columns=["mlgcn", "device"]), folder, study)
