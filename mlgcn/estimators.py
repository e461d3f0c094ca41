"""Every method as a scikit-learn estimator."""

import dataclasses
import inspect
import numbers
import os
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from mlgcn.data import Schema
from mlgcn.errors import InputError, unknown_name
from mlgcn.methods import METHODS, method_name
from mlgcn.methods.base import GraphMethod, Method
from mlgcn.pipeline.decisions import Decision
from mlgcn.pipeline.model import Explanation, Model, Names, fit_model, notify_missing
from mlgcn.pipeline.saving import load_model, save_model
from mlgcn.settings import Rule
from mlgcn.validation import check_features, check_labels, densify

_SHARED_PARAMETERS = {
    "threshold": (
        None,
        "Predict the labels that score above this; 'tuned' finds each label's best for F1.",
    ),
    "top_k": (None, "Instead, predict exactly this many labels per row."),
    "at_least_one": (False, "Give a row that would have no label its best one."),
    "random_state": (0, "The seed; None draws a new one for each fit."),
}
_PROBABILITY_MARGIN = 1e-12


class Classifier(ClassifierMixin, BaseEstimator):
    """What the estimators share. Each method's subclass adds its settings as parameters.

    Attributes:
        label_names_: The labels' names, from a DataFrame's columns or else `label_0` onwards.
        schema_: How `mlgcn.data.load_rows` should read new rows for this model.
        thresholds_: Each label's threshold, or NaN where the method decides.
    """

    _method_class: ClassVar[type[Method]]

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learns from raw features [n, d] and labels [n, c] of 0, 1 or NaN (unknown)."""
        parameters = self.get_params()
        method = self._method_class(
            **{name: parameters[name] for name in self._method_class.setting_fields()}
        )
        decision = Decision(
            parameters["threshold"], parameters["top_k"], parameters["at_least_one"]
        )
        if y is None:
            raise InputError("fit requires y to be passed, but the target y is None")
        x = self._features(X, reset=True)
        labels = _labels(y)
        check_consistent_length(x, labels)

        features = (
            list(self.feature_names_in_) if hasattr(self, "feature_names_in_") else x.shape[1]
        )
        label_names = getattr(y, "columns", [f"label_{j}" for j in range(labels.shape[1])])
        names = Names(Schema.numeric(features), [str(name) for name in label_names])
        return self._adopt(
            fit_model(method, x, labels, names, decision, _seed(parameters["random_state"]))
        )

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Returns labels [m, c] of 0 and 1. A row's result does not depend on its batch."""
        return self._predict(X)[1].astype(int)

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Returns graded scores [m, c]; higher means more likely. Zero is not their threshold."""
        return self._predict(X)[0].astype(float)

    @available_if(lambda self: self._unchecked_method().probabilistic)
    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Returns each label's probability [m, c], strictly between 0 and 1."""
        return self.decision_function(X).clip(_PROBABILITY_MARGIN, 1 - _PROBABILITY_MARGIN)

    @available_if(lambda self: issubclass(self._method_class, GraphMethod))
    def explain(self, X: ArrayLike) -> Explanation:
        """Returns the training rows behind each prediction, with their weights and labels."""
        check_is_fitted(self)
        return self._model.explain(self._features(X))

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Returns the share of labelled rows on which every known label is predicted right."""
        labels, predicted = _labels(y), self.predict(X)
        columns = [str(name) for name in getattr(y, "columns", [])]
        if sorted(columns) == sorted(self.label_names_):
            labels = labels[:, [columns.index(name) for name in self.label_names_]]
        if labels.shape != predicted.shape:
            raise InputError(f"y has shape {labels.shape}, and the predictions {predicted.shape}")
        unknown = np.isnan(labels)
        weights = ~unknown.all(axis=1) * np.asarray(1.0 if sample_weight is None else sample_weight)
        return float(np.average((unknown | (labels == predicted)).all(axis=1), weights=weights))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.target_tags.multi_output = tags.target_tags.two_d_labels = True
        tags.target_tags.single_output = tags.classifier_tags.multi_class = False
        tags.classifier_tags.multi_label = True
        return tags

    def _features(self, X: ArrayLike, reset: bool = False) -> np.ndarray:
        x = validate_data(
            self, densify(X, "X"), reset=reset, dtype=np.float64, ensure_all_finite=False
        )
        check_features(x, "X", allow_missing=True)
        notify_missing(x)
        return x

    def _predict(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self)
        return self._model.predict(self._features(X))

    def _unchecked_method(self) -> Method:
        """The fitted method, or else the default one with this estimator's loss."""
        if hasattr(self, "_model"):
            return self._model.method
        return self._method_class.from_text(
            {"loss": "bpmll"} if getattr(self, "loss", None) == "bpmll" else {}
        )

    def _adopt(self, model: Model) -> Self:
        self._model = model
        self.label_names_ = list(model.names.labels)
        self.schema_ = model.names.schema
        self.thresholds_ = model.thresholds
        # Of the shapes that scikit-learn accepts, only this one serves both its scorers and
        # cross_val_predict for every number of labels.
        self.classes_ = np.tile([0, 1], (len(self.label_names_), 1))
        return self


