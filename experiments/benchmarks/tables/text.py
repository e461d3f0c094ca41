"""Scores tagging on CSV files with the columns id, text, tags and split.

    python -m experiments.benchmarks.tables.text scores|rules|audit FILE ... [--encoder=NAME]

Each study prints a Markdown table of `docs/results/text.md`. `audit` uses only the training rows.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix, hstack
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier

import mlgcn
from mlgcn.data import Dataset
from mlgcn.features.blocks import RawRows
from mlgcn.features.preprocessor import Preprocessor
from mlgcn.features.transformer import Preprocessing
from mlgcn.workflows.audit import error_log_odds

from ..inputs import TEXT_COLUMNS, training_texts
from ..timing import peer_text
from .pages import markdown_table

Lines = Iterator[tuple[str, dict[str, str]]]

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
_RULES = ("own", "micro_f1", "tuned", "precision:0.8", "precision:0.9")
_PLANTED, _PLANTINGS = 120, 3
_LOGISTIC_CS = (1, 10, 100)
# A rival's suspects are ranked in the usual way and in ours, and the better count is taken.
_DOUBTS = (lambda y, scores: abs(y - scores), error_log_odds)


def scores(path: Path, encoder: str | None) -> Lines:
    """Scores `gcn_plus` and the class-weighted rivals on the test rows, under cuts for micro F1."""
    x, y, new_x, new_y = _parts(_load(path, encoder))
    model = mlgcn.make_classifier("gcn_plus", threshold="micro_f1").fit(x, y)
    ours = mlgcn.evaluate(new_y, model.decision_function(new_x), model.predict(new_x))
    yield "`gcn_plus`", _cells(ours, _SCORES)
    terms = peer_text.vectoriser()
    seen, new = terms.fit_transform(x.texts[:, 0]), terms.transform(new_x.texts[:, 0])
    if encoder:
        seen = hstack([seen, csr_matrix(x.embeddings[:, 0])], format="csr")
        new = hstack([new, csr_matrix(new_x.embeddings[:, 0])], format="csr")
    for name, learner in peer_text.LEARNERS.items():
        peer = peer_text.fit(name, seen, y)
        margins = peer.model.decision_function(new)
        theirs = mlgcn.evaluate(new_y, margins, margins >= peer.cut)
        yield f"`{type(learner).__name__}`", _cells(theirs, _SCORES)


def rules(path: Path, encoder: str | None) -> Lines:
    """Scores each rule's labels on the test rows."""
    x, y, new_x, new_y = _parts(_load(path, encoder))
    fitted = mlgcn.make_classifier("gcn_plus", threshold="micro_f1").fit(x, y)
    for rule in _RULES:
        model = fitted.with_rule(rule)
        found = mlgcn.evaluate(new_y, model.decision_function(new_x), model.predict(new_x))
        withheld = {"Tags withheld": f"{np.isposinf(model.thresholds_).sum()} of {y.shape[1]}"}
        yield f"`{rule}`", _cells(found, _DECISIONS) | withheld


def audit(path: Path, encoder: str | None) -> Lines:
    """Adds and removes tags at random, and counts those errors among the top suspects."""
    rows, found = training_texts(path), []
    data = mlgcn.load_dataset(rows, encoder=encoder, **TEXT_COLUMNS)  # type: ignore[arg-type]
    truth, features = data.y.copy(), _vectorised(data.x)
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
            scores = cross_val_predict(rival, features, data.y, cv=folds, method="predict_proba")
            orders = (np.argsort(-doubts(data.y, scores), axis=None) for doubts in _DOUBTS)
            found_by_each = (is_planted.flat[order[:_PLANTED]].sum() for order in orders)
            counts[f"Logistic regression, C = {c}"] = max(found_by_each)
        found.append(counts)
    for name, each in pd.DataFrame(found).items():
        yield str(name), {f"Found, of {_PLANTED}": ", ".join(map(str, each))}


def _load(path: Path, encoder: str | None) -> Dataset:
    return mlgcn.load_dataset(path, split_column="split", encoder=encoder, **TEXT_COLUMNS)  # type: ignore[arg-type]


def _parts(data: Dataset) -> tuple:
    is_test = data.standard_test
    assert is_test is not None
    return data.x[~is_test], data.y[~is_test], data.x[is_test], data.y[is_test]


def _vectorised(training: RawRows) -> csr_matrix:
    """Returns the features that mlgcn's methods get, with the 32-bit indices of liblinear."""
    x = csr_matrix(Preprocessor.fit(Preprocessing(), training)[1], dtype=float)
    return csr_matrix((x.data, x.indices.astype("i4"), x.indptr.astype("i4")), x.shape)


def _cells(found: dict[str, float], titles: dict[str, str]) -> dict[str, str]:
    return {title: f"{found[name]:.3f}" for name, title in titles.items()}


def main() -> None:
    """Prints one table for all the files."""
    studies = {
        "scores": (scores, "method"),
        "rules": (rules, "rule"),
        "audit": (audit, "method"),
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
        (path.name.split(".")[0], name): cells
        for path in options.files
        for name, cells in study(path, options.encoder)
    }
    print(markdown_table(pd.DataFrame(lines).T.rename_axis(["data set", heading])))


if __name__ == "__main__":
    main()
