"""Tuning on yeast, beside scikit-learn and PyTorch Geometric on the same grids and folds.

    pip install -e ".[benchmark]"
    python -m experiments.benchmarks.timing.tuning

Each time is that of a whole process, with its imports and its compiling. Only mlgcn's includes
making the splits and folds.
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

from ...fits import PairFits
from ...options import parse_flags, read_config
from ...sweep import Cell, load_sweep
from .measure import run_module
from .runs import compare_programs, run_experiment

# How far apart the average precisions may be. Two networks start from different weights, and so
# may choose differently among near ties.
LIMITS = {"br": 0.001, "gcn": 0.01}


def compare(method: str, repeats: int, turns: int) -> bool:
    """Prints both programs' figures, and tells whether their scores agree."""
    flags = f"--dataset=yeast --methods={method} --repeats={repeats} --noise=0 --tune".split()
    with tempfile.TemporaryDirectory() as scratch:
        splits, results = Path(scratch, "splits.npz"), Path(scratch, "results.json")
        grid = _write_splits(flags, splits)

        def peer() -> pd.DataFrame:
            usage = run_module(f"{__package__}.peer_search", method, grid, splits, results)
            return pd.read_json(results).assign(**usage._asdict())

        print(f"{method}, {repeats} repeats of {grid}")
        programs = {"mlgcn": lambda: run_experiment(*flags), "peer": peer}
        return compare_programs(programs, {"average_precision": LIMITS[method]}, turns)


def _write_splits(flags: list[str], path: Path) -> str:
    """Stores the rows and folds that the runner uses, and returns its grid as JSON."""
    sweep = load_sweep(read_config(parse_flags(flags), flags))
    fits = PairFits(sweep, sweep.pairs[0])
    tuning = fits.recipe.tuning
    assert tuning is not None
    cells = [Cell(0, repeat) for repeat in range(sweep.config.repeats)]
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
    parser.add_argument("--methods", nargs="+", choices=LIMITS, default=[*LIMITS])
    parser.add_argument("--repeats", type=int, default=10, help="splits in each run")
    options = parser.parse_args()
    agreed = [compare(method, options.repeats, options.turns) for method in options.methods]
    sys.exit(not all(agreed))
