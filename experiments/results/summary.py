"""What a run shows when it ends: a table for each data set, and the report."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from mlgcn import __version__
from mlgcn.errors import notify
from mlgcn.metrics import HEADLINE_METRICS
from mlgcn.runtime.console import one_line, print_table

from ..config import Presentation
from .overview import Overview
from .store import Failure, Result, Store, settings_text

_HEADINGS = ("Hamming loss", "one-error", "avg precision", "mean avg prec.")


def summarise(
    store: Store,
    overview: Overview,
    presentation: Presentation,
    failures: Sequence[Failure],
    with_report: bool,
) -> None:
    """Prints the results, if there are any, and writes the report if methods are compared."""
    if not (results := overview.results):
        return
    if others := {result.version for result in results} - {__version__}:
        notify(f"some stored results were made by mlgcn {', '.join(sorted(others))}")
    for name in presentation.metrics:
        blank = (result for result in results if math.isnan(result.metrics[name]))
        if any(store.answers(result.pair, result.cell) is None for result in blank):
            notify(f"results without stored scores may lack {name}; to refit them, use a new --out")
    for dataset in overview.datasets:
        _print_dataset(overview, presentation, dataset)
    _print_key(overview)
    where = one_line(f"Results on {devices_of(results)}: {store.folder / 'results.csv'}")
    print(f"\n{where}", flush=True)
    if with_report and len({*overview.methods, *(failure.method for failure in failures)}) > 1:
        from .. import report  # pandas and Matplotlib are slow to import.

        print(one_line(f"Report: {report.report_on(store, overview, presentation, failures)}"))


def devices_of(results: Sequence[Result]) -> str:
    """Returns the devices that computed these results."""
    return ", ".join(sorted({result.device for result in results}))


def commonest_choice(counts: Counter[Any], grid: Sequence[Any]) -> Any:
    """Returns the value that tuning chose most often. The earliest in the grid wins a tie."""
    return min(counts, key=lambda value: (-counts[value], [*grid, value].index(value)))


def _print_dataset(overview: Overview, presentation: Presentation, dataset: str) -> None:
    """Prints the means and sample standard deviations, and what tuning chose."""
    results = [result for result in overview.results if result.pair.dataset == dataset]
    repeats = defaultdict(list)
    for result in sorted(results, key=lambda result: overview.noise.index(result.cell.noise)):
        repeats[result.cell.noise, result.pair.method].append(result)
    facts = overview.datasets[dataset]
    counts = {
        "rows": facts.rows,
        "features": facts.features,
        "edges": facts.edges,
        "labels": facts.labels,
    }
    sizes = ", ".join(f"{count:,} {noun}" for noun, count in counts.items() if count is not None)
    timings = {"fit_seconds": "s/fit"}
    if not all(math.isnan(result.tune_seconds) for result in results):
        timings["tune_seconds"] = "s/tuning"
    print_table(
        f"{dataset}: {'; '.join(filter(None, [sizes, overview.describe_splits(dataset)]))}",
        ["method", "noise", *(presentation.metrics or _HEADINGS), *timings.values()],
        (
            [*_scores(overview, presentation, each), *(_seconds(each, name) for name in timings)]
            for each in repeats.values()
        ),
    )
    for method in overview.methods:
        if tuned := [each for each in results if each.pair.method == method and each.chosen]:
            print(one_line(f"{presentation.name(method)} chose {_choices(overview, tuned)}"))


def _print_key(overview: Overview) -> None:
    methods = {result.pair.method for result in overview.results}
    if overview.protocol.noise.in_training:
        print(f"noise: {overview.protocol.noise.meaning}")
    if methods & overview.transductive:
        print("* transductive: the test rows are in the graph, without their labels")
    if methods & overview.unknown_as_absent:
        print("^ cannot take unknown labels, so an unknown training label counts as absent")
    for caution in overview.cautions():
        print(one_line(f"Warning: {caution}"))


def _choices(overview: Overview, results: Sequence[Result]) -> str:
    tuning = overview.settings[results[0].pair.method].tuning
    if not overview.protocol.noise.in_training:  # A repeat is tuned once for all its noise levels.
        results = list({result.cell.repeat: result for result in results}.values())
    parts = []
    for name in results[0].chosen:
        counts = Counter(result.chosen[name] for result in results)
        value = commonest_choice(counts, tuning.grid.get(name, ()) if tuning else ())
        parts.append(f"{settings_text({name: value})} ({counts[value]} of {len(results)})")
    return ", ".join(parts)


def _scores(overview: Overview, presentation: Presentation, repeats: Sequence[Result]) -> list[str]:
    method = repeats[0].pair.method
    name = presentation.name(method)
    name += "*" * (method in overview.transductive) + "^" * (method in overview.unknown_as_absent)
    if len(repeats) < overview.repeats:
        name += f" ({len(repeats)} of {overview.repeats})"
    scores = [
        _mean_and_deviation([result.metrics[metric] for result in repeats])
        for metric in presentation.metrics or HEADLINE_METRICS
    ]
    return [name, f"{repeats[0].cell.noise:g}", *scores]


def _seconds(repeats: Sequence[Result], timing: str) -> str:
    if np.isnan(seconds := np.mean([getattr(result, timing) for result in repeats])):
        return ""
    return f"{seconds:.2f}{' with tuning' if repeats[0].fit_includes_tuning else ''}"


def _mean_and_deviation(values: Sequence[float]) -> str:
    defined = [value for value in values if not np.isnan(value)]
    if not defined:
        return "undefined"
    deviation = f" ± {np.std(defined, ddof=1):.3f}" if len(defined) > 1 else ""
    count = f" (n = {len(defined)})" if len(defined) < len(values) else ""
    return f"{np.mean(defined):.3f}{deviation}{count}"
