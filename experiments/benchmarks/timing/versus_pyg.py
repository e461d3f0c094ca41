"""The same fits in mlgcn and in PyTorch Geometric: time, memory and accuracy.

    pip install -e ".[benchmark]"
    python -m experiments.benchmarks.timing.versus_pyg

Only mlgcn's whole-command time includes loading, splitting and scoring.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import mlgcn

from ..inputs import protocol_rows
from .measure import run_module
from .runs import compare_programs, run_experiment

LIMITS = {"hamming_loss": 0.003, "average_precision": 0.005}
YEAST_SWEEP = ("yeast", 10, (0, 0.06, 0.12))


def compare(
    dataset: str, repeats: int, noise: tuple[float, ...], platform: str = "cpu", turns: int = 1
) -> bool:
    """Prints both programs' figures, and tells whether their scores agree."""
    flags = [f"--dataset={dataset}", f"--repeats={repeats}", f"--noise={','.join(map(str, noise))}"]
    x_train, y_train, x_test, y_test = zip(*protocol_rows(dataset, repeats, noise), strict=True)
    truths = [y for y in y_test for _ in noise]

    def ours() -> pd.DataFrame:
        results = run_experiment(*flags, platform=platform)
        results["fit_seconds"] += results.pop("predict_seconds")  # The peer times them together.
        return results

    def peer() -> pd.DataFrame:
        with tempfile.TemporaryDirectory() as scratch:
            inputs, outputs = Path(scratch, "trials.npz"), Path(scratch, "scores.npz")
            np.savez(inputs, x_train=x_train, y_train=y_train, x_test=x_test)
            usage = run_module(f"{__package__}.pyg_gcn", inputs, outputs, platform)
            found = dict(np.load(outputs))
        pairs = zip(truths, found["scores"], strict=True)
        results = pd.DataFrame(mlgcn.evaluate(y, scores, scores > 0.5) for y, scores in pairs)
        return results.assign(fit_seconds=found["seconds"], **usage._asdict())

    return compare_programs({"mlgcn": ours, "PyTorch Geometric": peer}, LIMITS, turns)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--turns", type=int, default=3, help="runs of each program")
    sys.exit(not compare(*YEAST_SWEEP, turns=parser.parse_args().turns))
