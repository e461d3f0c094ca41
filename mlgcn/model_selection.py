"""A scorer, a splitter and cross-validation. Unlike scikit-learn's, they take unknown labels."""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.model_selection import BaseCrossValidator
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_consistent_length, has_fit_parameter

from mlgcn.data import frames
from mlgcn.errors import InputError, listing, unknown_name
from mlgcn.estimators import Classifier
from mlgcn.features.blocks import Blocks, RawRows
from mlgcn.metrics import METRICS, evaluate
from mlgcn.selection.duplicates import find_groups, group_numbers
from mlgcn.selection.splits import assign_folds
from mlgcn.settings import Rule
from mlgcn.validation import check_any_features, labelled_rows

# A column of words with fewer spaces in a cell holds categories or ids.
_SPACES_IN_TEXT = 2


@dataclasses.dataclass(frozen=True)
class _Scorer:
    metric: str

    def __call__(self, estimator: Any, X: ArrayLike, y: ArrayLike) -> float:
        metric, predicted = METRICS[self.metric], estimator.predict(X)
        if names := _label_names(estimator):
            y = frames.known_labels(y, names)
        scores = _scores(estimator, X, metric.needs_probabilities)
        value = evaluate(y, scores, predicted, probabilities=metric.needs_probabilities)[
            self.metric
        ]
        return -value if metric.lower_is_better else value


def _scores(estimator: Any, X: Any, probabilities: bool = False) -> np.ndarray:
    if hasattr(estimator, "decision_function") and not probabilities:
        return estimator.decision_function(X)
    scores = estimator.predict_proba(X)
    if isinstance(scores, list):  # A forest gives a matrix per label, with a column per value.
        pairs = zip(scores, estimator.classes_, strict=True)
        return np.column_stack([label @ (values == 1) for label, values in pairs])
    return scores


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
        copies: Also keep duplicate and near-duplicate rows together.

    Example:
        >>> y, patients = [[1], [1], [0], [1], [0], [0]], ["a", "a", "b", "c", "c", "d"]
        >>> folds = MultilabelKFold(2).split(y, y, patients)
        >>> sorted(sorted({patients[row] for row in test}) for _, test in folds)
        [['a', 'b'], ['c', 'd']]
    """

    # scikit-learn then passes `groups` on, where its metadata routing is switched on.
    __metadata_request__split: ClassVar = {"groups": True}

    def __init__(self, n_splits: int = 5, *, random_state: int = 0, copies: bool = True) -> None:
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
        labels, names = frames.read_labels(y)
        folds, _ = self._assign(X, labels, groups)
        parts = [
            (np.flatnonzero(folds != k), np.flatnonzero((folds == k) & labelled_rows(labels)))
            for k in range(self.n_splits)
        ]
        _refuse_misread_labels(y, labels, names, [training for training, _ in parts])
        yield from parts

    def _assign(
        self, X: Any, labels: np.ndarray, groups: ArrayLike | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns each row's fold, or -1 if its whole group is unlabelled; and its group."""
        check_consistent_length(X, labels)
        numbers = np.arange(len(labels)) if groups is None else group_numbers(groups, len(labels))
        if self.copies and X is not None and getattr(X, "shape", ())[1:] != (0,):
            numbers = find_groups(_raw_rows(X), numbers)
        folds = assign_folds(labels, self.n_splits, self.random_state, numbers)
        if (found := folds.max() + 1) < self.n_splits:
            raise InputError(
                f"{found} labelled rows or groups are too few for {self.n_splits} folds"
            )
        fold_of_group = np.full(numbers.max() + 1, -1)
        np.maximum.at(fold_of_group, numbers, folds)
        return fold_of_group[numbers], numbers


