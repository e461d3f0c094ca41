"""A scikit-learn estimator as a method."""

import abc
import dataclasses
import functools
from typing import Any, NamedTuple

import numpy as np
from jax import Array

from mlgcn.methods.contract import FitInfo, Method, TrainingSet, Traits
from mlgcn.methods.seeds import seed_from

from .host import fit_each_label, on_host, varying_labels


class ScikitState(NamedTuple):
    """The fitted `models`, the label `columns` that each one predicts, and the label count `c`."""

    models: list[Any]
    columns: list[Any]
    c: int


@dataclasses.dataclass(frozen=True, kw_only=True)
class ScikitLearner(Method):
    """Fits one estimator to all labels if it is multi-output, and otherwise one to each label.

    A label that is fitted by itself skips the rows in which it is unknown.
    """

    @functools.cached_property
    def traits(self) -> Traits:
        estimator = self.estimator()
        return on_host(
            probabilistic=hasattr(estimator, "predict_proba"),
            partial_labels=not _target_tags(estimator).multi_output,
        )

    @abc.abstractmethod
    def estimator(self) -> Any:
        """Returns the unfitted estimator."""

    def estimator_for(self, d: int) -> Any:
        """Returns the unfitted estimator, with any parameters that depend on d features set."""
        return self.estimator()

    def fit(self, key: Array, data: TrainingSet) -> tuple[ScikitState, FitInfo]:
        return self.fit_estimators(key, np.asarray(data.x), np.asarray(data.y)), FitInfo()

    def fit_estimators(self, key: Array, x: np.ndarray, y: np.ndarray) -> ScikitState:
        """Fits clones of the estimator to the labels that vary."""
        from sklearn.base import clone

        template = self.estimator_for(x.shape[1])
        unseeded = [
            name
            for name, value in template.get_params().items()
            if name.endswith("random_state") and value is None
        ]
        template.set_params(**dict.fromkeys(unseeded, seed_from(key)))

        varying, tags = varying_labels(y), _target_tags(template)
        if tags.multi_output and len(varying) >= (2 if tags.single_output else 1):
            return ScikitState([template.fit(x, y[:, varying].astype(int))], [varying], y.shape[1])
        # A user's estimator need not be safe in threads.
        models = fit_each_label(
            lambda known, target: clone(template).fit(x[known], target), y, max_threads=1
        )
        return ScikitState(list(models.values()), list(models), y.shape[1])

    def predict(self, state: ScikitState, x: Any) -> tuple[Any, Any]:
        scores, labels = np.zeros((2, len(x), state.c))
        for model, column in zip(state.models, state.columns, strict=True):
            labels[:, column] = predicted = model.predict(x)
            if hasattr(model, "predict_proba"):
                scores[:, column] = _positive_class(model.predict_proba(x), np.ndim(column))
            elif hasattr(model, "decision_function"):
                scores[:, column] = model.decision_function(x)
            else:
                scores[:, column] = predicted
        return scores, labels > 0.5

    def check(self, n: int, d: int, c: int) -> None:
        self.estimator()  # This also keeps scikit-learn's import out of the first fit's time.


def _target_tags(estimator: Any) -> Any:
    """Returns the innermost estimator's tags, because a grid search does not forward them."""
    from sklearn.pipeline import Pipeline
    from sklearn.utils import get_tags

    if isinstance(estimator, Pipeline):
        return _target_tags(estimator[-1])
    if hasattr(estimator, "refit") and hasattr(estimator, "estimator"):
        return _target_tags(estimator.estimator)
    return get_tags(estimator).target_tags


def _positive_class(probabilities: Any, target_axes: int) -> np.ndarray:
    """Returns the positive class's probabilities from any of `predict_proba`'s three layouts."""
    if isinstance(probabilities, list):
        return np.column_stack([label[:, 1] for label in probabilities])
    return probabilities if target_axes else probabilities[:, 1]
