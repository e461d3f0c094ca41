"""`gcn` and `sage` on given graphs, in mlgcn and in PyTorch Geometric: time, memory and accuracy.

    pip install -e ".[benchmark]"
    python -m experiments.benchmarks.timing.graphs

Each program is timed as a whole process, with no compile cache.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import mlgcn

from .measure import run_module
from .runs import compare_programs, run_experiment

LIMITS = {"mean_average_precision": 0.015, "average_precision": 0.015}
# Both have the settings of the peer, which are sage's defaults.
METHODS = {"gcn": "gcn:hidden=128:activation=relu:loss=bce:bias=true:dropout=0.5", "sage": "sage"}


def compare(dataset: str, kind: str, repeats: int, turns: int) -> bool:
    """Prints both programs' figures, and tells whether their scores agree."""
    data = mlgcn.load_dataset(dataset)
    y = data.y[data.standard_test]

    def ours() -> pd.DataFrame:
        flags = [f"--dataset={dataset}", f"--methods={METHODS[kind]}", f"--repeats={repeats}"]
        return run_experiment(*flags, "--split=standard", "--noise=0", platform="cpu")

    def peer() -> pd.DataFrame:
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "scores.npy")
            usage = run_module(f"{__package__}.pyg_graphs", dataset, kind, repeats, path)
            results = pd.DataFrame(mlgcn.evaluate(y, each, each > 0.5) for each in np.load(path))
        return results.assign(**usage._asdict())

    print(f"{kind} on {dataset}")
    return compare_programs({"mlgcn": ours, "PyTorch Geometric": peer}, LIMITS, turns)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--datasets", default="humloc,pcg,blogcatalog")
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--turns", type=int, default=1, help="runs of each program")
    given = parser.parse_args()
    pairs = [(name, kind) for name in given.datasets.split(",") for kind in METHODS]
    sys.exit(not all([compare(*pair, given.repeats, given.turns) for pair in pairs]))  # noqa: C419