def cross_val_predict(
    model: Any,
    X: Any,
    y: Any,
    groups: ArrayLike | None = None,
    *,
    cv: int | MultilabelKFold = 5,
    edges: Any = None,
) -> np.ndarray:
    """Returns each row's scores [n, c] from a clone of the model that never saw its group.

    The columns are the `label_names_` of a model that is fitted on all of `y`.

    Args:
        model: An estimator, or a pipeline or a search that ends in one.
        X: The features, in any form that the model takes.
        y: Labels of 0, 1 and NaN, or each row's tags. Unlabelled rows get scores too.
        groups: Rows that share one of these values [n] stay in one fold, as duplicates do.
        cv: The number of folds, or a `MultilabelKFold`.
        edges: A graph over the rows, for one of mlgcn's estimators. A fold's nodes stay in it,
            without their labels.

    Example:
        >>> import mlgcn
        >>> x, tags = [[0], [1], [2], [3]], [["a"], ["a", "b"], ["a"], ["a", "c"]]
        >>> mlgcn.cross_val_predict(mlgcn.make_classifier("prior"), x, tags, cv=2).shape
        (4, 3)
    """
    import pandas as pd

    splitter = cv if isinstance(cv, MultilabelKFold) else MultilabelKFold(cv)
    labels, names = frames.read_labels(y)
    rows = X
    if isinstance(model, Classifier):
        # Read once, a text is embedded once, and every fold has the same columns.
        rows, _, repeated_ids, _, edges = model._training_rows(X, y, edges)
        groups = repeated_ids if groups is None else groups
    elif edges is not None:
        raise InputError(f"edges need one of mlgcn's estimators, and not a {type(model).__name__}")
    folds, numbers = splitter._assign(rows, labels, groups)
    folds = np.where(folds < 0, numbers % splitter.n_splits, folds)

    scores, table = np.empty(labels.shape), pd.DataFrame(labels, columns=names)
    for fold in range(splitter.n_splits):
        training, tested = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        if edges is not None:
            hidden = table.mask(np.broadcast_to((folds == fold)[:, None], labels.shape))
            scores[tested] = _scores(clone(model).fit(rows, hidden, numbers, edges), rows)[tested]
            continue
        given = {"groups": numbers[training]} if has_fit_parameter(model, "groups") else {}
        fitted = clone(model).fit(_safe_indexing(rows, training), table.iloc[training], **given)
        scores[tested] = _scores(fitted, _safe_indexing(rows, tested))
    return scores


def _raw_rows(X: Any) -> RawRows:
    """Reads any features well enough to find duplicates: as numbers, categories and text."""
    import pandas as pd

    if isinstance(X, Blocks):
        return X
    if issparse(X):
        return check_any_features(X, "X")
    table = pd.DataFrame(X.reshape(len(X), -1) if hasattr(X, "reshape") else X).infer_objects()
    numbers = table.select_dtypes(["number", "bool"]).to_numpy(float, na_value=np.nan)
    numbers = np.where(np.isinf(numbers), np.nan, numbers)
    words = table.select_dtypes(exclude=["number", "bool"]).astype(object)
    columns, texts = [numbers], []
    for _, cells in words.where(words.notna(), "").map(str).items():
        if table.shape[1] == 1 or cells.str.count(" ").mean() >= _SPACES_IN_TEXT:
            texts.append(cells.to_numpy(object))
        elif not cells.is_unique:  # An id would set duplicates apart.
            columns.append(pd.factorize(cells)[0])
    numbers = np.column_stack(columns)
    if not texts:
        return numbers if numbers.size else np.zeros((len(table), 1))
    return Blocks({"numbers": numbers, "texts": np.column_stack(texts)})


def _refuse_misread_labels(
    y: Any, labels: np.ndarray, names: list[str], trainings: list[np.ndarray]
) -> None:
    """Refuses the labels from which scikit-learn's `cross_val_predict` would give wrong scores."""
    advice = "mlgcn.cross_val_predict and tune=True take such labels"
    lacking = ~np.all([(labels[rows] == 1).any(axis=0) for rows in trainings], axis=0)
    if frames.are_tags(y) and lacking.any():
        raise InputError(
            f"some folds would never see {listing(list(itertools.compress(names, lacking)))}, so "
            f"their columns would differ; give y as a matrix of 0 and 1. {advice}"
        )
    no_zero = (labels == 1).any(axis=0) & np.isnan(labels).any(axis=0) & ~(labels == 0).any(axis=0)
    if no_zero.any():
        raise InputError(
            f"{listing(list(itertools.compress(names, no_zero)))} of y must hold a 0 too, because "
            f"scikit-learn may renumber 1 and NaN as 0 and 1. {advice}"
        )
