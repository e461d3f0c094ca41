"""Measures tagging on CSV files with the columns id, text, tags and split, as in `docs/text.md`.

    python -m experiments.benchmarks.text scores FILE ... [--encoder=NAME]
    python -m experiments.benchmarks.text rules FILE ...
    python -m experiments.benchmarks.text audit FILE ...
    python -m experiments.benchmarks.text cost FILE ...

Each prints a Markdown table. `audit` and `cost` use only the training rows.
"""

import argparse
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC

import mlgcn
from mlgcn.data import Dataset
from mlgcn.features.blocks import RawRows
from mlgcn.features.preprocessor import Preprocessor
from mlgcn.features.transformer import Preprocessing

from .measure import run_module
from .pages import markdown_table

Lines = Iterator[tuple[str, dict[str, str]]]

_COLUMNS = {"tags": "tags", "id": "id", "text": "text"}
_SCORES = {
    "micro_f1": "Micro F1",
    "macro_f1": "Macro F1",
    "average_precision": "average_precision",
    "mean_average_precision": "mean_average_precision",
}
_DECISIONS = {
    "micro_precision": "Precision",
    "micro_recall": "Recall",
    "micro_f1": "Micro F1",
    "macro_f1": "Macro F1",
}
_RULES = (None, "micro_f1", "tuned", "precision:0.8", "precision:0.9")
_PLANTED, _PLANTINGS = 120, 3
_LOGISTIC_CS = (1, 10, 100)
_MORE_ROWS, _TEXTS_IN_A_LONG_ONE, _TIMED_TEXTS = 10, 30, 200


def scores(path: Path, encoder: str | None) -> Lines:
    """Scores `gcn_plus` and a linear SVM, which gets the same features, on the test rows."""
    x, y, new_x, new_y = _parts(_load(path, encoder))
    model = mlgcn.make_classifier("gcn_plus").fit(x, y)
    ours = mlgcn.evaluate(new_y, model.decision_function(new_x), model.predict(new_x))
    yield "`gcn_plus`", _cells(ours, _SCORES)
    seen, new = _vectorised(x, new_x)
    margins = OneVsRestClassifier(LinearSVC(C=0.5)).fit(seen, y).decision_function(new)
    yield "`LinearSVC`", _cells(mlgcn.evaluate(new_y, margins, margins > 0), _SCORES)


def rules(path: Path, encoder: str | None) -> Lines:
    """Scores each rule's labels on the test rows."""
    x, y, new_x, new_y = _parts(_load(path, encoder))
    for rule in _RULES:
        model = mlgcn.make_classifier("gcn_plus", threshold=rule).fit(x, y)
        found = mlgcn.evaluate(new_y, model.decision_function(new_x), model.predict(new_x))
        withheld = {"Tags withheld": f"{np.isposinf(model.thresholds_).sum()} of {y.shape[1]}"}
        yield f"`{rule}`" if rule else "The default", _cells(found, _DECISIONS) | withheld


