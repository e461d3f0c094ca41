"""Times an exported tagger beside a scikit-learn pipeline, and measures `mlgcn predict`.

    python -m experiments.benchmarks.timing.serving FILE ...

A FILE is a CSV with the columns id, text, tags and split. Both are fitted to its training rows, and
tag its test rows, which are repeated as often as needed.
"""

import json
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline

import mlgcn

from ..inputs import TEXT_COLUMNS, training_texts
from . import peer_text
from .measure import run_module

_STARTS, _MANY = 5, 20_000
_FILE_ROWS = (10_000, 100_000)

# Each of these defines `tag`, which maps a list of texts to their lists of tags.
_LOADERS = {
    "Export": "import tagger; tag = lambda some: tagger.predict_tags([{'text': t} for t in some])",
    "scikit-learn": (
        "import pickle; pipeline, names = pickle.load(open('peer.pkl', 'rb'));"
        "tag = lambda texts: [names[row].tolist() for row in pipeline.decision_function(texts) > 0]"
    ),
}
_TIMER = """
import json, statistics, time
texts = json.load(open("texts.json"))
def seconds(some):
    start = time.perf_counter()
    tag(some)
    return time.perf_counter() - start
print(statistics.median(seconds([text]) for text in texts[:300]), seconds(texts))
"""


def prepare(path: Path, folder: Path) -> pd.Series:
    """Writes both taggers and the texts to tag into the folder, and returns those texts."""
    data = mlgcn.load_dataset(training_texts(path), **TEXT_COLUMNS)  # type: ignore[arg-type]
    model = mlgcn.fit_best(data, "gcn_plus").model
    mlgcn.save(model, folder / "model.npz")
    mlgcn.export(model, folder / "tagger")
    peer = make_pipeline(peer_text.vectoriser(), OneVsRestClassifier(peer_text.LEARNERS["svm"]))
    fitted = peer.fit(data.x.texts[:, 0], data.y), np.array(data.label_names)
    (folder / "peer.pkl").write_bytes(pickle.dumps(fitted))
    texts = pd.read_csv(path, keep_default_na=False).query("split == 'test'")["text"]
    (folder / "texts.json").write_text(json.dumps(np.resize(texts, _MANY).tolist()))
    return texts


def times(folder: Path, loader: str) -> tuple[float, float, float]:
    """Returns the median seconds to start and tag a text, and to tag one; and those for many."""

    def run(code: str) -> tuple[float, str]:
        start, command = time.perf_counter(), [sys.executable, "-c", f"{loader}\n{code}"]
        printed = subprocess.check_output(command, cwd=folder, text=True)
        return time.perf_counter() - start, printed

    starts = [run("tag(['my card was stolen'])")[0] for _ in range(_STARTS)]
    one, many = map(float, run(_TIMER)[1].split())
    return float(np.median(starts)), one, many


def predicting(folder: Path, texts: pd.Series, suffix: str) -> str:
    """Returns the time and the peak memory of `mlgcn predict` on a small and on a large file."""
    cells = []
    for n in _FILE_ROWS:
        rows, path = pd.DataFrame({"id": range(n), "text": np.resize(texts, n)}), folder / "new"
        if suffix == "jsonl":
            rows.to_json(f"{path}.jsonl", orient="records", lines=True)
        else:
            getattr(rows, f"to_{suffix}")(f"{path}.{suffix}", index=False)
        flags = f"--model={folder / 'model.npz'}", f"--out={folder / 'tagged'}.{suffix}"
        usage = run_module("mlgcn", "predict", f"{path}.{suffix}", *flags)
        cells.append(f"{usage.seconds:.1f} s, {1000 * usage.gigabytes:.0f} MB")
    return " | ".join(cells)


def main(*paths: str) -> None:
    """Prints the lines of the first table for each file, and of the second for the first file."""
    for path in map(Path, paths):
        with tempfile.TemporaryDirectory() as name:
            texts = prepare(path, folder := Path(name))
            for title, loader in _LOADERS.items():
                start, one, many = times(folder, loader)
                figures = f"{start:.2f} s | {1000 * one:.2f} ms | {many:.1f} s"
                print(f"| {path.name.split('.')[0]} | {title} | {figures} |", flush=True)
            for suffix in ("csv", "jsonl", "parquet") if str(path) == paths[0] else ():
                print(f"| {suffix} | {predicting(folder, texts, suffix)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
