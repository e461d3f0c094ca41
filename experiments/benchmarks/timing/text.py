"""Times `mlgcn fit` on tagged text beside scikit-learn, and the tagging of one new text.

    python -m experiments.benchmarks.timing.text FILE ...

A FILE is a CSV with the columns id, text, tags and split, of which the training rows are used.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import mlgcn

from ..inputs import TEXT_COLUMNS, training_texts
from . import peer_text
from .measure import run_module

_TIMED_TEXTS = 200


def seconds_to_tag(saved: Path, texts: pd.Series) -> float:
    """Returns the median time that a loaded model takes for one text."""
    model, seconds = mlgcn.load(saved), []
    for text in texts:
        start = time.perf_counter()
        model.predict_tags([text])
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds))


def main(*paths: str) -> None:
    """Prints a line of the table for each file."""
    flags = [f"--{flag}={column}" for flag, column in TEXT_COLUMNS.items()]
    for path in map(Path, paths):
        rows = training_texts(path)
        with tempfile.TemporaryDirectory() as folder:
            train, saved = Path(folder, "train.csv"), Path(folder, "model.npz")
            rows.to_csv(train, index=False)
            ours = run_module("mlgcn", "fit", train, *flags, f"--model={saved}")
            peers = [run_module(peer_text.__name__, train, name) for name in peer_text.LEARNERS]
            seconds = seconds_to_tag(saved, rows["text"][:_TIMED_TEXTS])
            megabytes = saved.stat().st_size / 1e6
        theirs = " | ".join(f"{peer.cpu_seconds:.1f}" for peer in peers)
        print(
            f"| {path.name.split('.')[0]} | {ours.cpu_seconds:.1f} | {theirs} "
            f"| {ours.gigabytes:.1f} GB | {megabytes:.0f} MB | {1000 * seconds:.0f} ms |",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
