"""This checkout's costs beside an earlier one's, in turns, so that a busy spell hits both.

    mkdir ../earlier && git archive COMMIT | tar -x -C ../earlier
    python -m experiments.benchmarks.versus_release ../earlier [--only NAME ...] [--turns=3]

Prints a Markdown table of medians, and each run as it ends on standard error. Commands are timed
whole; an estimator's work is timed without imports or loading. Memory is the process's peak. Every
run has an empty cache directory, so $MLGCN_DATA must hold the study's files.
"""

import argparse
import dataclasses
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from .pages import markdown_table
from .workloads import TOY, Side, Sizes, Work, workloads

_COSTS = {
    "seconds": "Wall seconds",
    "cpu_seconds": "CPU seconds",
    "gigabytes": "Peak GB",
    "megabytes": "Saved MB",
}
_COLUMNS = _COSTS | {"average_precision": "average_precision"}


def take_turns(work: Work, earlier: Path, turns: int) -> Iterator[dict[str, Any]]:
    """Yields the measures of each run. The checkouts take turns at going first."""
    sides = [Side()]
    if not work.is_new:
        sides.insert(0, Side(earlier, is_earlier=True))
    for turn in range(turns):
        for side in reversed(sides) if turn % 2 else sides:
            for part, measures in work.on(side).items():
                title = f"{work.title}: {part}" if part else work.title
                yield {"work": title, "is_earlier": side.is_earlier, **measures}


def side_by_side(runs: pd.DataFrame) -> pd.DataFrame:
    """Returns the medians as "earlier → now", with how many times a cost has shrunk."""
    lines = {}
    for title, of_work in runs.groupby("work", sort=False):
        medians = of_work.drop(columns="work").groupby("is_earlier").median()
        medians = medians.sort_index(ascending=False)
        lines[title] = {
            heading: _change(medians[name].dropna().tolist(), is_cost=name in _COSTS)
            for name, heading in _COLUMNS.items()
            if name in medians
        }
    return pd.DataFrame(lines).T.rename_axis("work")


def _change(values: list[float], is_cost: bool) -> str:
    if not is_cost:
        return " → ".join(f"{value:.4f}" for value in values)
    text = " → ".join(f"{value:,.0f}" if value >= 100 else f"{value:#.3g}" for value in values)
    return f"{text} ({values[0] / values[1]:.2f}x)" if len(values) == 2 else text


def main() -> None:
    """Measures the chosen work. What has ended is printed even if a later run fails."""
    names = list(workloads("", Sizes()))
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("earlier", type=Path, help="a checkout of the earlier commit")
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="the work to do")
    parser.add_argument("--turns", type=int, default=3, help="runs of each")
    parser.add_argument("--method", default="gcn_plus", help="the method that both fit")
    parser.add_argument("--sample", type=int, help="rows that the earlier predicts of the million")
    parser.add_argument("--toy", action="store_true", help="tiny sizes, to see that it all runs")
    options = parser.parse_args()
    if not (options.earlier / "mlgcn").is_dir():
        parser.error(f"{options.earlier} is not a checkout of mlgcn")
    if "study" in options.only and not os.environ.get("MLGCN_DATA"):
        parser.error("set MLGCN_DATA, or the study's time would include its downloads")

    sizes = TOY if options.toy else Sizes()
    sizes = dataclasses.replace(sizes, sample=options.sample or sizes.sample)
    works, runs = workloads(options.method, sizes), []
    try:
        for name in options.only:
            for run in take_turns(works[name], options.earlier.resolve(), options.turns):
                print(run, file=sys.stderr)
                runs.append(run)
    finally:
        if runs:
            print(markdown_table(side_by_side(pd.DataFrame(runs))))


if __name__ == "__main__":
    main()