def audit(path: Path, encoder: str | None) -> Lines:
    """Counts the planted errors among as many top suspects. Half add a tag, and half drop one."""
    rows, found = _training_rows(path), []
    data = mlgcn.load_dataset(rows, encoder=encoder, **_COLUMNS)  # type: ignore[arg-type]
    truth, [features] = data.y.copy(), _vectorised(data.x)
    for seed in range(_PLANTINGS):
        rng, data.y[:] = np.random.RandomState(seed), truth
        for value in (0, 1):
            cells = rng.choice(np.flatnonzero(truth == value), _PLANTED // 2, replace=False)
            data.y.flat[cells] = 1 - value
        is_planted = data.y != truth
        suspects = mlgcn.audit(data, top=_PLANTED)
        hits = [is_planted[each.row, data.label_names.index(each.tag)] for each in suspects]
        counts = {"`mlgcn audit`": sum(hits)}
        for c in _LOGISTIC_CS:
            rival = OneVsRestClassifier(LogisticRegression(C=c, solver="liblinear"))
            folds = KFold(3, shuffle=True, random_state=seed)
            left_out = cross_val_predict(rival, features, data.y, cv=folds, method="predict_proba")
            worst = np.argsort(-abs(data.y - left_out), axis=None)[:_PLANTED]
            counts[f"Logistic regression, C = {c}"] = is_planted.flat[worst].sum()
        found.append(counts)
    for name, each in pd.DataFrame(found).items():
        yield str(name), {f"Found, of {_PLANTED}": ", ".join(map(str, each))}


def cost(path: Path, encoder: str | None) -> Lines:
    """Times `mlgcn fit` and the tagging of one text, also on more texts and on longer ones."""
    rows = _training_rows(path)
    more = _joined(rows, _MORE_ROWS * len(rows), texts=2, share=0.5)
    longer = _joined(rows, len(rows), texts=_TEXTS_IN_A_LONG_ONE, share=1)
    flags = [f"--{k}={v}" for k, v in (_COLUMNS | {"encoder": encoder}).items() if v]
    for each in (rows, more, longer):
        with tempfile.TemporaryDirectory() as folder:
            train, saved = Path(folder, "train.csv"), Path(folder, "model.npz")
            each.to_csv(train, index=False)
            usage = run_module("mlgcn", "fit", train, *flags, f"--model={saved}")
            seconds = _seconds_to_tag(saved, each["text"][:_TIMED_TEXTS].tolist())
            yield (
                f"{len(each):,} of {each['text'].str.split().str.len().mean():.0f} words",
                {
                    "`mlgcn fit`": f"{usage.seconds:.0f} s",
                    "Peak memory": f"{usage.gigabytes:.1f} GB",
                    "Saved": f"{saved.stat().st_size / 1e6:.0f} MB",
                    "One new text": f"{1000 * seconds:.0f} ms",
                },
            )


def _load(path: Path, encoder: str | None) -> Dataset:
    return mlgcn.load_dataset(path, split_column="split", encoder=encoder, **_COLUMNS)  # type: ignore[arg-type]


def _parts(data: Dataset) -> tuple:
    is_test = data.standard_test
    assert is_test is not None
    return data.x[~is_test], data.y[~is_test], data.x[is_test], data.y[is_test]


def _training_rows(path: Path) -> pd.DataFrame:
    rows = pd.read_csv(path, dtype=str, keep_default_na=False)
    return rows.loc[rows["split"] == "train", list(_COLUMNS)]


def _vectorised(training: RawRows, *others: RawRows) -> list[csr_matrix]:
    """Returns the features that mlgcn's methods get, with the 32-bit indices of liblinear."""
    fitted, transformed = Preprocessor.fit(Preprocessing(), training)
    found = (csr_matrix(x, dtype=float) for x in (transformed, *map(fitted.apply, others)))
    return [
        csr_matrix((x.data, x.indices.astype("i4"), x.indptr.astype("i4")), x.shape) for x in found
    ]


def _joined(rows: pd.DataFrame, count: int, texts: int, share: float) -> pd.DataFrame:
    """Makes each of so many rows from a `share` of the words of random `texts`.

    It has the first one's tags.
    """
    rng, words = np.random.RandomState(0), rows["text"].str.split().tolist()
    sources = rng.randint(len(rows), size=(count, texts))
    kept = ([word for i in row for word in words[i] if rng.rand() < share] for row in sources)
    tags = rows["tags"].to_numpy()[sources[:, 0]]
    return pd.DataFrame({"id": range(count), "text": list(map(" ".join, kept)), "tags": tags})


def _seconds_to_tag(saved: Path, texts: list[str]) -> float:
    model, seconds = mlgcn.load(saved), []
    for text in texts:
        start = time.perf_counter()
        model.predict_tags([text])
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds))


def _cells(found: dict[str, float], titles: dict[str, str]) -> dict[str, str]:
    return {title: f"{found[name]:.3f}" for name, title in titles.items()}


def main() -> None:
    """Prints one table for all the files."""
    studies = {
        "scores": (scores, "method"),
        "rules": (rules, "rule"),
        "audit": (audit, "method"),
        "cost": (cost, "texts"),
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("study", choices=studies)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--encoder", help="a sentence-transformers model")
    options = parser.parse_args()
    study, heading = studies[options.study]
    warnings.simplefilter("ignore", mlgcn.Notice)
    lines = {
        (path.stem, name): cells
        for path in options.files
        for name, cells in study(path, options.encoder)
    }
    print(markdown_table(pd.DataFrame(lines).T.rename_axis(["data set", heading])))


if __name__ == "__main__":
    main()
