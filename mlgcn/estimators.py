"""Every method as a scikit-learn estimator.

A portable model loads and predicts without JAX, so whatever imports JAX is imported on first use.
"""

from __future__ import annotations

import dataclasses
import functools
import inspect
import itertools
import numbers
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from mlgcn.data import Schema, frames, load_edges
from mlgcn.data.options import ColumnNames, Options
from mlgcn.engine.recipe import RECIPE_OPTIONS, Recipe
from mlgcn.errors import InputError, notify, unknown_name
from mlgcn.features import pretrained
from mlgcn.features.blocks import RawRows
from mlgcn.features.transformer import Preprocessing
from mlgcn.methods.traits import Traits
from mlgcn.migrations import pickles
from mlgcn.migrations.models import open_packed
from mlgcn.model.decisions import DECISION_HELP
from mlgcn.model.fitted import Model, Names
from mlgcn.model.grids import TuningOptions
from mlgcn.model.portable_method import PORTABLE_CLASSES
from mlgcn.model.saving import pack
from mlgcn.portable.reasons import DEFAULT_TOP, Reasons
from mlgcn.settings import Rule
from mlgcn.validation import check_any_features
from mlgcn.workflows import predict

if TYPE_CHECKING:
    from mlgcn.engine.predict import Explanation
    from mlgcn.methods.contract import Grid, Method

pickles.provide_old_classes()

_RECIPE_HELP = DECISION_HELP | Preprocessing.docs() | TuningOptions.docs()
_RECIPE_HELP["tune"] = (
    "Choose the settings that are at their defaults by validation inside the training rows; or a "
    "grid of your own, as in {'k': [5, 10, 20]}."
)
_READING_HELP = {
    "text": "The columns of a DataFrame that hold free text: names or globs.",
    "encoder": "A sentence-transformers model that also embeds it: a hub name or a folder.",
    "encoder_prompt": "What the encoder puts before each text, such as 'query: '.",
    "images": "The columns of a DataFrame that hold the paths of pictures: names or globs.",
    "image_encoder": "A pretrained model that also embeds them: a hub name or a folder.",
}
# What every estimator takes beside its method's settings: each default and description.
_SHARED_PARAMETERS = {
    **{name: (RECIPE_OPTIONS[name], doc) for name, doc in _RECIPE_HELP.items()},
    "keep_rows": (False, "Keep the training rows, with their ids and text, to explain by."),
    "random_state": (0, "The seed; None draws a new one for each fit."),
    **{name: (None, doc) for name, doc in _READING_HELP.items()},
}
_PROBABILITY_MARGIN = 1e-12


