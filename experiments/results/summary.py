"""What a run leaves besides its cells: the printed table and the record."""

import collections
import datetime
import importlib.metadata
import platform
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from mlgcn import __version__
from mlgcn.metrics import HEADLINE_METRICS
from mlgcn.runtime.console import one_line, print_table

from ..sweep import Pair, Sweep
from .store import FORMAT, Failure, Result, Store, settings_text

_HEADINGS = ("Hamming loss", "one-error", "avg precision", "mean avg prec.")
_LIBRARIES = ("jax", "jaxlib", "flax", "optax", "numpy", "scikit-learn")


def finished_results(sweep: Sweep, store: Store) -> list[Result]:
    """Returns the sweep's finished cells, in its own order."""
    wanted = [(pair, cell) for pair in sweep.pairs for cell in sweep.cells]
    return [store.get(pair, cell) for pair, cell in wanted if store.has(pair, cell)]


def gaps(sweep: Sweep, store: Store) -> list[Failure]:
    """Returns each unfinished method, with the reason if one is known."""
    found = []
    for pair in sweep.pairs:
        if missing := _count_missing(sweep, store, pair):
            cause = f" (last error: {reason})" if (reason := store.failure(pair)) else ""
            count = f"{missing} of {len(sweep.cells)} results are missing"
            found.append(Failure(*pair, count + cause))
    return found


def record_run(sweep: Sweep, store: Store, failures: Sequence[Failure]) -> None:
    """Stores these failures, and writes `run.json` with those of all shards that still hold."""
    for failure in failures:
        store.put_failure(failure)
    standing = []
    for pair in sweep.pairs:
        if not (reason := store.failure(pair)):
            continue
        if _count_missing(sweep, store, pair):
            standing.append(Failure(*pair, reason))
        else:
            store.forget_failure(pair)
    store.write_record(_run_record(sweep, standing))


def devices_of(results: Sequence[Result]) -> str:
    """Returns the devices that computed these results."""
    return ", ".join(sorted({result.device for result in results}))


def print_summary(sweep: Sweep, results: Sequence[Result]) -> None:
    """Prints the mean and the sample standard deviation of some metrics, and what was chosen."""
    config = sweep.config
    groups: dict[str, dict[tuple[float, str], list[Result]]] = {}
    for result in sorted(results, key=lambda result: config.noise.index(result.cell.noise)):
        by_line = groups.setdefault(result.pair.dataset, {})
        by_line.setdefault((result.cell.noise, result.pair.method), []).append(result)
    for dataset, by_line in groups.items():
        (n, d), c = sweep.datasets[dataset].x.shape, sweep.datasets[dataset].y.shape[1]
        grouped = sweep.datasets[dataset].groups is not None
        print_table(
            f"{dataset}: {n:,} rows, {d:,} features, {c:,} labels; "
            f"{config.protocol.describe(config.rounds, grouped)}",
            ["method", "noise", *(config.presentation.metrics or _HEADINGS), "s/fit"],
            (_summary_line(sweep, repeats) for repeats in by_line.values()),
        )
        _print_choices(sweep, [result for result in results if result.pair.dataset == dataset])
    labels = {result.pair.method for result in results}
    if config.protocol.noise.in_training:
        print(f"noise: {config.protocol.noise.meaning}")
    if any(map(sweep.is_transductive, labels)):
        print("* transductive: the test rows are in the graph, without their labels")
    if any(map(sweep.takes_unknown_as_absent, labels)):
        print("^ cannot take unknown labels, so an unknown training label counts as absent")


def _print_choices(sweep: Sweep, results: Sequence[Result]) -> None:
    """Prints each tuned method's commonest value of each setting, on one data set."""
    config = sweep.config
    for label in config.methods:
        # Noise on the test rows cannot change a choice, so its levels count once.
        choices = {
            (
                result.cell if config.protocol.noise.in_training else result.cell.repeat
            ): result.chosen
            for result in results
            if result.pair.method == label and result.chosen
        }.values()
        commonest = []
        for name in next(iter(choices), ()):
            [(value, count)] = collections.Counter(each[name] for each in choices).most_common(1)
            commonest.append(f"{settings_text({name: value})} ({count} of {len(choices)})")
        if commonest:
            shown = config.presentation.names.get(label, label)
            print(one_line(f"{shown} chose {', '.join(commonest)}"))


def _count_missing(sweep: Sweep, store: Store, pair: Pair) -> int:
    return sum(not store.has(pair, cell) for cell in sweep.cells)


def _summary_line(sweep: Sweep, repeats: Sequence[Result]) -> list[str]:
    label, presentation = repeats[0].pair.method, sweep.config.presentation
    shown = presentation.names.get(label, label)
    shown += "*" * sweep.is_transductive(label) + "^" * sweep.takes_unknown_as_absent(label)
    if len(repeats) < sweep.config.repeats:
        shown += f" ({len(repeats)} of {sweep.config.repeats})"
    metrics = presentation.metrics or HEADLINE_METRICS
    scores = [[result.metrics[name] for result in repeats] for name in metrics]
    seconds = np.mean([result.fit_seconds for result in repeats])
    return [
        shown,
        f"{repeats[0].cell.noise:g}",
        *map(_mean_and_deviation, scores),
        f"{seconds:.2f}",
    ]


def _mean_and_deviation(values: Sequence[float]) -> str:
    defined = [value for value in values if not np.isnan(value)]
    if not defined:
        return "undefined"
    deviation = f" ± {np.std(defined, ddof=1):.3f}" if len(defined) > 1 else ""
    count = f" (n = {len(defined)})" if len(defined) < len(values) else ""
    return f"{np.mean(defined):.3f}{deviation}{count}"


def _run_record(sweep: Sweep, failures: Sequence[Failure]) -> dict[str, Any]:
    config = sweep.config
    versions = {name: importlib.metadata.version(name) for name in _LIBRARIES}
    return {
        "format": FORMAT,
        "time": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "arguments": config.arguments,
        "protocol": config.protocol.settings() | {"repeats": config.repeats, "noise": config.noise},
        "datasets": {
            name: {
                "rows": len(data.y),
                "features": data.x.shape[1],
                "labels": data.y.shape[1],
                "sha256": sweep.hashes[name],
            }
            for name, data in sweep.datasets.items()
        },
        "methods": {label: recipe.settings() for label, recipe in config.methods.items()},
        "failures": [failure._asdict() for failure in failures],
        "versions": {"mlgcn": __version__, "python": platform.python_version(), **versions},
        "platform": platform.platform(),
        "device": jax.local_devices()[0].device_kind,
        "device_count": jax.local_device_count(),
    }
