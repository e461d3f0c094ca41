"""A fitted model: a method's state, with all that leads from raw features to labels."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from mlgcn.data import Schema
from mlgcn.errors import InputError, notify
from mlgcn.methods import method_name
from mlgcn.methods.base import GraphMethod, Method, State
from mlgcn.pipeline.decisions import Decision, best_f1_threshold
from mlgcn.pipeline.execution import fit_state, in_blocks, predict_rows
from mlgcn.pipeline.preprocessing import Scaling, check_size, constant_labels, finish, usable_rows
from mlgcn.pipeline.splits import stratified_parts

_TUNING_FOLDS = 3


class Explanation(NamedTuple):
    """The training rows behind m predictions, heaviest first.

    Attributes:
        rows: Their positions in the training data [m, k], counted from 0.
        weights: Their Eq. 1 weights [m, k], which sum to 1. A weight of 0 is padding.
        labels: Their labels [m, k, c], with NaN where one was unknown.
    """

    rows: np.ndarray
    weights: np.ndarray
    labels: np.ndarray


@dataclasses.dataclass(frozen=True)
class Names:
    """What things are called in the user's data. Only a graph model keeps the training rows'."""

    schema: Schema
    labels: Sequence[str]
    row_numbers: np.ndarray | None = None
    ids: Sequence[str] | None = None


@dataclasses.dataclass(frozen=True, eq=False)
class Model:
    """Everything that a saved model holds.

    Attributes:
        constants: Per label [c], its only value in training, or NaN.
        thresholds: Per label [c], its threshold, or NaN where the method decides.
        training_labels: A graph model's labels [n, c], for explanations.
    """

    method: Method
    state: State
    scaling: Scaling
    constants: np.ndarray
    decision: Decision
    thresholds: np.ndarray
    names: Names
    seed: int
    training_labels: np.ndarray | None

    def predict(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the scores and the boolean labels [m, c] of raw rows [m, d]."""
        prediction = predict_rows(self.method, self.state, x, self.scaling.apply)
        scores, labels = finish(self.method, self.constants, *prediction)
        return scores, self.decision.apply(scores, labels, self.thresholds)

    def explain(self, x: np.ndarray) -> Explanation:
        """Returns the training rows behind the predictions for raw rows [m, d]."""
        if not isinstance(self.method, GraphMethod) or self.training_labels is None:
            raise InputError(
                f"only graph methods can explain, and this is {method_name(self.method)}"
            )
        blocks = list(
            in_blocks(type(self.method).neighbours, self.method, self.state, x, self.scaling.apply)
        )
        width = max(weights.shape[1] for _, weights in blocks)
        rows, weights = (
            np.concatenate([np.pad(part, ((0, 0), (0, width - part.shape[1]))) for part in parts])
            for parts in zip(*blocks, strict=True)
        )
        return Explanation(rows, weights, self.training_labels[rows])


def fit_model(
    method: Method, x: np.ndarray, y: np.ndarray, names: Names, decision: Decision, seed: int
) -> Model:
    """Fits a method to raw features [n, d] and labels [n, c], both of which may hold NaN."""
    usable = usable_rows(method, y)
    if not usable.all():
        x, y = x[usable], y[usable]
    (n, d), c = x.shape, y.shape[1]
    decision.check(c, method.score_range)
    check_size(method, n, d, c)
    if decision.threshold == "tuned":
        thresholds = _tune_thresholds(method, x, y, names, seed)
    else:
        thresholds = np.full(c, decision.threshold, float)

    scaling = Scaling.fit(x)
    scaled = scaling.apply(x)
    method = method.settle(scaled, y)
    check_size(method, n, d, c)
    state = fit_state(method, jax.random.key(seed), scaled, y)

    is_graph = isinstance(method, GraphMethod)
    names = names if is_graph else Names(names.schema, names.labels)
    model = Model(
        method,
        state,
        scaling,
        constant_labels(y),
        decision,
        thresholds,
        names,
        seed,
        y if is_graph else None,
    )
    model.predict(x[:1])  # A diverged fit should fail now, and not on first use.
    return model


def notify_missing(x: np.ndarray) -> None:
    """Tells the user about the missing cells of `x`, if there are any."""
    if missing := np.isnan(x).sum():
        cells = "cell" if missing == 1 else "cells"
        notify(f"filled {missing:,} missing feature {cells} with the training rows' mean")


def deal_labelled_rows(y: np.ndarray, parts: int, seed: int) -> np.ndarray:
    """Returns each row's stratified part [n], or -1 for a row with no known label."""
    rows = np.random.RandomState(seed).permutation(np.flatnonzero(~np.isnan(y).all(axis=1)))
    dealt = np.full(len(y), -1)
    dealt[rows] = stratified_parts(y[rows], [len(part) for part in np.array_split(rows, parts)])
    return dealt


def _tune_thresholds(
    method: Method, x: np.ndarray, y: np.ndarray, names: Names, seed: int
) -> np.ndarray:
    """Scores every row by a model that has not seen it, so that no rare positive is lost."""
    folds = deal_labelled_rows(y, _TUNING_FOLDS, seed)
    scores = np.zeros(y.shape)
    for fold in range(folds.max() + 1):
        held = folds == fold
        try:
            model = fit_model(method, x[~held], y[~held], names, Decision(), seed)
        except InputError as error:
            raise InputError(
                f"tuning thresholds fits two thirds of the rows at a time: {error}"
            ) from error
        scores[held] = model.predict(x[held])[0]
    return np.array([best_f1_threshold(*label) for label in zip(y.T, scores.T, strict=True)])
