"""Choosing a method's settings by cross-validation inside the training rows.

A point of the grid on a fold is one more fit in a batch. Each fold is prepared and searched for
neighbours once, and `Method.precompute` runs once for all real-valued settings.
"""

import collections
import dataclasses
import functools
from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from mlgcn.engine.memory import check_memory
from mlgcn.engine.plan import Fit, plan_fits, reusing, shapes_for_tuning
from mlgcn.engine.prepare import Prepared, Shapes
from mlgcn.engine.problem import Problem
from mlgcn.engine.recipe import Recipe
from mlgcn.engine.run import fit_batches
from mlgcn.errors import InputError
from mlgcn.methods.contract import Method
from mlgcn.metrics import METRICS, Comparison
from mlgcn.model.fitted import HostPrediction, Model
from mlgcn.model.grids import Tuning, TuningResult
from mlgcn.runtime.resources import Resources
from mlgcn.selection.out_of_fold import Fold, folds_of, make_fold, score_folds

# With tune_folds=1, one of this many parts is held out.
_HOLD_OUT_PARTS = 5
# The score of a fit that diverged, or that its fold is too small for. An undefined score is NaN.
_FAILED = np.inf


def tune(
    recipe: Recipe, wholes: Sequence[Prepared], least: Shapes, resources: Resources
) -> Iterator[list[Fit]]:
    """Chooses the settings for each of these rows, and yields the fits to all of them, planned.

    It takes a few at a time, so that a run which is stopped keeps what it has tuned.
    """
    assert recipe.tuning is not None
    # Problems that differ only in their test rows are tuned once.
    alike = collections.defaultdict(list)
    for number, whole in enumerate(wholes):
        alike[_training_identity(whole.problem)].append(number)
    splits = [_folds(recipe, recipe.tuning, wholes[first].problem) for first, *_ in alike.values()]

    trainings = [fold.training for folds in splits for fold in folds]
    methods = _suitable(recipe.candidates, max(trainings, key=lambda each: each.size))
    cells = [(p, each) for p in methods for each in trainings if not _refusal(methods[p], each)]
    shapes = shapes_for_tuning(list(methods.values()), trainings, wholes, least)
    fits = plan_fits([(methods[point], each) for point, each in cells], shapes, resources)
    point_of = {fit: point for fit, (point, _) in zip(fits, cells, strict=True)}

    @functools.cache
    def final_fits(point: int) -> list[Fit]:
        plan = next(fit.plan for fit in fits if point_of[fit] == point)
        finals = plan_fits([(methods[point], whole) for whole in wholes], least, resources)
        return [reusing(fit, plan) for fit in finals]

    at_once, numbers = max(fit.plan.layout.size for fit in fits), list(alike.values())
    for start in range(0, len(splits), at_once):
        part = slice(start, start + at_once)
        results = _validate(recipe, recipe.tuning, splits[part], point_of, resources)
        yield [
            dataclasses.replace(final_fits(result.order[0])[number], tuning=result)
            for group, result in zip(numbers[part], results, strict=True)
            for number in group
        ]


def _training_identity(problem: Problem) -> Hashable:
    is_inductive = problem.test_rows is None
    return id(problem.x), id(problem.y), problem.rows.tobytes(), problem.seed, is_inductive


def _folds(recipe: Recipe, tuning: Tuning, problem: Problem) -> list[Fold]:
    """Splits the training rows. A fold is scored transductively if the final model will be."""
    try:
        assigned = folds_of(problem, tuning.folds if tuning.folds > 1 else _HOLD_OUT_PARTS)
    except InputError as error:
        raise InputError(f"tuning holds out some of the training rows, but {error}") from error
    count, in_graph = min(tuning.folds, assigned.max() + 1), problem.test_rows is not None
    return [make_fold(recipe, problem, assigned == number, in_graph) for number in range(count)]


def _suitable(methods: Sequence[Method], largest: Prepared) -> dict[int, Method]:
    """Returns the methods that suit the largest fold and the memory, by their point in the grid."""
    refusals = [_refusal(method, largest, memory=True) for method in methods]
    if all(refusals):
        raise InputError(f"no point of the grid suits the rows that tuning fits on: {refusals[0]}")
    return {point: method for point, method in enumerate(methods) if not refusals[point]}


def _refusal(method: Method, training: Prepared, memory: bool = False) -> InputError | None:
    try:
        method.check(*training.size)
        if memory:
            check_memory(method, *training.size, values=training.sparse_values)
    except InputError as error:
        return error
    return None


def _validate(
    recipe: Recipe,
    tuning: Tuning,
    splits: Sequence[Sequence[Fold]],
    point_of: dict[Fit, int],
    resources: Resources,
) -> list[TuningResult]:
    """Runs the fits that belong to these problems' folds, and returns each problem's result."""
    folds = {fold.training: fold for split in splits for fold in split}
    scores = {training: np.full(len(tuning.points), _FAILED) for training in folds}
    fits = [fit for fit in point_of if fit.prepared in folds]
    batches = fit_batches(fits, recipe.decision, resources)
    for fit, model, prediction in score_folds(batches, folds.values(), resources):
        y = folds[fit.prepared].y
        scores[fit.prepared][point_of[fit]] = _score(tuning.metric, model, y, prediction)
    by_problem = (np.array([scores[fold.training] for fold in split]) for split in splits)
    return [_mean_scores(recipe.method, tuning, each) for each in by_problem]


def _score(name: str, model: Model, y: np.ndarray, prediction: HostPrediction) -> float:
    metric, (scores, labels) = METRICS[name], prediction
    is_undefined = metric.needs_probabilities and not model.method.traits.probabilistic
    if model.info.diverged or not np.isfinite(scores).all() or is_undefined:
        return _FAILED
    thresholds = model.thresholds
    if model.decision.is_fitted:  # Every point is judged at its own best thresholds.
        thresholds = model.decision.fitted_thresholds(y, scores)
    labels = model.decision.apply(scores, labels, thresholds)
    return float(metric.function(Comparison(np, y, scores, labels)))


def _mean_scores(method: Method, tuning: Tuning, scores: np.ndarray) -> TuningResult:
    """Averages `scores` [folds, points] over the folds on which the metric is defined."""
    has_failed, is_defined = np.any(scores == _FAILED, axis=0), np.isfinite(scores).any(axis=1)
    means = scores[is_defined].mean(axis=0) if is_defined.any() else scores[0]
    means = np.where(has_failed, np.nan, means)
    if np.isnan(means).all():
        if has_failed.any():
            raise InputError(
                "every point of the grid diverged in a fold, or needs more rows than a fold has; "
                f"{method.traits.solver_advice}"
            )
        raise InputError(
            f"{tuning.metric} is undefined on the rows that tuning holds out; choose another "
            "tune_metric, such as hamming_loss"
        )
    return TuningResult(tuning, means.tolist())
