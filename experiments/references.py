"""scikit-learn learners as methods. Their state is not arrays, so only the runner has them."""

import abc
import dataclasses
import functools
import inspect
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from jax import Array

from mlgcn.errors import InputError, describe_error
from mlgcn.methods.contract import FitInfo, Method, TrainingSet, Traits
from mlgcn.methods.seeds import seed_from
from mlgcn.pipeline.constants import constant_labels
from mlgcn.pipeline.decisions import METHOD_DECIDES, Decision
from mlgcn.pipeline.recipes import Recipe, import_object
from mlgcn.settings import parse_literal, setting

_on_host = functools.partial(Traits, traced_fit=False, traced_predict=False, saveable=False)


class ScikitState(NamedTuple):
    """Fitted `models`, each for one or all of the `columns` among c, and the training `rows`."""

    models: list[Any]
    columns: list[Any]
    c: int
    rows: np.ndarray | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class ScikitLearner(Method):
    """Fits an estimator to all labels at once where it can take them, and else to each in turn."""

    @functools.cached_property
    def traits(self) -> Traits:
        return _on_host(probabilistic=hasattr(self.estimator(), "predict_proba"))

    @abc.abstractmethod
    def estimator(self) -> Any:
        """Returns the unfitted estimator."""

    def fit(self, key: Array, data: TrainingSet) -> tuple[ScikitState, FitInfo]:
        return self.fit_estimators(key, np.asarray(data.x), np.asarray(data.y)), FitInfo()

    def fit_estimators(self, key: Array, x: np.ndarray, y: np.ndarray) -> ScikitState:
        """Fits copies of the estimator to the labels that vary."""
        from sklearn.base import clone

        template = self.estimator()
        unseeded = [
            name
            for name, value in template.get_params().items()
            if name.endswith("random_state") and value is None
        ]
        template.set_params(**dict.fromkeys(unseeded, seed_from(key)))

        varying = np.flatnonzero(np.isnan(constant_labels(y)))
        tags = _target_tags(template)
        takes_all = tags.multi_output and len(varying) >= (2 if tags.single_output else 1)
        columns = [varying] if takes_all else list(varying)
        models = [clone(template).fit(x, y[:, column].astype(int)) for column in columns]
        return ScikitState(models, columns, y.shape[1])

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
    """Asks the estimator that makes the predictions, as a search does not pass its tags on."""
    from sklearn.pipeline import Pipeline
    from sklearn.utils import get_tags

    if isinstance(estimator, Pipeline):
        return _target_tags(estimator[-1])
    if hasattr(estimator, "refit") and hasattr(estimator, "estimator"):
        return _target_tags(estimator.estimator)
    return get_tags(estimator).target_tags


def _positive_class(probabilities: Any, target_axes: int) -> np.ndarray:
    """Reads `predict_proba`, which has one shape for a single label and two for several."""
    if isinstance(probabilities, list):
        return np.column_stack([label[:, 1] for label in probabilities])
    return probabilities if target_axes else probabilities[:, 1]


@dataclasses.dataclass(frozen=True, kw_only=True)
class RBFSupportVectors(ScikitLearner):
    """scikit-learn's `SVC()` for each label."""

    C: float = setting(1.0, "Inverse strength of the penalty.", above=0)
    shared_kernel: bool = setting(
        False, "Compute the kernel once for all labels: the same model, faster, in n x n memory."
    )

    def estimator(self) -> Any:
        from sklearn.svm import SVC

        return SVC(C=self.C, kernel="precomputed" if self.shared_kernel else "rbf")

    def working_bytes(self, n: int, d: int, c: int, sizes: None) -> int:
        kernel = 16 * n * n if self.shared_kernel else 0  # In float64, with its distances.
        return super().working_bytes(n, d, c, sizes) + kernel

    def fit_estimators(self, key: Array, x: np.ndarray, y: np.ndarray) -> ScikitState:
        return super().fit_estimators(key, self._inputs(x, x), y)._replace(rows=x)

    def predict(self, state: ScikitState, x: Any) -> tuple[Any, Any]:
        assert state.rows is not None
        return super().predict(state, self._inputs(x, state.rows))

    def _inputs(self, x: np.ndarray, rows: np.ndarray) -> np.ndarray:
        from sklearn.metrics.pairwise import rbf_kernel

        if not self.shared_kernel:
            return x
        rows = rows.astype(float)
        return rbf_kernel(x, rows, gamma=1 / (rows.shape[1] * rows.var() or 1))


