"""The training rows' left-out scores, made without their labels, and the thresholds from those."""

import contextlib
import dataclasses
from collections.abc import Iterator

import numpy as np

from mlgcn.errors import InputError
from mlgcn.pipeline import execution
from mlgcn.pipeline.batches import Batch, Fit, Shapes, fit_batches, predict_many
from mlgcn.pipeline.decisions import METHOD_DECIDES
from mlgcn.pipeline.model import Model
from mlgcn.pipeline.problems import Problem, Selection
from mlgcn.pipeline.recipes import Recipe
from mlgcn.runtime.resources import Resources
from mlgcn.runtime.sharding import Layout
from mlgcn.validation import labelled_rows

_FOLDS = 3


def with_fitted_thresholds(
    recipe: Recipe, batch: Batch, shapes: Shapes, resources: Resources
) -> Batch:
    """Returns the batch with the thresholds that its fitted rule finds."""
    scores, seconds = left_out_scores(recipe, batch, shapes, resources)
    labels = [problem.labels() for problem in batch.problems]
    models = [_with_thresholds(*job) for job in zip(batch.models, labels, scores, strict=True)]
    return batch._replace(models=models, seconds=batch.seconds + seconds)


def left_out_scores(
    recipe: Recipe, batch: Batch, shapes: Shapes, resources: Resources
) -> tuple[list[np.ndarray], float]:
    """Scores each problem's training rows [n, c] without their group's labels, and gives the time.

    A method that `leaves_out` has these scores already. Any other is fitted again on folds, for
    which the problems must have their copies grouped: see `Problem.prepared_for`. A row gets NaN if
    it has no known label, or if the fit that scores it diverged.
    """
    if batch.models[0].method.traits.leaves_out:
        return _own_scores(batch)
    return _scores_from_folds(recipe, batch, shapes, resources)


def own_scores(model: Model, problem: Problem) -> np.ndarray:
    """Returns the `left_out_scores` of one model that `leaves_out`, given its prepared problem."""
    return _own_scores(Batch([0], [problem], [model], Layout(), 0))[0][0]


def _own_scores(batch: Batch) -> tuple[list[np.ndarray], float]:
    fitted = [(model.method, model.state) for model in batch.models]
    answers, seconds = execution.map_states(execution.predict_fitted, fitted, batch.layout)
    scores = []
    for problem, model, answer in zip(batch.problems, batch.models, answers, strict=True):
        if len(answer[0]) < len(problem.rows):
            raise InputError("predict_fitted must score every fitted row")
        # After the training rows come a transductive method's test rows, and the padding.
        found, _ = model.decide(*(np.asarray(part)[: len(problem.rows)] for part in answer))
        is_scored = labelled_rows(problem.labels()) & (not model.info.diverged)
        scores.append(np.where(is_scored[:, None], found.astype(float), np.nan))
    return scores, seconds


def _scores_from_folds(
    recipe: Recipe, batch: Batch, shapes: Shapes, resources: Resources
) -> tuple[list[np.ndarray], float]:
    """Holds out every labelled row once, so that no rare positive is lost."""
    methods = [model.method for model in batch.models]
    with _explained():
        folds = [problem.folds(_FOLDS) for problem in batch.problems]
    scores, seconds = [np.full(problem.labels().shape, np.nan) for problem in batch.problems], 0.0

    for fold in range(max(assigned.max() for assigned in folds) + 1):
        # A problem with too few groups for this fold repeats an earlier one.
        held = [assigned == fold % (assigned.max() + 1) for assigned in folds]
        fits, queries = [], []
        for method, problem, rows in zip(methods, batch.problems, held, strict=True):
            with _explained():
                inner = problem.keeping(~rows).prepared_for(recipe)
                inner.check(method)
            fits.append(Fit(method, inner))
            queries.append(Selection(problem.x, problem.rows[rows]))
        inner_shapes = shapes.holding(methods, (fit.problem for fit in fits))
        for part in fit_batches(fits, METHOD_DECIDES, inner_shapes, resources, batch.layout):
            answers, took = predict_many(part, [queries[i] for i in part.numbers], resources)
            seconds += part.seconds + took
            for i, model, (found, _) in zip(part.numbers, part.models, answers, strict=True):
                scores[i][held[i]] = np.nan if model.info.diverged else found
    return scores, seconds


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(
            f"tuning thresholds, like an audit, fits two thirds of the rows at a time: {error}"
        ) from error


def _with_thresholds(model: Model, y: np.ndarray, scores: np.ndarray) -> Model:
    if not np.isfinite(scores[labelled_rows(y)]).all():
        return dataclasses.replace(model, info=model.info._replace(diverged=True))
    return dataclasses.replace(model, thresholds=model.decision.fitted_thresholds(y, scores))
