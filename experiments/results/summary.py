"""The table that a run prints when it ends."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from mlgcn.metrics import HEADLINE_METRICS
from mlgcn.runtime.console import one_line, print_table

from ..sweep import Sweep
from .store import Result, settings_text

_HEADINGS = ("Hamming loss", "one-error", "avg precision", "mean avg prec.")


def print_summary(sweep: Sweep, results: Sequence[Result]) -> None:
    """Prints each data set's means and sample standard deviations, and what tuning chose."""
    config = sweep.config
    for dataset, data in sweep.datasets.items():
        repeats = defaultdict(list)
        for result in sorted(results, key=lambda result: config.noise.index(result.cell.noise)):
            if result.pair.dataset == dataset:
                repeats[result.cell.noise, result.pair.method].append(result)
        if not repeats:
            continue
        (n, d), c = data.x.shape, data.y.shape[1]
        print_table(
            f"{dataset}: {n:,} rows, {d:,} features, {c:,} labels; "
            f"{config.protocol.describe(config.rounds, grouped=data.groups is not None)}",
            ["method", "noise", *(config.presentation.metrics or _HEADINGS), "s/fit"],
            (_table_row(sweep, each) for each in repeats.values()),
        )
        for method in config.methods:
            if tuned := [
                each for each in results if each.pair == (dataset, method) and each.chosen
            ]:
                print(one_line(_choices_line(sweep, method, tuned)))
    methods = {result.pair.method for result in results}
    if config.protocol.noise.in_training:
        print(f"noise: {config.protocol.noise.meaning}")
    if any(map(sweep.is_transductive, methods)):
        print("* transductive: the test rows are in the graph, without their labels")
    if any(map(sweep.takes_unknown_as_absent, methods)):
        print("^ cannot take unknown labels, so an unknown training label counts as absent")


def devices_of(results: Sequence[Result]) -> str:
    """Returns the devices that computed these results."""
    return ", ".join(sorted({result.device for result in results}))


def commonest_choice(counts: Counter[Any], grid: Sequence[Any]) -> Any:
    """Returns the value that tuning chose most often. The earliest in the grid wins a tie."""
    return min(counts, key=lambda value: (-counts[value], [*grid, value].index(value)))


def _choices_line(sweep: Sweep, method: str, results: Sequence[Result]) -> str:
    config, tuning = sweep.config, sweep.config.methods[method].tuning
    if not config.protocol.noise.in_training:  # A repeat is tuned once for all its noise levels.
        results = list({result.cell.repeat: result for result in results}.values())
    parts = []
    for name in results[0].chosen:
        counts = Counter(result.chosen[name] for result in results)
        value = commonest_choice(counts, tuning.grid.get(name, ()) if tuning else ())
        parts.append(f"{settings_text({name: value})} ({counts[value]} of {len(results)})")
    return f"{config.presentation.name(method)} chose {', '.join(parts)}"


def _table_row(sweep: Sweep, repeats: Sequence[Result]) -> list[str]:
    method, presentation = repeats[0].pair.method, sweep.config.presentation
    name = presentation.name(method)
    name += "*" * sweep.is_transductive(method) + "^" * sweep.takes_unknown_as_absent(method)
    if len(repeats) < sweep.config.repeats:
        name += f" ({len(repeats)} of {sweep.config.repeats})"
    scores = [
        _mean_and_deviation([result.metrics[metric] for result in repeats])
        for metric in presentation.metrics or HEADLINE_METRICS
    ]
    seconds = np.mean([result.fit_seconds for result in repeats])
    return [name, f"{repeats[0].cell.noise:g}", *scores, f"{seconds:.2f}"]


def _mean_and_deviation(values: Sequence[float]) -> str:
    defined = [value for value in values if not np.isnan(value)]
    if not defined:
        return "undefined"
    deviation = f" ± {np.std(defined, ddof=1):.3f}" if len(defined) > 1 else ""
    count = f" (n = {len(defined)})" if len(defined) < len(values) else ""
    return f"{np.mean(defined):.3f}{deviation}{count}"
