"""The tagger that a practitioner would write with scikit-learn alone.

    python -m experiments.benchmarks.timing.peer_text TRAIN.csv svm|logistic

It has word and character TF-IDF, a class-weighted linear model for each tag, and one cut with the
best micro F1 in 3-fold validation. Run as a script, it fits that to the columns text and tags.
"""

import sys
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_curve
from sklearn.model_selection import KFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_union
from sklearn.svm import LinearSVC

LEARNERS = {
    "svm": LinearSVC(C=0.5, tol=0.01, class_weight="balanced", random_state=0),
    "logistic": LogisticRegression(
        C=3, tol=0.1, solver="liblinear", dual=True, class_weight="balanced", random_state=0
    ),
}


class Peer(NamedTuple):
    """The fitted `model`, and the `cut` on its `decision_function`."""

    model: Any
    cut: float


def vectoriser() -> Any:
    """Returns the unfitted features."""
    return make_union(
        TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), min_df=2, sublinear_tf=True),
    )


def fit(learner: str, x: Any, y: np.ndarray) -> Peer:
    """Fits one of the `LEARNERS` to features [n, d] and labels [n, c]."""
    model, scores = OneVsRestClassifier(LEARNERS[learner]), np.zeros(y.shape)
    for seen, held in KFold(3, shuffle=True, random_state=0).split(y):
        scores[held] = model.fit(x[seen], y[seen]).decision_function(x[held])
    precision, recall, cuts = precision_recall_curve(y.ravel(), scores.ravel())
    f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-12)
    return Peer(model.fit(x, y), cuts[f1[:-1].argmax()])


if __name__ == "__main__":
    rows = pd.read_csv(sys.argv[1], dtype=str, keep_default_na=False)
    tags = rows["tags"].str.replace(r"\s*[;|]\s*", ";", regex=True).str.get_dummies(";").to_numpy()
    fit(sys.argv[2], vectoriser().fit_transform(rows["text"]), tags)
