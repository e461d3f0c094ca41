"""This checkout beside an earlier one, in turns, so that a busy spell on the machine hits both.

git worktree add ../earlier COMMIT
python -m experiments.benchmarks.versus_release ../earlier
"""

import argparse
import contextlib
import tempfile
from pathlib import Path

import pandas as pd

from .measure import run_module

_THIS_CHECKOUT = Path(__file__).parents[2]


def yeast_command(checkout: Path, cache: Path) -> dict[str, float]:
    """Runs the README's first command, with the user's cache directory at `cache`."""
    variables = {
        "PYTHONPATH": str(checkout),
        "XDG_CACHE_HOME": str(cache),
        "JAX_ENABLE_COMPILATION_CACHE": "true",
    }
    with tempfile.TemporaryDirectory() as out, contextlib.chdir(checkout):
        usage = run_module("experiments.main", f"--out={out}", environment=variables)
        means = pd.read_csv(Path(out, "results.csv")).mean(numeric_only=True)
    return {
        "command_s": usage.seconds,
        "fit_s": means["fit_seconds"],
        "peak_gb": usage.gigabytes,
        "average_precision": means["average_precision"],
    }


def main(earlier: Path, turns: int) -> None:
    """Prints every run, and then the medians."""
    runs = []
    for _ in range(turns):
        with tempfile.TemporaryDirectory() as cache:
            for name, checkout in [
                ("earlier", earlier.resolve()),
                ("empty cache", _THIS_CHECKOUT),
                ("warm cache", _THIS_CHECKOUT),
            ]:
                runs.append({"run": name, **yeast_command(checkout, Path(cache))})
    table = pd.DataFrame(runs)
    print(table.round(4), table.groupby("run").median().round(4), sep="\n\nMedians\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("earlier", type=Path, help="a checkout of the earlier commit")
    parser.add_argument("--turns", type=int, default=5, help="runs of each")
    main(**vars(parser.parse_args()))
