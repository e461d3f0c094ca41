"""Tuning on yeast, beside scikit-learn and PyTorch Geometric on the same grids and folds.

    pip install -e ".[benchmark]"
    python -m experiments.benchmarks.tuning

Each time is that of a whole process, with its imports and its compiling. The programs take turns.
The peers are handed their splits and folds, which mlgcn's time includes.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from mlgcn.selection.fitting import prepare_for
from mlgcn.selection.out_of_fold import folds_of

from ..fits import PairFits
from ..options import parse_flags, read_config
from ..results.store import Store
from ..sweep import Cell, load_sweep
from .measure import run_module

# Two networks start from different weights, and may choose differently among near ties.
AGREEMENT = {"br": 0.001, "gcn": 0.01}


def compare(method: str, repeats: int, turns: int) -> bool:
    """Prints the medians over `turns` runs of each, and tells whether their accuracy agrees."""
    flags = [
        f"--methods={method}",
        f"--repeats={repeats}",
        "--dataset=yeast",
        "--noise=0",
        "--tune",
    ]
    runs = []
    with tempfile.TemporaryDirectory() as scratch:
        splits, results = Path(scratch, "splits.npz"), Path(scratch, "results.json")
        grid = _write_splits(flags, splits)
        for turn in range(turns):
            out = Path(scratch, str(turn))
            usage = run_module("experiments.main", *flags, f"--out={out}")
            ours = Store(out).results()
            accuracy = np.mean([result.metrics["average_precision"] for result in ours])
            runs.append({"program": "mlgcn", **usage._asdict(), "average_precision": accuracy})

            usage = run_module("experiments.benchmarks.peer_search", method, grid, splits, results)
            theirs = json.loads(results.read_text())
            accuracy = np.mean([result["average_precision"] for result in theirs])
            runs.append({"program": "peer", **usage._asdict(), "average_precision": accuracy})

    print(f"\n{method}, {repeats} repeats of {grid}")
    print(pd.DataFrame(runs).round(4).to_string(index=False))
    same = sum(result.chosen == theirs[result.cell.repeat]["chosen"] for result in ours)
    medians = pd.DataFrame(runs).groupby("program").median()
    ratio = medians.seconds["peer"] / medians.seconds["mlgcn"]
    print(f"By medians, {ratio:.1f} times as fast; the same choice in {same} of {repeats} repeats")
    return bool(np.ptp(medians.average_precision) <= AGREEMENT[method])


def _write_splits(flags: list[str], path: Path) -> str:
    """Stores the rows and folds that the runner uses, and returns its grid as JSON."""
    sweep = load_sweep(read_config(parse_flags(flags), flags))
    fits = PairFits(sweep, sweep.pairs[0])
    tuning, cells = (
        fits.recipe.tuning,
        [Cell(0, repeat) for repeat in range(sweep.config.repeats)],
    )
    assert tuning is not None
    problems = [prepare_for(fits.recipe, fits.problem(cell)).problem for cell in cells]
    np.savez(
        path,
        x=fits.data.x,
        y=fits.data.y,
        train=[problem.rows for problem in problems],
        folds=[folds_of(problem, tuning.folds) for problem in problems],
        test=[split.test for split in sweep.splits[fits.pair.dataset]],
    )
    return json.dumps(tuning.grid)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--turns", type=int, default=3, help="runs of each program")
    parser.add_argument("--methods", nargs="+", choices=AGREEMENT, default=[*AGREEMENT])
    parser.add_argument("--repeats", type=int, default=10, help="splits in each run")
    options = parser.parse_args()
    agreed = [compare(method, options.repeats, options.turns) for method in options.methods]
    print("Accuracy agrees" if all(agreed) else f"Accuracy DIFFERS by more than {AGREEMENT}")
    sys.exit(not all(agreed))
