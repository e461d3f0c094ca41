"""Grid searches as a user of scikit-learn or PyTorch Geometric writes them. Imports no JAX.

Usage: python -m experiments.benchmarks.timing.peer_search br|gcn GRID_JSON SPLITS.npz RESULTS.json
"""

import itertools
import json
import sys
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mlgcn.metrics import METRICS, Comparison

Grid = Mapping[str, Sequence[Any]]


def average_precision(y: np.ndarray, scores: np.ndarray) -> float:
    """mlgcn's metric: scikit-learn's own loops over the rows, and would slow the peers down."""
    return float(METRICS["average_precision"].function(Comparison(np, y, scores, scores > 0.5)))


def scikit_learn(
    grid: Grid, x: np.ndarray, y: np.ndarray, folds: np.ndarray, x_test: np.ndarray
) -> np.ndarray:
    """`GridSearchCV` with two jobs, over one-vs-rest logistic regression at its defaults."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import make_scorer
    from sklearn.model_selection import GridSearchCV, PredefinedSplit
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import MinMaxScaler

    search = GridSearchCV(
        Pipeline([("scale", MinMaxScaler()), ("br", OneVsRestClassifier(LogisticRegression()))]),
        {"br__estimator__C": grid["C"]},
        scoring=make_scorer(average_precision, response_method="predict_proba"),
        cv=PredefinedSplit(folds),
        n_jobs=2,
    ).fit(x, y)
    return search.predict_proba(x_test)


def pytorch_geometric(
    grid: Grid, x: np.ndarray, y: np.ndarray, folds: np.ndarray, x_test: np.ndarray
) -> np.ndarray:
    """A loop over the grid, which builds each fold's graph only once for each k."""
    import torch

    from .pyg_gcn import adjacency, train

    def scores_at(points: list[dict], x: np.ndarray, y: np.ndarray, new: np.ndarray) -> list:
        scaled = (np.vstack([x, new]) - x.mean(axis=0)) / np.ptp(x, axis=0)
        rows, labels = torch.tensor(scaled, dtype=torch.float32), torch.tensor(y)
        graphs = {k: adjacency(rows, k) for k in {point.get("k", 10) for point in points}}
        found = []
        for point in points:
            torch.manual_seed(0)
            settings = {name: value for name, value in point.items() if name != "k"}
            found.append(train(rows, graphs[point.get("k", 10)], labels, **settings))
        return found

    points = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    validated = [
        [
            average_precision(y[held], each)
            for each in scores_at(points, x[~held], y[~held], x[held])
        ]
        for held in (folds == fold for fold in np.unique(folds))
    ]
    best = points[np.mean(validated, axis=0).argmax()]
    return scores_at([best], x, y, x_test)[0]


# Each tunes on the training rows' folds, and returns the test rows' scores.
PEERS = {"br": scikit_learn, "gcn": pytorch_geometric}


def main(method: str, grid: str, splits_path: str, results_path: str) -> None:
    """Tunes, fits and scores every repeat."""
    warnings.simplefilter("ignore")
    splits, results = np.load(splits_path), []
    x, y = splits["x"], splits["y"]
    for train, folds, test in zip(splits["train"], splits["folds"], splits["test"], strict=True):
        scores = PEERS[method](json.loads(grid), x[train], y[train], folds, x[test])
        results.append({"average_precision": average_precision(y[test], scores)})
    Path(results_path).write_text(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
