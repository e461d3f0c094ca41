"""Time, memory, recall and accuracy of one `gcn` fit against the rows, with either search.

    python -m experiments.benchmarks.scale --plot=docs/figures/scale.png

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


def measure(recipe: Synthetic, search: str) -> dict[str, object]:
    """Runs one fit, and then its search alone. `training_s` is the difference of their times."""
    with tempfile.TemporaryDirectory() as scratch:
        saved, out = Path(scratch, "search.npz"), Path(scratch, "out")
        flags = [f"--dataset={recipe.name}", f"--search={search}", "--repeats=1", "--noise=0"]
        usage = run_module("experiments.main", *flags, f"--out={out}")
        [result] = pd.read_csv(out / "results.csv").itertuples()
        run_module("experiments.benchmarks.timed_search", recipe.name, search, saved)
        with np.load(saved) as timed:
            search_seconds, recall = float(timed["seconds"]), float(timed["recall"])
    return {
        "rows": recipe.rows,
        "search": search,
        "search_s": search_seconds,
        "training_s": result.fit_seconds - search_seconds,
        "command_s": usage.seconds,
        "peak_gb": usage.gigabytes,
        "recall": recall,
        "average_precision": result.average_precision,
    }


def plot(results: pd.DataFrame, path: Path) -> None:
    """Draws time and peak memory against the rows."""
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    time, memory = figure.subplots(1, 2)
    exact, approximate = (results[results.search == name] for name in ("exact", "approximate"))
    time.loglog(exact.rows, exact.search_s, "s-", color="#D55E00", label="exact search")
    time.loglog(
        approximate.rows, approximate.search_s, "o-", color="#0072B2", label="approximate search"
    )
    time.loglog(approximate.rows, approximate.training_s, "^-", color="#555555", label="training")
    time.set(ylabel="seconds", title="Time of one fit")
    memory.plot(exact.rows, exact.peak_gb, "s-", color="#D55E00", label="exact search")
    memory.plot(
        approximate.rows, approximate.peak_gb, "o-", color="#0072B2", label="approximate search"
    )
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
        parser.error(f"below {least:,} rows, the search is no step of its own")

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
