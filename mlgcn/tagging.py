"""Before a tagger ships: choosing among methods, scoring a model, and finding wrong tags."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from mlgcn.data import Dataset
from mlgcn.data.loading import FileOrFrame, load_labelled_rows
from mlgcn.data.options import LabelChoice, Options, UnknownValues
from mlgcn.errors import InputError
from mlgcn.estimators import Classifier, make_classifier
from mlgcn.pipeline.audit import Suspect, find_suspects
from mlgcn.pipeline.engine import fit_one
from mlgcn.pipeline.evaluation import Evaluation
from mlgcn.pipeline.holdout import DEFAULT_METRIC, Trial, best_of, check_metric, hold_out
from mlgcn.pipeline.problems import Problem
from mlgcn.text.encoder import Encoder


class Contest(NamedTuple):
    """The best `model`, fitted on all rows; its `name`; and every method's held-out `trials`."""

    model: Classifier
    name: str
    trials: dict[str, Trial]


def fit_best(
    data: Dataset,
    methods: Iterable[str | Classifier] = ("gcn_plus", "br", "deep_mlp"),
    *,
    metric: str = DEFAULT_METRIC,
) -> Contest:
    """Scores each method on the same held-out fifth of the rows, and fits the best on all.

    Args:
        data: From `load_dataset`.
        methods: Names, or unfitted estimators. The first one's `random_state` draws the hold-out.
        metric: What decides: any of `evaluate`'s.
    """
    given = [methods] if isinstance(methods, str) else list(methods)
    estimators = {str(method): _unfitted(method, data) for method in given}
    if not estimators:
        raise InputError("give at least one method")
    recipes = {name: estimator._recipe() for name, estimator in estimators.items()}
    check_metric(metric, recipes)
    first = next(iter(estimators))
    split = hold_out(Problem.of_dataset(data, estimators[first]._seed()), recipes[first])
    trials = {name: split.trial(recipe) for name, recipe in recipes.items()}
    name = best_of(trials, metric)
    model = fit_one(recipes[name], split.whole)
    model.notify_of_training(data.x)
    return Contest(estimators[name]._adopt(model), name, trials)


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
) -> Evaluation:
    """Scores a fitted estimator on a labelled file or DataFrame.

    The other arguments are those of `load_dataset`. By default they are as in the training file.
    """
    check_is_fitted(model)
    options = Options(
        tags=tags,
        labels=labels,
        id=id,
        tag_delimiter=tag_delimiter,
        labels_file=labels_file,
        unknown=unknown,
        sparse="auto",
    )
    rows, y, unseen = load_labelled_rows(source, model.schema_, model.label_names_, options)
    return Evaluation.of(model._model, rows.x, y, unseen)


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
    asked, schema = estimator._text_options(), data.schema
    if (asked.text and not schema.text_columns) or (
        asked.encoder and not (schema.encoder and schema.encoder == Encoder.find(asked.encoder))
    ):
        raise InputError(
            "this data set is already read, so give text= and encoder= to load_dataset"
        )
    return estimator