class Classifier(ClassifierMixin, BaseEstimator):
    """What the estimators share. Each method's subclass adds its settings as parameters.

    Attributes:
        label_names_: The labels' names, from tags, a DataFrame's columns or else `label_0` on.
        schema_: How `mlgcn.data.load_rows` should read new rows for this model.
        thresholds_: Each label's threshold, or NaN where the method decides. It can be set.
        plan_: In words, what the fit chose from the data, if the method says.
        loss_curve_: The training loss before each step, or None if the method tracks none.
        diagnostics_: Anything else that the fit recorded, by name.
        n_iter_: The steps that the solver took.
        converged_: False if the solver reached its cap on steps before its tolerance.
        best_params_: The values that tuning chose, if it chose any.
        tuning_scores_: Each point that it tried with its mean `tune_metric`, the best first.
    """

    _method_name: ClassVar[str]
    _method_class: ClassVar[type[Method]]
    _model: Model
    threshold: Any
    top_k: Any
    keep_rows: Any
    random_state: Any
    text: Any
    encoder: Any
    encoder_prompt: Any
    images: Any
    image_encoder: Any

    # Under scikit-learn's metadata routing, a search then passes `groups` on to `fit`.
    __metadata_request__fit: ClassVar = {"groups": True}

    def fit(
        self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None, edges: Any = None
    ) -> Self:
        """Learns from raw features [n, d] and labels [n, c] of 0, 1 or NaN (unknown).

        `X` may also be a DataFrame with categories, `text` and `images`, or a list of texts or
        paths; and `y` each row's tags. Those are read as a file's are.
        Rows that share a value of `groups` [n], like duplicates, are held out together wherever
        the fit scores its own training rows: in `gcn_plus`, in tuning, and for thresholds.
        Features that are wide and mostly 0 stay sparse, in whatever container they come.

        `edges` is a graph over the rows, in any form that `load_edges` takes. Every node has a row,
        with labels of NaN if it is to be predicted. If the nodes have no features, `X` is None.
        """
        from mlgcn.engine.problem import Problem
        from mlgcn.selection.duplicates import group_numbers
        from mlgcn.workflows.fit import fit_alone

        recipe = self._recipe()
        if y is None:
            raise InputError("fit requires y to be passed, but the target y is None")
        labels, label_names = frames.read_labels(y)
        rows = self._training_rows(X, y, edges)
        check_consistent_length(rows.x, labels)

        groups = rows.groups if groups is None else groups
        numbers = None if groups is None else group_numbers(groups, len(labels))
        names = Names(rows.schema, label_names, ids=None if edges is None else rows.ids)
        problem = Problem.of_rows(rows.x, labels, names, self._seed(), numbers, rows.edges)
        return self._adopt(fit_alone(recipe, problem))

    def predict(self, X: ArrayLike, edges: Any = None) -> np.ndarray:
        """Returns labels [m, c] of 0 and 1. A row's result does not depend on its batch.

        After a fit with `edges`, `X` holds all the fitted nodes and then any new ones, or else
        names its nodes by their ids. None stands for the fitted nodes. `edges` adds to the graph.
        """
        return self._predict(X, edges)[1].astype(int)

    def predict_tags(self, X: ArrayLike, edges: Any = None) -> list[list[str]]:
        """Returns the names of each row's predicted labels."""
        labels = self._predict(X, edges)[1]
        return [list(itertools.compress(self.label_names_, row)) for row in labels]

    def decision_function(self, X: ArrayLike, edges: Any = None) -> np.ndarray:
        """Returns graded scores [m, c]; higher means more likely. Zero is not their threshold."""
        return self._predict(X, edges)[0].astype(float)

    @available_if(lambda self: self._traits().probabilistic)
    def predict_proba(self, X: ArrayLike, edges: Any = None) -> np.ndarray:
        """Returns each label's probability [m, c], strictly between 0 and 1."""
        return self.decision_function(X, edges).clip(_PROBABILITY_MARGIN, 1 - _PROBABILITY_MARGIN)

    @available_if(lambda self: self._traits().explains)
    def explain(self, X: ArrayLike) -> Explanation:
        """Returns the training rows behind each prediction, with their weights and labels."""
        from mlgcn.engine.predict import explain

        x, _ = self._features(X)
        self._model.notify_of_rows(x)
        return explain(self._model, self._model.preprocessor.apply(x))

    def explain_tags(self, X: ArrayLike, top: int = DEFAULT_TOP) -> list[Reasons]:
        """Returns the `top` words and columns that count most for each row's predicted tags.

        A row gets a dictionary such as `{"card": [("card", 4.1), ("visa", 0.7)]}`. A weight is
        how far the tag's log odds fall without that word, or with that column missing.
        """
        x, ids = self._features(X)
        self._model.notify_of_rows(x)
        return predict.explain_tags(self._model, x, predict.predict(self._model, x, ids)[1], top)

    def with_rule(
        self,
        threshold: float | str | None = None,
        *,
        top_k: int | None = None,
        at_least_one: bool = False,
    ) -> Self:
        """Returns a fitted copy that chooses its labels by another rule, without a new fit.

        'micro_f1', 'tuned' and 'precision:0.9' need the summary of its scores that a model keeps
        if it was fitted with any of them, by `fit_best`, or by `mlgcn fit`.
        """
        check_is_fitted(self)
        model = self._model.with_rule(threshold, top_k, at_least_one)
        return self._shallow_copy(**model.decision.settings())._adopt(model)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Returns the share of labelled rows on which every known label is predicted right."""
        predicted = self.predict(X)
        labels = frames.known_labels(y, self.label_names_)
        if labels.shape != predicted.shape:
            raise InputError(f"y has shape {labels.shape}, and the predictions {predicted.shape}")
        unknown = np.isnan(labels)
        weights = ~unknown.all(axis=1) * np.asarray(1.0 if sample_weight is None else sample_weight)
        return float(np.average((unknown | (labels == predicted)).all(axis=1), weights=weights))

    @property
    def plan_(self) -> str | None:
        check_is_fitted(self)
        return self._model.method.describe(self._model.state)

    @property
    def thresholds_(self) -> np.ndarray:
        check_is_fitted(self)
        return self._model.thresholds

    @thresholds_.setter
    def thresholds_(self, thresholds: ArrayLike) -> None:
        check_is_fitted(self)
        self._model = self._model.with_thresholds(thresholds)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.target_tags.multi_output = tags.target_tags.two_d_labels = True
        tags.target_tags.single_output = tags.classifier_tags.multi_class = False
        tags.classifier_tags.multi_label = True
        return tags

    def __reduce__(self) -> tuple:
        # A pickle holds the saved form, so that it opens whatever becomes of the classes inside.
        # It names a user's class itself, which another process may not have registered.
        from mlgcn.methods.registry import BUILT_IN

        fields = dict(super().__getstate__())
        if "_model" in fields:
            for option, encoder in fields.pop("schema_").encoders.items():
                if pretrained.is_folder(encoder.revision) and getattr(self, option) is not None:
                    fields[option] = encoder.without_path().name
            try:
                packed = pack(self._model, self._method_name)
            except InputError:  # A user's state that `save` refuses can still be pickled.
                packed = pack(self._model, self._method_name, state_as_arrays=False)
            fields["_model"] = tuple(packed)
        name, kind = self._method_name, self._method_class
        if type(self) is _estimator_class(name, kind):
            return _blank_estimator, (name, None if name in BUILT_IN else kind), fields
        return object.__new__, (type(self),), fields  # A user's subclass of an estimator.

    def __setstate__(self, fields: dict[str, Any]) -> None:
        kind = None if _opens_without_jax(fields.get("_model")) else self._method_class
        super().__setstate__(pickles.with_renamed_settings(fields, kind) if kind else fields)
        if (stored := self.__dict__.pop("_model", None)) is not None:
            self._adopt(open_packed(pickles.to_packed(stored), kind))
            for option, encoder in self.schema_.encoders.items():
                if getattr(self, option) == encoder.name:
                    setattr(self, option, encoder.source)

    def _method(self) -> Method:
        kind = self._method_class
        return kind(**{name: getattr(self, name) for name in kind.setting_fields()})

    def _recipe(self) -> Recipe:
        method, options = self._method(), {name: getattr(self, name) for name in _RECIPE_HELP}
        grid = options["tune"] if isinstance(options["tune"], Mapping) else {}
        # An estimator passes every setting, so only one that differs from its default was chosen.
        defaults = method.defaults()
        fixed = [name for name, value in method.settings().items() if value != defaults[name]]
        switches = {"tune": bool(grid) or options["tune"], "keep_rows": self.keep_rows}
        recipe = Recipe.of(method, options | switches, grid, fixed)
        sets_tuning = any(
            options[name] != usual for name, usual in TuningOptions.defaults().items()
        )
        if sets_tuning and not options["tune"]:
            notify("tune_metric and tune_folds do nothing without tune=True")
        return recipe

    def _seed(self) -> int:
        random_state = self.random_state
        if isinstance(random_state, numbers.Integral):
            return Rule(int, at_least=0, below=2**32).check("random_state", random_state)
        return int(check_random_state(random_state).randint(2**31))

    def _traits(self) -> Traits:
        if hasattr(self, "_model"):
            return self._model.method.traits
        try:
            return self._method().traits
        except InputError:  # scikit-learn wants bad parameters refused by `fit`, and no sooner.
            return self._method_class().traits

    def _reading_options(self) -> Options:
        return Options(**{name: getattr(self, name) for name in _READING_HELP})

    def _training_rows(self, X: ArrayLike, y: ArrayLike, edges: Any = None) -> frames.TrainingRows:
        options = dataclasses.replace(self._reading_options(), edges=edges)
        if not (rows := frames.read_training_rows(X, y, options)):
            # A copy takes scikit-learn's notes on X, so a failed fit leaves this one as it was.
            reader = self._shallow_copy()
            x = reader._numbers(X, reset=True)
            features: Any = getattr(reader, "feature_names_in_", x.shape[1])
            rows = frames.TrainingRows(x, Schema.numeric(features))
        if edges is None or rows.edges is not None:
            return rows
        return rows._replace(edges=load_edges(edges, rows.x.shape[0]))

    def _shallow_copy(self, **changes: Any) -> Self:
        duplicate = object.__new__(type(self))
        duplicate.__dict__.update(vars(self), **changes)
        return duplicate

    def _features(self, X: ArrayLike) -> tuple[RawRows, list[str] | None]:
        """Returns raw rows, and their ids if they have any."""
        check_is_fitted(self)
        for option, encoder in self.schema_.encoders.items():
            place = getattr(self, option)
            if encoder.is_lost and place not in (None, encoder.name, encoder.source):
                self._adopt(
                    self._model.with_schema(self.schema_.with_encoders_in(**{option: place}))
                )
        x, ids = frames.read_new_rows(X, self.schema_)
        return self._numbers(X) if x is None else x, ids

    def _numbers(self, X: ArrayLike, reset: bool = False) -> RawRows:
        x = validate_data(
            self, X, reset=reset, accept_sparse="csr", dtype=np.float64, ensure_all_finite=False
        )
        return check_any_features(x, "X")

    def _predict(self, X: ArrayLike, edges: Any = None) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self)
        if X is None and (fitted := self._model.nodes):
            if edges is not None:
                raise InputError(
                    "with edges, X needs a row for every node; for n nodes without features, "
                    "give np.zeros((n, 0))"
                )
            return self._model.finish(fitted.scores, fitted.decisions)
        x, ids = self._features(X)
        self._model.notify_of_rows(x)
        predict.compile_ahead(self._model)
        return predict.predict(self._model, x, ids, edges)

    def _adopt(self, model: Model) -> Self:
        self._model, schema, info = model, model.names.schema, model.info
        self.schema_, self.label_names_ = schema, list(model.names.labels)
        self.n_features_in_ = len(schema.feature_names)
        self.__dict__.pop("feature_names_in_", None)
        if schema.named:
            self.feature_names_in_ = np.array(schema.feature_names, object)
        self.loss_curve_ = None if info.losses is None else np.array(info.losses)
        self.n_iter_, self.converged_ = int(info.steps), bool(info.converged)
        self.diagnostics_ = dict(info.diagnostics or {})
        self.best_params_ = model.tuning.best if model.tuning else {}
        self.tuning_scores_ = model.tuning.ranked() if model.tuning else []
        # Of the shapes that scikit-learn accepts, only this one serves both its scorers and
        # cross_val_predict for every number of labels.
        self.classes_ = np.tile([0, 1], (len(self.label_names_), 1))
        return self


@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class GCNClassifier(Classifier):
    _method_name: ClassVar[str] = "gcn"

    hidden: int = 64
    activation: str = "sigmoid"
    loss: str = "mse"
    epochs: int = 200
    learning_rate: float = 0.01
    weight_decay: float = 0.0
    dropout: float = 0.0
    center: bool = True
    bias: bool = False
    patience: int = 0
    use_edges: bool | None = None
    search: str = "exact"
    k: int = 10
    beta: float | None = None
    weights: str = "learned"
    symmetric: bool = False
    clusters: int | None = None
    threshold: float | str | None = None
    top_k: int | None = None
    at_least_one: bool = False
    robust: bool = True
    scaling: str = "auto"
    tune: bool | Grid = False
    tune_metric: str = TuningOptions.tune_metric
    tune_folds: int = TuningOptions.tune_folds
    keep_rows: bool = False
    random_state: int | np.random.RandomState | None = 0
    text: ColumnNames | None = None
    encoder: str | None = None
    encoder_prompt: str | None = None
    images: ColumnNames | None = None
    image_encoder: str | None = None


def make_classifier(name: str, **parameters: Any) -> Classifier:
    """Returns the unfitted estimator for any name in `METHODS`.

    Args:
        name: The method: one of ours, or one that `register` has added.
        **parameters: Its settings, and `threshold`, `top_k`, `at_least_one`, `robust`,
            `scaling`, `tune`, `tune_metric`, `tune_folds`, `keep_rows`, `random_state`, `text`,
            `encoder`, `encoder_prompt`, `images` and `image_encoder`.

    Example:
        >>> make_classifier("mlknn", k=5)
        MLkNNClassifier(k=5)
    """
    from mlgcn.methods.registry import method_class

    kind = method_class(name)
    if unknown := parameters.keys() - _parameters(kind).keys():
        raise unknown_name(f"{name} setting", min(unknown), _parameters(kind))
    return _estimator_class(name, kind)(**parameters)


def estimator_of(model: Model, name: str, parameters: Mapping[str, Any]) -> Classifier:
    """Returns the fitted estimator of a loaded model. A portable one imports no method for it."""
    if not (model.is_portable and name in PORTABLE_CLASSES):
        return make_classifier(name, **parameters)._adopt(model)
    estimator = _blank_estimator(name, None)
    estimator.__dict__.update(parameters)
    return estimator._adopt(model)


def __getattr__(name: str) -> type[Classifier]:
    """Makes an estimator class such as `MLkNNClassifier` when it is first asked for."""
    if not name.endswith("Classifier"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from mlgcn.methods.registry import METHODS

    for method_name, kind in METHODS.items():
        if name == f"{kind.__name__}Classifier":
            return _estimator_class(method_name, kind)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


class _OnFirstUse:
    """Stands for an attribute of an estimator's class until the method's class is imported."""

    def __init__(self, estimator: type[Classifier], name: str) -> None:
        self._estimator, self._name = estimator, name

    def __get__(self, instance: Any, owner: type) -> Any:
        from mlgcn.methods.registry import METHODS

        name = self._estimator._method_name
        _estimator_class(name, METHODS[name])  # This replaces the stand-ins.
        return getattr(owner if instance is None else instance, self._name)


@functools.cache
def _estimator_class(name: str, kind: type[Method]) -> type[Classifier]:
    """Makes a method's estimator. scikit-learn reads the parameters from the signature."""
    is_ours = kind.__module__.startswith("mlgcn.methods.")
    if is_ours and (name, kind.__name__) == ("gcn", "GCN"):
        GCNClassifier._method_class, GCNClassifier.__doc__ = kind, _docstring(kind)
        return GCNClassifier
    is_early = is_ours and PORTABLE_CLASSES.get(name) == kind.__name__
    estimator = _EARLY_CLASSES[name] if is_early else _bare_class(name, kind.__name__)
    if is_early:
        del estimator.__init__
    estimator._method_class, estimator.__doc__ = kind, _docstring(kind)
    estimator.__annotations__ = dict.fromkeys(_parameters(kind), Any)
    for parameter, (default, _) in _parameters(kind).items():
        setattr(estimator, parameter, default)
    return dataclasses.dataclass(kw_only=True, eq=False, repr=False)(estimator)


