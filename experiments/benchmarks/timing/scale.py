"""Time, memory, recall and accuracy of one `gcn` fit against the rows, with either search.

    python -m experiments.benchmarks.timing.scale --plot=docs/results/figures/scale.png

Each point is a run of the experiment runner on `synthetic`, in a process of its own.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from mlgcn.data.catalogue.synthetic import Synthetic
from mlgcn.runtime.resources import DEFAULT_RESOURCES

from .measure import run_module
from .runs import run_experiment


def measure(recipe: Synthetic, search: str) -> dict[str, object]:
    """Runs one fit, and then its search alone. `training_s` is the difference of their times."""
    flags = [f"--dataset={recipe.name}", f"--search={search}", "--repeats=1", "--noise=0"]
    [result] = run_experiment(*flags).itertuples()
    with tempfile.TemporaryDirectory() as scratch:
        saved = Path(scratch, "search.npz")
        run_module(f"{__package__}.timed_search", recipe.name, search, saved)
        with np.load(saved) as timed:
            search_seconds, recall = float(timed["seconds"]), float(timed["recall"])
    return {
        "rows": recipe.rows,
        "search": search,
        "search_s": search_seconds,
        "training_s": result.fit_seconds - search_seconds,
        "command_s": result.seconds,
        "peak_gb": result.gigabytes,
        "recall": recall,
        "average_precision": result.average_precision,
    }


def plot(results: pd.DataFrame, path: Path) -> None:
    """Draws time and peak memory against the rows."""
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    time, memory = figure.subplots(1, 2)
    for search, marks, colour in [("exact", "s-", "#D55E00"), ("approximate", "o-", "#0072B2")]:
        runs, label = results[results.search == search], f"{search} search"
        time.loglog(runs.rows, runs.search_s, marks, color=colour, label=label)
        memory.plot(runs.rows, runs.peak_gb, marks, color=colour, label=label)
    runs = results[results.search == "approximate"]
    time.loglog(runs.rows, runs.training_s, "^-", color="#555555", label="training")
    time.set(ylabel="seconds", title="Time of one fit")
    memory.set(ylabel="GB", title="Peak memory of the command", xlim=0, ylim=0)
    time.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    time.xaxis.set_minor_formatter(NullFormatter())
    memory.locator_params(axis="x", nbins=5)
    for axes in (time, memory):
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axes.set_xlabel("rows")
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
    figure.savefig(path, dpi=130)


def main() -> None:
    """Prints a row for each size and search."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--rows", type=int, nargs="+", default=[30_000, 100_000, 300_000, 10**6])
    parser.add_argument("--features", type=int, default=64)
    parser.add_argument("--labels", type=int, default=20)
    parser.add_argument("--most_exact", type=int, default=300_000, help="rows to search exactly")
    parser.add_argument("--plot", type=Path, help="where to draw the figure")
    options = parser.parse_args()
    if min(options.rows) < (least := DEFAULT_RESOURCES.least_rows_to_shard):
        parser.error(f"below {least:,} rows, the search is not a separate step")

    results = pd.DataFrame(
        measure(Synthetic(rows=rows, features=options.features, labels=options.labels), search)
        for rows in options.rows
        for search in ("exact", "approximate")
        if search == "approximate" or rows <= options.most_exact
    )
    print(results.round(4).to_string(index=False))
    if options.plot:
        plot(results, options.plot)


if __name__ == "__main__":
    main()
