"""The table of `docs/results/pictures.md`: `gcn_plus` beside tuned models of the same embeddings.

    python -m experiments.benchmarks.tables.pictures LABELS.csv

The file has the columns `file` and `tags`. Each fold's scores are stored in `docs/results/runs/`.
"""

import sys
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

import mlgcn
from mlgcn.data import Dataset

from .comparisons import HEADLINE
from .pages import RESULTS

_ENCODER = "facebook/dinov2-small"
# The RBF kernel's gamma, times the mean squared distance.
_GAMMAS = (0.5, 1, 2, 4)


def scores(rows: pd.DataFrame) -> pd.DataFrame:
    """Each method's means over the folds."""
    return rows.groupby(["features", "method"], sort=False)[HEADLINE].mean().map("{:.3f}".format)


def measure(path: str) -> Iterator[dict]:
    """Yields each method's scores on each of five folds, which keep copies together."""
    plain = mlgcn.load_dataset(path, tags="tags", images="file")
    data = mlgcn.load_dataset(path, tags="tags", images="file", image_encoder=_ENCODER)
    embeddings, y = data.x.picture_embeddings[:, 0], data.y.astype(int)
    for fold, (train, test) in enumerate(mlgcn.MultilabelKFold(5).split(plain.x, y)):
        split = embeddings[train], y[train], embeddings[test]
        found = {
            ("Colour moments", "`gcn_plus`"): _ours(plain, train, test),
            ("Embeddings", "Logistic regression, tuned"): _logistic_regression(*split),
            ("Embeddings", "RBF SVM, tuned"): _svm(*split),
            ("Both", "`gcn_plus`"): _ours(data, train, test),
        }
        for (features, method), (ranking, decisions) in found.items():
            metrics = mlgcn.evaluate(y[test], ranking, decisions)
            yield {"features": features, "method": method, "fold": fold} | {
                name: metrics[name] for name in HEADLINE
            }


def _ours(data: Dataset, train: np.ndarray, test: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    model = mlgcn.make_classifier("gcn_plus").fit(data.x[train], data.y[train])
    return model.predict_proba(data.x[test]), model.predict(data.x[test])


def _tuned(model: object, costs: list[float], x: np.ndarray, y: np.ndarray) -> GridSearchCV:
    folds = list(mlgcn.MultilabelKFold(3, copies=False).split(x, y))
    search = GridSearchCV(
        OneVsRestClassifier(model), {"estimator__C": costs}, scoring="average_precision", cv=folds
    )
    return search.fit(x, y)


def _logistic_regression(x: np.ndarray, y: np.ndarray, new: np.ndarray) -> tuple[np.ndarray, ...]:
    model = _tuned(LogisticRegression(max_iter=1000), [1, 3, 10, 30, 100], x, y)
    return model.decision_function(new), model.predict(new)


def _svm(x: np.ndarray, y: np.ndarray, new: np.ndarray) -> tuple[np.ndarray, ...]:
    distances = euclidean_distances(x, squared=True)
    searches = {
        gamma: _tuned(SVC(kernel="precomputed"), [1, 3, 10], np.exp(-gamma * distances), y)
        for gamma in np.divide(_GAMMAS, distances.mean())
    }
    gamma = max(searches, key=lambda each: searches[each].best_score_)
    kernel = np.exp(-gamma * euclidean_distances(new, x, squared=True))
    return searches[gamma].decision_function(kernel), searches[gamma].predict(kernel)


if __name__ == "__main__":
    measured = pd.DataFrame(measure(*sys.argv[1:]))
    measured.round(6).to_csv(RESULTS / "runs" / "pictures.csv", index=False)
    print(scores(measured).to_string())
