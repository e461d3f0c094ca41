"""Scoring rows by a model that never saw their labels.

Tuning, thresholds, the hold-out and audits all make folds with `make_fold`, and score them with
`score_folds`.
"""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from mlgcn.engine.plan import Fit, plan_fits
from mlgcn.engine.predict import predict_batch, predict_fitted, predict_test_rows
from mlgcn.engine.prepare import Prepared, prepare
from mlgcn.engine.problem import Problem
from mlgcn.engine.recipe import Recipe
from mlgcn.engine.run import Batch, fit_batches
from mlgcn.errors import InputError
from mlgcn.model.decisions import METHOD_DECIDES
from mlgcn.model.fitted import HostPrediction, Model
from mlgcn.model.thresholds import Evidence
from mlgcn.portable import scorers
from mlgcn.portable.sparse import matrix
from mlgcn.runtime.resources import Resources
from mlgcn.selection.splits import assign_folds
from mlgcn.validation import Features, labelled_rows

_FOLDS = 3


class TooFewRows(InputError):
    """The rows cannot be scored out of fold, though a fit to all of them may still work."""


class Fold(NamedTuple):
    """A split of a problem's training rows.

    Attributes:
        training: The rows to fit on, with a preprocessor that was fitted on them alone.
        held: Marks the others among the problem's training rows.
        x: The held rows, transformed; or None if they are in `training` as its test rows.
        y: Their labels.
    """

    training: Prepared
    held: np.ndarray
    x: "Features | None"
    y: np.ndarray


def folds_of(problem: Problem, count: int) -> np.ndarray:
    """Returns each training row's stratified fold, or -1 if it has no known label."""
    folds = assign_folds(problem.labels(), count, problem.seed, problem.training_groups())
    if folds.max() < 1:
        raise InputError("the labelled rows are all one group, or duplicates of one row")
    return folds


def make_fold(recipe: Recipe, problem: Problem, held: np.ndarray, in_graph: bool = False) -> Fold:
    """Holds out the training rows that `held` marks, and prepares the rest.

    With `in_graph`, the held rows replace the test rows of a transductive problem. The nodes of
    a given graph always stay in it.
    """
    rows, rest = problem.rows[held], problem.keeping(~held).usable_by(recipe)
    if in_graph := in_graph or rest.in_graph:
        rest = dataclasses.replace(rest, test_rows=rows, test_noise=None)
    training = prepare(rest, recipe.preprocessing)
    x = None if in_graph else training.preprocessor.apply(problem.x[rows])
    return Fold(training, held, x, problem.y[rows])


def score_folds(
    batches: Iterable[Batch], folds: Iterable[Fold], resources: Resources
) -> Iterator[tuple[Fit, Model, HostPrediction]]:
    """Scores each fold's held rows by every model that was fitted on its training rows.

    Args:
        batches: The fits to the folds' training rows, which may still be running.
        folds: The folds.
        resources: How to use the devices.

    Yields:
        Each fit, its model, and the held rows' scores with the method's own decisions.
    """
    held_rows = {fold.training: fold.x for fold in folds}
    for batch in batches:
        rows = [x for fit in batch if (x := held_rows[fit.prepared]) is not None]
        found = predict_batch(batch, rows, resources) if rows else predict_test_rows(batch)
        yield from zip(batch, batch.values(), found, strict=True)


def out_of_fold_scores(recipe: Recipe, batch: Batch, resources: Resources) -> list[np.ndarray]:
    """Scores each fit's training rows [n, c] without the labels of their groups.

    A method with the trait `leaves_out` has these scores already. Any other is fitted again on
    three folds. A row gets NaN if it has no known label, or if the fit that scores it diverged.
    """
    if not next(iter(batch)).method.traits.leaves_out:
        try:
            return _cross_validated(recipe, list(batch), resources)
        except InputError as error:
            raise TooFewRows(
                f"thresholds and audits fit two thirds of the rows at a time, which failed: {error}"
            ) from error
    scores = []
    for (fit, model), (found, _) in zip(batch.items(), predict_fitted(batch), strict=True):
        is_scored = labelled_rows(fit.prepared.problem.labels()) & (not model.info.diverged)
        scores.append(np.where(is_scored[:, None], found[: len(is_scored)].astype(float), np.nan))
    return scores


def threshold_evidence(recipe: Recipe, batch: Batch, resources: Resources) -> list[Evidence]:
    """Returns what each fit's thresholds are found from."""
    return with_repeats(batch, out_of_fold_scores(recipe, batch, resources), resources)


def with_repeats(batch: Batch, scores: list[np.ndarray], resources: Resources) -> list[Evidence]:
    """Turns each fit's out-of-fold `scores` into evidence, by scoring its repeats anew in place."""
    evidence = [
        Evidence(fit.prepared.problem.labels(), each, fit.prepared.problem.training_repeats())
        for fit, each in zip(batch, scores, strict=True)
    ]
    places = [np.flatnonzero(each.repeats) for each in evidence]
    if any(map(len, places)):
        # Every model of a batch must score some row.
        rows = [fit.prepared.x[np.append(at, 0)] for fit, at in zip(batch, places, strict=True)]
        predictions = _predict_once(batch, rows, resources)
        for each, at, (found, _) in zip(evidence, places, predictions, strict=True):
            each.scores[at] = found[:-1]
    return evidence


def _predict_once(batch: Batch, rows: list[Features], resources: Resources) -> list[HostPrediction]:
    """Like `predict_batch`, but it compiles nothing for a lone model that can be portable."""
    if len(batch) == 1 and (model := next(iter(batch.values())).as_portable()).is_portable:
        return [model.with_constant_labels(*scorers.predict(model.state, matrix(rows[0])))]
    return predict_batch(batch, rows, resources)


def _cross_validated(recipe: Recipe, wholes: list[Fit], resources: Resources) -> list[np.ndarray]:
    assigned = {whole: folds_of(whole.prepared.problem, _FOLDS) for whole in wholes}
    scores = {whole: np.full(whole.prepared.problem.labels().shape, np.nan) for whole in wholes}
    for number in range(_FOLDS):
        folds = {
            whole: make_fold(recipe, whole.prepared.problem, assigned[whole] == number)
            for whole in wholes
            if number <= assigned[whole].max()  # Fewer groups give fewer folds.
        }
        pairs = [(whole.method, fold.training) for whole, fold in folds.items()]
        for method, training in pairs:
            method.check(*training.size)
        # Padded like the fits to all rows, the folds reuse their program.
        fits = plan_fits(pairs, wholes[0].plan.shapes, resources)
        whole_of = dict(zip(fits, folds, strict=True))
        batches = fit_batches(fits, METHOD_DECIDES, resources)
        for fit, model, (found, _) in score_folds(batches, folds.values(), resources):
            whole = whole_of[fit]
            scores[whole][folds[whole].held] = np.nan if model.info.diverged else found
    return list(scores.values())