@dataclasses.dataclass(frozen=True, kw_only=True)
class ExtraTrees(ScikitLearner):
    """One `ExtraTreesRegressor` for all labels, cut at 0.5."""

    trees: int = setting(300, "Trees.", at_least=1)
    blur: float = setting(
        0.0, "Also train on copies of the rows with noise up to this strong.", at_least=0
    )
    copies: int = setting(4, "How many blurred copies of each row.", at_least=1)

    traits = _on_host()

    def estimator(self) -> Any:
        from sklearn.ensemble import ExtraTreesRegressor

        return ExtraTreesRegressor(self.trees, max_features="sqrt", n_jobs=-1)

    def working_bytes(self, n: int, d: int, c: int, sizes: None) -> int:
        rows = n * (1 + self.copies) if self.blur else n
        nodes = self.trees * 2 * rows  # Each takes 64 bytes, and a float64 for each label.
        return super().working_bytes(rows, d, c, sizes) + nodes * (64 + 8 * c)

    def fit_estimators(self, key: Array, x: np.ndarray, y: np.ndarray) -> ScikitState:
        if self.blur:
            rng = np.random.RandomState(seed_from(key))
            strengths = rng.uniform(0, self.blur, (self.copies, len(x), 1))
            blurred = x + strengths * rng.standard_normal((self.copies, *x.shape))
            x, y = np.vstack([x, *blurred]), np.tile(y, (1 + self.copies, 1))
        state = super().fit_estimators(key, x, y)
        # Threads would add up the trees' votes in a different order each time.
        return state._replace(models=[model.set_params(n_jobs=1) for model in state.models])


@dataclasses.dataclass(frozen=True, kw_only=True)
class ImportedEstimator(ScikitLearner):
    """A user's estimator: `path` names a class, a function that makes one, or an instance."""

    path: str
    arguments: tuple[tuple[str, Any], ...] = ()

    def estimator(self) -> Any:
        from sklearn.base import clone

        target, arguments = import_object(self.path), dict(self.arguments)
        try:
            if callable(target):
                estimator = clone(target(**arguments))
            else:
                estimator = clone(target).set_params(**arguments)
        except Exception as error:  # A user's code can raise anything.
            raise InputError(
                "it is no mlgcn.Method, and no scikit-learn estimator can be made from it: "
                f"{describe_error(error)}"
            ) from error
        if not hasattr(estimator, "predict"):
            raise InputError("it has no predict method")
        return estimator

    def settings(self) -> dict[str, Any]:
        """Includes the estimator's own parameters, so that a change to the user's code shows."""
        estimator = self.estimator()
        parameters = {"class": type(estimator), **estimator.get_params()}
        return {name: _describe(value) for name, value in parameters.items()}


def imported_recipe(path: str, typed: Mapping[str, str]) -> Recipe:
    """Reads an estimator's arguments. A decision rule's are ours, unless it has them itself."""
    target = import_object(path)
    if callable(target):
        own = set(inspect.signature(target).parameters)
    else:
        own = set(vars(target)) if hasattr(target, "get_params") else set()
    rule = {key: typed[key] for key in METHOD_DECIDES.settings() if key in typed and key not in own}
    arguments = tuple((key, _argument(text)) for key, text in typed.items() if key not in rule)
    method = ImportedEstimator(path=path, arguments=arguments)
    method.estimator()
    return Recipe(method, Decision.from_text(rule))


def _argument(text: str) -> object:
    return tuple(map(parse_literal, text.split("/"))) if "/" in text else parse_literal(text)


def _describe(value: Any) -> str:
    """Like `repr`, but whole, and free of memory addresses, which differ from run to run."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_describe, value))}]"
    if hasattr(value, "__qualname__"):
        return f"{value.__module__}.{value.__qualname__}"
    if hasattr(value, "get_params"):
        return _describe(type(value)) + _describe(value.get_params(deep=False))
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


REFERENCES: dict[str, type[Method]] = {"svm_rbf": RBFSupportVectors, "extra_trees": ExtraTrees}