def _bare_class(name: str, class_name: str) -> type[Classifier]:
    namespace = {"_method_name": name, "__module__": __name__}
    return type(f"{class_name}Classifier", (Classifier,), namespace)


def _deferring(estimator: type[Classifier], *more: str) -> type[Classifier]:
    """Puts stand-ins in the place of the attributes that need the method's class."""
    for attribute in ("_method_class", "__doc__", *more):
        setattr(estimator, attribute, _OnFirstUse(estimator, attribute))
    return estimator


def _blank_estimator(name: str, outside: type[Method] | None) -> Classifier:
    """What a pickle starts from. Released pickles name this function, so it must stay."""
    if outside is None and name in PORTABLE_CLASSES:
        estimator = object.__new__(_EARLY_CLASSES[name])
        estimator.__dict__.update({key: usual for key, (usual, _) in _SHARED_PARAMETERS.items()})
        return estimator
    from mlgcn.methods.registry import METHODS

    return _estimator_class(name, outside or METHODS[name])()


def _opens_without_jax(stored: Any) -> bool:
    return isinstance(stored, tuple) and pickles.to_packed(stored).opens_without_jax


def _parameters(kind: type[Method]) -> dict[str, tuple[Any, str]]:
    defaults = kind.defaults()
    return {name: (defaults[name], doc) for name, doc in kind.docs().items()} | _SHARED_PARAMETERS


def _docstring(kind: type[Method]) -> str:
    arguments = "".join(f"\n    {name}: {doc}" for name, (_, doc) in _parameters(kind).items())
    return f"{inspect.getdoc(kind)}\n\nArgs:{arguments}"


_deferring(GCNClassifier)
# The estimators of portable models, which can predict before they have their parameters.
_EARLY_CLASSES = {
    name: _deferring(_bare_class(name, class_name), "__init__")
    for name, class_name in PORTABLE_CLASSES.items()
}
