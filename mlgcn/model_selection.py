"""A scorer and a splitter for scikit-learn's searches. Unlike its own, they take unknown labels."""

import dataclasses
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import BaseCrossValidator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_consistent_length

from mlgcn.data import frames
from mlgcn.errors import InputError, unknown_name
from mlgcn.features.blocks import Blocks
from mlgcn.features.preprocessor import Preprocessor
from mlgcn.features.transformer import Preprocessing
from mlgcn.metrics import METRICS, evaluate
from mlgcn.selection.duplicates import find_groups, group_numbers
from mlgcn.selection.splits import assign_folds
from mlgcn.settings import Rule
from mlgcn.validation import check_any_features


@dataclasses.dataclass(frozen=True)
class _Scorer:
    metric: str

    def __call__(self, estimator: Any, X: ArrayLike, y: ArrayLike) -> float:
        metric, predicted = METRICS[self.metric], estimator.predict(X)
        if names := _label_names(estimator):
            y = frames.known_labels(y, names)
        if hasattr(estimator, "decision_function") and not metric.needs_probabilities:
            scores = estimator.decision_function(X)
        else:
            scores = estimator.predict_proba(X)
        if isinstance(scores, list):  # A forest gives a matrix per label, with a column per value.
            pairs = zip(scores, estimator.classes_, strict=True)
            scores = np.column_stack([label @ (values == 1) for label, values in pairs])
        value = evaluate(y, scores, predicted, probabilities=metric.needs_probabilities)[
            self.metric
        ]
        return -value if metric.lower_is_better else value


def _label_names(estimator: Any) -> list[str] | None:
    if hasattr(estimator, "best_estimator_"):
        return _label_names(estimator.best_estimator_)
    if isinstance(estimator, Pipeline):
        return _label_names(estimator[-1])
    return getattr(estimator, "label_names_", None)


def make_scorer(metric: str) -> _Scorer:
    """Returns a `scoring=` argument for any of `evaluate`'s metrics, which leaves NaN labels out.

    Args:
        metric: Its name. As in scikit-learn, greater is better, so a loss is negated.

    Example:
        >>> import mlgcn
        >>> x, y = [[0], [1], [2], [3]], [[1], [1], [0], [float("nan")]]
        >>> model = mlgcn.make_classifier("prior").fit(x, y)
        >>> round(mlgcn.make_scorer("hamming_loss")(model, x, y), 3)
        -0.333
    """
    if metric not in METRICS:
        raise unknown_name("metric", metric, METRICS)
    return _Scorer(metric)


class MultilabelKFold(BaseCrossValidator):
    """Stratified folds that keep groups together, for labels of 0, 1 and NaN.

    Every labelled row is tested once. A row with no known label is in every training part, unless
    its group is being tested.

    Args:
        n_splits: The folds.
        random_state: The seed of the shuffle.
        copies: Also keep duplicate and near-duplicate rows together. X must then be numbers,
            or the `x` of a data set.

    Example:
        >>> y, patients = [[1], [1], [0], [1], [0], [0]], ["a", "a", "b", "c", "c", "d"]
        >>> folds = MultilabelKFold(2).split(y, y, patients)
        >>> sorted(sorted({patients[row] for row in test}) for _, test in folds)
        [['a', 'b'], ['c', 'd']]
    """

    # scikit-learn then passes `groups` on, where its metadata routing is switched on.
    __metadata_request__split: ClassVar = {"groups": True}

    def __init__(self, n_splits: int = 5, *, random_state: int = 0, copies: bool = False) -> None:
        self.n_splits = Rule(int, at_least=2).check("n_splits", n_splits)
        self.random_state = Rule(int, at_least=0, below=2**32).check("random_state", random_state)
        self.copies = Rule(bool).check("copies", copies)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Returns the number of folds."""
        return self.n_splits

    def split(
        self, X: Any, y: Any = None, groups: ArrayLike | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yields the numbers of each fold's training rows and test rows."""
        labels, _ = frames.read_labels(y)
        check_consistent_length(X, labels)
        numbers = np.arange(len(labels)) if groups is None else group_numbers(groups, len(labels))
        if self.copies:
            x = X if isinstance(X, Blocks) else check_any_features(X, "X")
            numbers = find_groups(Preprocessor.fit(Preprocessing(), x)[1], numbers)
        folds = assign_folds(labels, self.n_splits, self.random_state, numbers)
        if (found := folds.max() + 1) < self.n_splits:
            raise InputError(
                f"{found} labelled rows or groups are too few for {self.n_splits} folds"
            )
        for fold in range(self.n_splits):
            tested = folds == fold
            yield np.flatnonzero(~np.isin(numbers, numbers[tested])), np.flatnonzero(tested)
