"""Before a tagger ships: choosing among methods, scoring a model, and finding wrong tags."""

import os
from collections.abc import Iterable
from typing import Any, NamedTuple

from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from mlgcn.data import Dataset
from mlgcn.data.loading import FileOrFrame
from mlgcn.data.options import LabelChoice, Options, UnknownValues
from mlgcn.data.raw_columns import find_encoders
from mlgcn.engine.problem import Problem
from mlgcn.errors import InputError
from mlgcn.estimators import Classifier, make_classifier
from mlgcn.model.decisions import DEFAULT_THRESHOLD
from mlgcn.workflows import fit
from mlgcn.workflows.audit import Suspect, find_suspects
from mlgcn.workflows.evaluate import Evaluation, evaluate_on
from mlgcn.workflows.hold_out import HeldOutScores


class BestModel(NamedTuple):
    """The best `model`, fitted on all rows; its `name`; and in `trials`, each one's scores."""

    model: Classifier
    name: str
    trials: dict[str, HeldOutScores]


def fit_best(
    data: Dataset,
    methods: Iterable[str | Classifier] = ("gcn_plus", "br", "deep_mlp"),
    *,
    metric: str = fit.DEFAULT_METRIC,
    keep_rows: bool = False,
) -> BestModel:
    """Scores each method on the same held-out fifth of the rows, and fits the best on all.

    Args:
        data: From `load_dataset`.
        methods: Names, or unfitted estimators. The first one's `random_state` draws the hold-out.
            One with no `threshold` or `top_k` gets `threshold="micro_f1"`.
        metric: What decides: any of `evaluate`'s.
        keep_rows: Keep the training rows, with their ids and text, for explanations.
    """
    given = [methods] if isinstance(methods, str) else list(methods)
    estimators = {str(method): _unfitted(method, data) for method in given}
    if not estimators:
        raise InputError("give at least one method")
    for estimator in estimators.values():
        estimator.keep_rows = estimator.keep_rows or keep_rows
        if estimator.threshold is None and estimator.top_k is None:
            estimator.threshold = DEFAULT_THRESHOLD
    recipes = {name: estimator._recipe() for name, estimator in estimators.items()}
    problem = Problem.of_dataset(data, next(iter(estimators.values()))._seed())
    model, name, scores = fit.fit_best(recipes, problem, metric)
    estimators[name].threshold = model.decision.threshold
    return BestModel(estimators[name]._adopt(model), name, scores)


def evaluate_model(
    model: Classifier,
    source: FileOrFrame,
    *,
    tags: str | None = None,
    labels: LabelChoice | None = None,
    id: str | None = None,
    tag_delimiter: str | None = None,
    labels_file: str | os.PathLike[str] | None = None,
    unknown: UnknownValues | None = None,
    encoding: str | None = None,
    header: bool = True,
    edges: Any = None,
) -> Evaluation:
    """Scores a fitted estimator on a labelled file or DataFrame.

    The other arguments are those of `load_dataset`. By default they are as in the training file.
    `edges` are added to the graph of a model that has one.
    """
    check_is_fitted(model)
    options = Options(
        tags=tags,
        labels=labels,
        id=id,
        tag_delimiter=tag_delimiter,
        labels_file=labels_file,
        unknown=unknown,
        encoding=encoding,
        header=header,
        edges=edges,
        sparse="auto",
    )
    return evaluate_on(model._model, source, options)


def audit(
    data: Dataset, method: str | Classifier = "gcn_plus", *, top: int | None = None
) -> list[Suspect]:
    """Returns the likeliest wrong or missing tags, worst first.

    Args:
        data: From `load_dataset`.
        method: A name, or an unfitted estimator. It scores each row without that row's labels.
        top: How many to return. By default, all that the method would have decided otherwise.
    """
    estimator = _unfitted(method, data)
    return find_suspects(estimator._recipe(), Problem.of_dataset(data, estimator._seed()), top)


def _unfitted(method: str | Classifier, data: Dataset) -> Classifier:
    if not isinstance(data, Dataset):
        raise InputError(f"give a data set from load_dataset, not a {type(data).__name__}")
    if not isinstance(method, str | Classifier):
        raise InputError(f"give a method's name or its estimator, not a {type(method).__name__}")
    estimator = make_classifier(method) if isinstance(method, str) else clone(method)
    asked, schema = estimator._reading_options(), data.schema
    kinds, encoders = {feature.kind for feature in schema.raw_features}, find_encoders(asked)
    if asked.raw_columns.keys() - kinds or not all(
        encoder.is_like(schema.encoders.get(option)) for option, encoder in encoders.items()
    ):
        raise InputError(
            "this data set is already read, so give text=, images= and any encoder to load_dataset"
        )
    return estimator
