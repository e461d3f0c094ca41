"""Times `mlgcn fit` on tagged text, and the tagging of one new text.

    python -m experiments.benchmarks.timing.text FILE [MORE FLAGS OF mlgcn fit]

FILE is a CSV with the columns id, text, tags and split. Its training rows are used as they are,
and then mixed into ten times as many texts, and into texts that are thirty times as long.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import mlgcn

from ..inputs import TEXT_COLUMNS, training_texts
from .measure import run_module

_MORE_ROWS, _TEXTS_IN_A_LONG_ONE, _TIMED_TEXTS = 10, 30, 200


def mixed(rows: pd.DataFrame, count: int, texts: int, share: float) -> pd.DataFrame:
    """Makes `count` rows, each from a `share` of the words of several random `texts`.

    A new row has the tags of the first of its texts.
    """
    rng, words = np.random.RandomState(0), rows["text"].str.split().tolist()
    sources = rng.randint(len(rows), size=(count, texts))
    kept = ([word for i in row for word in words[i] if rng.rand() < share] for row in sources)
    tags = rows["tags"].to_numpy()[sources[:, 0]]
    return pd.DataFrame({"id": range(count), "text": list(map(" ".join, kept)), "tags": tags})


def seconds_to_tag(saved: Path, texts: pd.Series) -> float:
    """Returns the median time that a loaded model takes for one text."""
    model, seconds = mlgcn.load(saved), []
    for text in texts:
        start = time.perf_counter()
        model.predict_tags([text])
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds))


def main(path: str, *more_flags: str) -> None:
    """Prints a line of the table for each of the three sets of texts."""
    rows = training_texts(Path(path))
    more = mixed(rows, _MORE_ROWS * len(rows), texts=2, share=0.5)
    longer = mixed(rows, len(rows), texts=_TEXTS_IN_A_LONG_ONE, share=1)
    flags = [*(f"--{flag}={column}" for flag, column in TEXT_COLUMNS.items()), *more_flags]
    for each in (rows, more, longer):
        with tempfile.TemporaryDirectory() as folder:
            train, saved = Path(folder, "train.csv"), Path(folder, "model.npz")
            each.to_csv(train, index=False)
            usage = run_module("mlgcn", "fit", train, *flags, f"--model={saved}")
            seconds = seconds_to_tag(saved, each["text"][:_TIMED_TEXTS])
            words, megabytes = each["text"].str.split().str.len().mean(), saved.stat().st_size / 1e6
        print(
            f"| {len(each):,} of {words:.0f} words | {usage.seconds:.0f} s "
            f"| {usage.gigabytes:.1f} GB | {megabytes:.0f} MB | {1000 * seconds:.0f} ms |"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
