"""Times `mlgcn fit` and `mlgcn predict` on a generated CSV of embeddings and tags.

python -m experiments.benchmarks.own_data [METHOD]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from .measure import run_module

TRAINING_ROWS, NEW_ROWS, FEATURES, TAGS, FACTORS = 20_000, 5_000, 384, 30, 16


def write_files(train: Path, new: Path) -> None:
    """Writes rows whose features and tags both follow from a few hidden factors."""
    rng = np.random.RandomState(0)
    factors = rng.standard_normal((TRAINING_ROWS + NEW_ROWS, FACTORS))
    x = np.tanh(factors @ rng.standard_normal((FACTORS, FEATURES)) / 4)
    y = factors @ rng.standard_normal((FACTORS, TAGS)) > 5
    table = pd.DataFrame((x + 0.1 * rng.standard_normal(x.shape)).astype(np.float32)).add_prefix(
        "f"
    )
    table["tags"] = [";".join(f"tag{j}" for j in np.flatnonzero(row)) for row in y]
    table[:TRAINING_ROWS].to_csv(train, index_label="id")
    table[TRAINING_ROWS:].drop(columns="tags").to_csv(new, index_label="id")


def main(method: str = "gcn") -> None:
    """Prints each command's time and peak memory."""
    with tempfile.TemporaryDirectory() as scratch:
        train, new, model, out = (
            Path(scratch, name) for name in ("train.csv", "new.csv", "model.npz", "out.csv")
        )
        write_files(train, new)
        for command in (
            ["fit", str(train), "--tags=tags", "--id=id", f"--method={method}"],
            ["predict", str(new), f"--out={out}"],
        ):
            seconds, _, gigabytes = run_module("mlgcn", *command, f"--model={model}")
            print(f"mlgcn {command[0]}, {method}: {seconds:.1f} s, {gigabytes:.2f} GB")


if __name__ == "__main__":
    main(*sys.argv[1:])
