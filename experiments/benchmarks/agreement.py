"""Whether another device finds the CPU's neighbours, and reaches its scores.

Each side runs in a process of its own, which this module is too:
python -m experiments.benchmarks.agreement DATASET NEIGHBOURS.npy
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import mlgcn
from mlgcn.metrics import HEADLINE_METRICS

from .measure import run_module
from .workloads import Side, Work

# The second is large enough to be searched by tiles.
GRAPHS = {"small": "yeast", "large": "synthetic:rows=70000"}
METHODS = "gcn,gcn_inductive,gcn_plus,mlknn,br"
# Rounding may swap two neighbours that are all but equally far, and so move a few test rows.
DISTANCE_TOLERANCE, METRIC_TOLERANCE = 1e-5, 0.005


def neighbours_agree(dataset: str, platform: str) -> bool:
    """Compares each row's neighbours by their float64 distances, so that near ties may swap."""
    x, found = mlgcn.load_dataset(dataset).x, []
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "neighbours.npy")
        for side in ("cpu", platform):
            run_module(__name__, dataset, path, environment={"JAX_PLATFORMS": side})
            found.append(np.load(path))
    wrong = count_disagreements(x, *found)
    same = np.mean(np.all(np.sort(found[0]) == np.sort(found[1]), axis=1))
    print(f"{dataset}: {same:.3%} of rows have the same neighbours; {wrong} differ beyond a tie")
    return not wrong


def count_disagreements(x: np.ndarray, first: np.ndarray, second: np.ndarray) -> int:
    """Counts the rows of `x` whose two lists of neighbours [n, k] are not equally near."""
    near, other = (np.sort(((x[found] - x[:, None]) ** 2).sum(axis=2)) for found in (first, second))
    return int(np.sum(~np.isclose(near, other, rtol=DISTANCE_TOLERANCE, atol=0).all(axis=1)))


def metrics_agree(platform: str) -> bool:
    """Compares each method's mean scores over a short yeast sweep."""
    means = []
    for side in ("cpu", platform):
        with tempfile.TemporaryDirectory() as out:
            flags = [f"--methods={METHODS}", "--repeats=2", "--noreport", f"--out={out}"]
            run_module("experiments.main", *flags, environment={"JAX_PLATFORMS": side})
            results = pd.read_csv(Path(out, "results.csv"))
        means.append(results.groupby("method")[list(HEADLINE_METRICS)].mean())
    gaps = abs(means[0] - means[1])
    print(f"Differences in the mean scores, allowed {METRIC_TOLERANCE}:\n{gaps.round(5)}")
    return bool((gaps <= METRIC_TOLERANCE).all(axis=None))


def work_agrees(work: Work, platform: str) -> bool:
    """Times the work on the CPU and on the platform, and compares its average precision."""
    on_cpu, on_device = (pd.DataFrame(work.on(Side(platform=side))).T for side in ("cpu", platform))
    both = pd.concat([on_cpu, on_device], keys=["cpu", platform])
    print(f"\n{work.title}\n{both.round(4).to_string(na_rep='')}")
    # The last part is the one that predicts.
    gap = abs(on_cpu["average_precision"].iloc[-1] - on_device["average_precision"].iloc[-1])
    return bool(gap <= METRIC_TOLERANCE)


if __name__ == "__main__":
    np.save(sys.argv[2], mlgcn.learn_graph(mlgcn.load_dataset(sys.argv[1]).x).indices)