def _labels(y: Any) -> np.ndarray:
    labels = check_array(
        densify(y, "y"), dtype=float, ensure_2d=False, ensure_all_finite=False, input_name="y"
    )
    if labels.ndim == 1:
        raise InputError(
            "Unknown label type: y must have one 0/1 column per label, but is a vector"
        )
    return check_labels(labels)


def _seed(random_state: Any) -> int:
    if isinstance(random_state, numbers.Integral):
        return Rule(int, at_least=0, below=2**32).check("random_state", random_state)
    return int(check_random_state(random_state).randint(2**31))


def _estimator_class(method: type[Method]) -> type[Any]:
    """Makes a method's estimator. scikit-learn reads the parameters from the signature."""
    own = {
        name: (field.default, field.metadata["doc"])
        for name, field in method.setting_fields().items()
    }
    parameters = own | _SHARED_PARAMETERS
    arguments = "".join(f"\n    {name}: {doc}" for name, (_, doc) in parameters.items())
    estimator = dataclasses.make_dataclass(
        f"{method.__name__}Classifier",
        [(name, Any, default) for name, (default, _) in parameters.items()],
        bases=(Classifier,),
        namespace={
            "_method_class": method,
            "__doc__": f"{inspect.getdoc(method)}\n\nArgs:{arguments}",
        },
        kw_only=True,
        eq=False,
        repr=False,
    )
    estimator.__module__ = __name__
    return estimator


_ESTIMATORS = {name: _estimator_class(method) for name, method in METHODS.items()}
# Pickle finds a class by its name in its module.
globals().update({estimator.__name__: estimator for estimator in _ESTIMATORS.values()})
GCNClassifier = _ESTIMATORS["gcn"]


def make_classifier(name: str, **parameters: Any) -> Classifier:
    """Returns the unfitted estimator for any name in `METHODS`.

    Args:
        name: The method.
        **parameters: Its settings, and `threshold`, `top_k`, `at_least_one` and `random_state`.
    """
    if name not in _ESTIMATORS:
        raise unknown_name("method", name, _ESTIMATORS)
    valid = inspect.signature(_ESTIMATORS[name]).parameters
    for unknown in parameters.keys() - valid.keys():
        raise unknown_name(f"{name} setting", unknown, valid)
    return _ESTIMATORS[name](**parameters)


def save(model: Classifier, path: str | os.PathLike) -> None:
    """Saves a fitted estimator as one `.npz` file, without pickle."""
    if not isinstance(model, Classifier):
        raise InputError(f"only mlgcn's estimators can be saved, not a {type(model).__name__}")
    check_is_fitted(model)
    save_model(model._model, Path(path).expanduser())


def load(path: str | os.PathLike) -> Classifier:
    """Loads a model that `save` or `mlgcn fit` wrote, as a fitted estimator."""
    model = load_model(Path(path).expanduser())
    parameters = model.method.settings() | dataclasses.asdict(model.decision)
    estimator = make_classifier(method_name(model.method), **parameters, random_state=model.seed)
    estimator.n_features_in_ = len(model.scaling.fill)
    if model.names.schema.named:
        estimator.feature_names_in_ = np.array(model.names.schema.feature_names, object)
    return estimator._adopt(model)
