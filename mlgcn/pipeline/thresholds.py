"""Each label's threshold, from the scores of training rows by models that have not seen them."""

import contextlib
import dataclasses
from collections.abc import Iterator

import numpy as np

from mlgcn.errors import InputError
from mlgcn.pipeline.batches import Batch, Fit, Shapes, fit_batches, predict_many
from mlgcn.pipeline.decisions import METHOD_DECIDES, best_f1_thresholds
from mlgcn.pipeline.model import Model
from mlgcn.pipeline.problems import Selection
from mlgcn.pipeline.recipes import Recipe
from mlgcn.runtime.resources import Resources

_FOLDS = 3


def with_tuned_thresholds(
    recipe: Recipe, batch: Batch, shapes: Shapes, resources: Resources
) -> Batch:
    """Scores every training row once, so that no rare positive is lost."""
    methods = [model.method for model in batch.models]
    labels = [problem.labels() for problem in batch.problems]
    with _explained():
        folds = [problem.folds(_FOLDS) for problem in batch.problems]
    scores, seconds = [np.zeros(y.shape) for y in labels], batch.seconds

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

    models = [_tuned(*job) for job in zip(batch.models, labels, scores, strict=True)]
    return batch._replace(models=models, seconds=seconds)


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(
            f"tuning thresholds fits two thirds of the rows at a time: {error}"
        ) from error


def _tuned(model: Model, y: np.ndarray, scores: np.ndarray) -> Model:
    if not np.isfinite(scores).all():
        return dataclasses.replace(model, info=model.info._replace(diverged=True))
    return dataclasses.replace(model, thresholds=best_f1_thresholds(y, scores))
