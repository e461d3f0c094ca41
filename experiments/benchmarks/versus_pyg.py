"""The same fits in mlgcn and in PyTorch Geometric: time, memory and accuracy.

    pip install -e ".[benchmark]"
    python -m experiments.benchmarks.versus_pyg

The two take turns, so that a busy spell on the machine hits both. The peer is spared loading,
splitting and scoring, which mlgcn's whole-command time includes.
"""

import argparse
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

import mlgcn

from .inputs import protocol_rows
from .measure import run_module

AGREEMENT = {"hamming_loss": 0.003, "average_precision": 0.005}


def compare(
    dataset: str, repeats: int, noise: Sequence[float], turns: int, platform: str = "cpu"
) -> bool:
    """Prints the medians over `turns` runs of each, and tells whether their accuracy agrees."""
    trials = protocol_rows(dataset, repeats, tuple(noise))
    runs = []
    with tempfile.TemporaryDirectory() as scratch:
        inputs, outputs = Path(scratch, "trials.npz"), Path(scratch, "scores.npz")
        np.savez(
            inputs,
            x_train=[trial.x_train for trial in trials],
            y_train=[trial.y_train for trial in trials],
            x_test=[trial.x_test for trial in trials],
        )
        truths = [trial.y_test for trial in trials for _ in noise]
        for turn in range(turns):
            out = Path(scratch, str(turn))
            usage = run_module(
                "experiments.main",
                f"--dataset={dataset}",
                f"--repeats={repeats}",
                f"--noise={','.join(map(str, noise))}",
                f"--out={out}",
                environment={"JAX_PLATFORMS": platform},
            )
            ours = pd.read_csv(out / "results.csv")
            ours["fit_seconds"] += ours["predict_seconds"]
            runs.append(
                {"program": "mlgcn", **usage._asdict(), **ours[["fit_seconds", *AGREEMENT]].mean()}
            )

            usage = run_module("experiments.benchmarks.pyg_gcn", inputs, outputs, platform)
            with np.load(outputs) as peer:
                theirs = pd.DataFrame(
                    mlgcn.evaluate(y, s, s > 0.5)
                    for y, s in zip(truths, peer["scores"], strict=True)
                )
                theirs["fit_seconds"] = peer["seconds"]
            runs.append(
                {"program": "PyG", **usage._asdict(), **theirs[["fit_seconds", *AGREEMENT]].mean()}
            )

    medians = pd.DataFrame(runs).groupby("program", sort=False).median()
    print(f"\n{dataset}, {len(truths)} fits\n{pd.DataFrame(runs).round(4).to_string(index=False)}")
    ratio = medians.loc["PyG"] / medians.loc["mlgcn"]
    print(
        f"By medians, a fit is {ratio['fit_seconds']:.1f} times as fast, "
        f"and the whole command {ratio['seconds']:.1f} times"
    )
    gaps = abs(medians.loc["PyG"] - medians.loc["mlgcn"])
    agrees = all(gaps[name] <= limit for name, limit in AGREEMENT.items())
    print(f"Accuracy {'agrees' if agrees else 'DIFFERS'}: the limits are {AGREEMENT}")
    return agrees


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--turns", type=int, default=3, help="runs of each program")
    sys.exit(not compare("yeast", 10, (0, 0.06, 0.12), parser.parse_args().turns))
